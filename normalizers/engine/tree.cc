#include "normalizers/engine/tree.h"

#include <algorithm>
#include <filesystem>
#include <numeric>

#include "support/text/path.h"

namespace canon {

std::optional<size_t> Tree::find(std::string_view name) const {
  std::call_once(indexed_, [this] {
    by_name_.reserve(size());
    for (size_t i = 0; i < size(); ++i) by_name_[this->name(i)] = i;
  });
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? std::nullopt : std::optional(found->second);
}

std::span<const size_t> Tree::entries_below(std::string_view directory) const {
  const auto name_of = [this](size_t entry) { return name(entry); };
  std::call_once(sorted_, [&] {
    in_name_order_.resize(size());
    std::iota(in_name_order_.begin(), in_name_order_.end(), 0);
    std::ranges::stable_sort(in_name_order_, {}, name_of);
  });
  if (directory.empty()) return in_name_order_;
  const auto first_from = [&](char last) {
    const std::string bound = std::string(directory) + last;
    return std::ranges::lower_bound(in_name_order_, std::string_view(bound), {}, name_of);
  };
  return {first_from('/'), first_from('/' + 1)};
}

// The path with its first symlink replaced by that link's target. Empty when it has none that stays in the tree.
std::string Tree::past_first_link(const std::string& path) const {
  for (size_t end = path.find('/');; end = path.find('/', end + 1)) {
    const std::string_view start = std::string_view(path).substr(0, end);
    const std::optional<size_t> entry = find(start);
    if (const std::string target = entry ? link_target(*entry) : ""; !target.empty()) {
      // A package is unpacked at the root, so its absolute links stay inside it. Those on disk do not.
      if (target.starts_with('/') && is_on_disk()) return "";
      return (target.starts_with('/') ? target : join_path(directory_of(start), target)) + path.substr(start.size());
    }
    if (end == std::string::npos) return "";
  }
}

std::optional<size_t> Tree::resolve(std::string_view path) const {
  constexpr int most_links = 8;
  std::optional<size_t> entry;
  std::string next(path);
  for (int links = 0; links <= most_links; ++links) {
    if (has_component(next, "..")) next = std::filesystem::path(next).lexically_normal();
    next = clean_path(next);
    const std::optional<size_t> found = find(next);
    if (found) entry = found;
    if (found && link_target(*found).empty()) break;
    next = past_first_link(next);
    if (next.empty()) break;
  }
  return entry;
}

}  // namespace canon
