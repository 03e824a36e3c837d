#include "support/text/path.h"

#include <fnmatch.h>

#include <algorithm>
#include <cstring>

#include "support/text/text.h"

namespace canon {
namespace {

// Keys compare as bytes. A slash becomes the lowest byte, and those below it move up to make room.
void append_tree_order_key(std::string& keys, std::string_view path) {
  if (path == ".") return;
  keys += '\0';
  for (const char c : path) keys += c == '/' ? '\0' : static_cast<char>(static_cast<u8>(c) < '/' ? c + 1 : c);
}

}  // namespace

std::string_view base_name(std::string_view path) {
  const void* slash = path.empty() ? nullptr : ::memrchr(path.data(), '/', path.size());
  return slash == nullptr ? path : std::string_view(static_cast<const char*>(slash) + 1, path.data() + path.size());
}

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
  std::string first;
  std::string second;
  append_tree_order_key(first, a);
  append_tree_order_key(second, b);
  return first < second;
}

// The keys lie side by side, so that sorting a million of them does not wait for memory at each step.
std::vector<size_t> in_tree_order(size_t count, const std::function<std::string_view(size_t)>& path_of) {
  std::string keys;
  std::vector<size_t> order(count);  // It first holds where each key ends.
  for (size_t i = 0; i < count; ++i) {
    append_tree_order_key(keys, path_of(i));
    order[i] = keys.size();
  }
  std::vector<std::pair<std::string_view, size_t>> sorted(count);
  for (size_t i = 0, start = 0; i < count; start = order[i++])
    sorted[i] = {std::string_view(keys).substr(start, order[i] - start), i};
  std::ranges::sort(sorted);
  for (size_t i = 0; i < count; ++i) order[i] = sorted[i].second;
  return order;
}

bool matches_glob(const std::string& glob, std::string_view text) {
  return ::fnmatch(glob.c_str(), std::string(text).c_str(), 0) == 0;
}

}  // namespace canon
