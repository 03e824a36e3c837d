#include "normalizers/engine/tree.h"

#include <filesystem>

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

std::optional<size_t> Tree::resolve(std::string_view path) const {
  constexpr int most_links = 8;
  std::optional<size_t> entry;
  std::string next(path);
  for (int links = 0; links <= most_links; ++links) {
    if (has_component(next, "..")) next = std::filesystem::path(next).lexically_normal();
    const std::optional<size_t> found = find(clean_path(next));
    if (!found) break;
    entry = found;
    const std::string target = link_target(*entry);
    // A package is unpacked at the root, so its absolute links stay inside it. Those on disk do not.
    if (target.empty() || (target.starts_with('/') && is_on_disk())) break;
    next = target.starts_with('/') ? target : join_path(directory_of(name(*entry)), target);
  }
  return entry;
}

}  // namespace canon
