// The parts of a container, as a tree.
#pragma once

#include <map>

#include "normalizers/engine/part.h"
#include "normalizers/engine/tree.h"
#include "support/lazy.h"

namespace canon {

class PartTree final : public Tree {
 public:
  PartTree(const Parts& parts, const Location& container, const Policy& policy)
      : whole_(parts), parts_(parts.list), container_(container), policy_(policy) {
    if (std::ranges::count(parts_, Part::Use::alias, &Part::use) == 0) return;
    for (size_t i = 0; i < size(); ++i) {
      if (parts_[i].use != Part::Use::alias) visited_names_.emplace(parts_[i].content, i);
    }
    // A comparison may leave out a hard-linked file only if all its names are excluded. Ship leaves it alone if one is.
    for (size_t i = 0; i < size() && !policy.excludes.empty(); ++i) {
      if (parts_[i].use == Part::Use::alias && policy.is_excluded(location(i)) != policy.drops_excluded() &&
          policy.is_excluded(location(visited_name_of(i))) == policy.drops_excluded())
        deciding_names_.emplace(visited_name_of(i), i);
    }
  }

  // The location of the name that decides whether --exclude applies to this file.
  Location location_for_patterns(size_t entry) const {
    const auto found = deciding_names_.find(entry);
    return location(found != deciding_names_.end() ? found->second : entry);
  }

  bool is_on_disk() const override { return false; }
  bool may_lack_listed_files() const override { return whole_.is_overlay; }
  bool can_rename() const override { return whole_.rename != nullptr; }
  std::string find_id_obstacle(size_t /*entry*/) const override {
    return id_obstacle_.get([this] { return whole_.find_id_obstacle().value_or(Refusal{}).reason; });
  }
  std::optional<Mtimes> mtimes(size_t entry) const override {
    const Part& part = parts_[entry];
    return part.time && part.new_time ? std::optional(Mtimes{*part.time, *part.new_time}) : std::nullopt;
  }
  size_t size() const override { return parts_.size(); }
  std::string_view name(size_t entry) const override { return parts_[entry].name; }
  Location location(size_t entry) const override { return container_.member(parts_[entry].name); }
  std::string link_target(size_t entry) const override { return parts_[entry].link_target; }
  std::optional<TreeFile> open(size_t entry) const override {
    const Part& part = parts_[entry];
    if (part.content == nullptr) return std::nullopt;
    return TreeFile{*part.content, part.time, part.new_time, part.time_is_local, part.can_change(policy_)};
  }
  size_t visited_name_of(size_t entry) const override {
    const auto found = visited_names_.find(parts_[entry].content);
    return parts_[entry].use == Part::Use::alias && found != visited_names_.end() ? found->second : entry;
  }
  bool lists_build_ids() const override { return whole_.lists_build_ids; }

 private:
  const Parts& whole_;
  const std::vector<Part>& parts_;
  const Location& container_;
  const Policy& policy_;
  std::unordered_map<const Blob*, size_t> visited_names_;
  std::map<size_t, size_t> deciding_names_;
  mutable Lazy<std::string> id_obstacle_;
};

}  // namespace canon
