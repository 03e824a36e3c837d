#include "support/text/path.h"

#include <fnmatch.h>

#include <algorithm>

#include "support/text/text.h"

namespace canon {

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view directory_of(std::string_view path) {
  const size_t slash = path.rfind('/');
  return slash == std::string_view::npos ? "" : path.substr(0, std::max<size_t>(slash, 1));
}

std::string openable_directory_of(std::string_view path) {
  return std::string(directory_of(path).empty() ? "." : directory_of(path));
}

std::string_view without_extension(std::string_view path) {
  const std::string_view name = base_name(path);
  const size_t dot = name.rfind('.');
  return dot == std::string_view::npos || dot == 0 ? path : path.substr(0, path.size() - name.size() + dot);
}

bool has_extension(std::string_view path, std::string_view extension) {
  return path.size() >= extension.size() && equal_ignoring_case(path.substr(path.size() - extension.size()), extension);
}

std::string join_path(std::string_view directory, std::string_view name) {
  std::string path(directory);
  if (!directory.empty() && !name.empty() && !directory.ends_with('/')) path += '/';
  return path.append(name);
}

std::string clean_path(std::string_view path) {
  std::string clean;
  clean.reserve(path.size());
  while (!path.empty()) {
    const std::string_view component = take_until(path, '/');
    if (component.empty() || component == ".") continue;
    if (!clean.empty()) clean += '/';
    clean += component;
  }
  return clean.empty() ? "." : clean;
}

bool has_component(std::string_view path, std::string_view component) {
  if (!contains(path, component)) return false;
  while (!path.empty()) {
    if (take_until(path, '/') == component) return true;
  }
  return false;
}

bool is_inside(std::string_view path, std::string_view directory) {
  return path.starts_with(directory) &&
         (path.size() == directory.size() || path[directory.size()] == '/' || directory == "/");
}

bool tree_order(std::string_view a, std::string_view b) {
  if (a == "." || b == ".") return b != ".";
  const auto rank = [](char c) { return c == '/' ? -1 : static_cast<unsigned char>(c); };
  const auto [x, y] = std::ranges::mismatch(a, b);
  return y != b.end() && (x == a.end() || rank(*x) < rank(*y));
}

bool matches_glob(const std::string& glob, std::string_view text) {
  return ::fnmatch(glob.c_str(), std::string(text).c_str(), 0) == 0;
}

}  // namespace canon
