// Paths as plain bytes. Nothing here touches the disk.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace canon {

std::string_view base_name(std::string_view path);
// Empty when the path has no slash.
std::string_view directory_of(std::string_view path);
// Like directory_of, but "." for a bare name, so that it can be opened.
std::string openable_directory_of(std::string_view path);
std::string_view without_extension(std::string_view path);
// `extension` is in lower case and includes the dot. The path's case does not matter.
bool has_extension(std::string_view path, std::string_view extension);
std::string join_path(std::string_view directory, std::string_view name);
// Without "." components and without leading, trailing or doubled slashes. The root is ".".
std::string clean_path(std::string_view path);
bool has_component(std::string_view path, std::string_view component);
bool is_inside(std::string_view path, std::string_view directory);
// Depth first and bytewise within each directory, as `tar --sort=name` orders entries.
bool tree_order(std::string_view a, std::string_view b);
// The indexes of the paths in that order. Equal paths keep theirs.
std::vector<size_t> in_tree_order(size_t count, const std::function<std::string_view(size_t)>& path_of);
// A `*` also matches slashes.
bool matches_glob(const std::string& glob, std::string_view text);

}  // namespace canon
