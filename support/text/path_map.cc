#include "support/text/path_map.h"

#include <ranges>

#include "support/text/text.h"

namespace canon {
namespace {

// It stands in front of the path in a type's name.
constexpr std::string_view marker = " at ";

bool is_separator(char c) { return c == '/' || c == '\\'; }

bool is_absolute(std::string_view path) {
  return !path.empty() && (is_separator(path[0]) || (path.size() > 2 && path[1] == ':' && is_separator(path[2])));
}

std::string without_final_separators(std::string_view path) {
  while (!path.empty() && is_separator(path.back())) path.remove_suffix(1);
  return std::string(path);
}

bool lies_in(std::string_view path, std::string_view directory) {
  return !path.empty() && path.starts_with(directory) &&
         (path.size() == directory.size() || is_separator(path[directory.size()]));
}

}  // namespace

void PathMap::add(std::string_view argument) {
  const size_t equals = std::min(argument.rfind('='), argument.size());
  const std::string from = without_final_separators(argument.substr(0, equals));
  const std::string to = equals + 1 < argument.size() ? without_final_separators(argument.substr(equals + 1)) : ".";
  if (!is_absolute(from))
    throw Failure(fmt::format("--map-path takes the absolute path of a build directory, not '{}'", argument));
  if (directories_.try_emplace(from, to).first->second != to)
    throw Failure(fmt::format("--map-path gives two new names for {}", from));
  for (const std::string& result : std::views::values(directories_)) {
    if (apply(result) != result)
      throw Failure(fmt::format("--map-path gives the new name {}, which it would rename again", result));
  }
}

std::vector<std::string> PathMap::arguments() const {
  std::vector<std::string> all;
  all.reserve(directories_.size());
  for (const auto& [from, to] : directories_) all.push_back(fmt::format("{}={}", from, to.empty() ? "/" : to));
  return all;
}

std::string PathMap::apply(std::string_view path) const {
  // A directory sorts before those inside it.
  for (const auto& [from, to] : std::views::reverse(directories_)) {
    if (!lies_in(path, from)) continue;
    return to.empty() && path == from ? "/" : to + std::string(path.substr(from.size()));
  }
  return std::string(path);
}

std::string PathMap::apply_in_type_name(std::string_view name) const {
  std::string result;
  for (size_t at = 0; (at = name.find(marker)) != std::string_view::npos;) {
    result += name.substr(0, at + marker.size());
    name.remove_prefix(at + marker.size());
    const std::string_view path = name.substr(0, name.find(':'));
    result += apply(path);
    name.remove_prefix(path.size());
  }
  return result.append(name);
}

// Most of these texts have no space, and `find` rules those out faster than `contains` does.
bool PathMap::may_change(std::string_view text) {
  return is_absolute(text) || text.find(marker) != std::string_view::npos;
}

std::string_view PathMap::from_relative_directory(std::string_view path) const {
  for (const std::string& to : std::views::values(directories_)) {
    if (!to.empty() && !is_absolute(to)) path.remove_prefix(path.rfind(fmt::format("/{}/", to)) + 1);
  }
  return path;
}

bool PathMap::concerns(std::string_view path) const {
  return std::ranges::any_of(directories_,
                             [&](const auto& pair) { return lies_in(path, pair.first) || lies_in(path, pair.second); });
}

}  // namespace canon
