#include "rebuild/artifacts.h"

#include <glob.h>

#include <filesystem>

#include "rebuild/copy.h"
#include "support/text/path.h"
#include "support/text/regex.h"
#include "support/text/text.h"

namespace canon {
namespace {

// Relative to `directory`. A file whose name is the pattern counts too.
std::vector<std::string> expand(const std::string& directory, const std::string& pattern) {
  if (link_status_if_exists(join_path(directory, pattern))) return {pattern};
  static const Regex special(R"([*?\[\\])");
  std::string escaped = directory;
  special.replace_all(escaped, R"(\\\0)");
  glob_t found{};
  std::vector<std::string> paths;
  if (::glob(join_path(escaped, pattern).c_str(), 0, nullptr, &found) == 0) {
    for (const char* path : std::span(found.gl_pathv, found.gl_pathc)) paths.emplace_back(path + directory.size() + 1);
  }
  ::globfree(&found);
  // "../*" also finds the build's own directory, and ".*" the directories "." and "..".
  std::erase_if(paths,
                [&](const std::string& path) { return is_inside(directory, real_path(join_path(directory, path))); });
  return paths;
}

}  // namespace

Artifacts::Artifacts(const std::vector<std::string>& patterns, const std::string& source) {
  for (const std::string& given : patterns) {
    std::filesystem::path path = given;
    if (path.is_absolute()) path = std::filesystem::path(real_path(given)).lexically_relative(source);
    const std::string pattern = clean_path(path.lexically_normal().native());
    const bool is_outside = given.starts_with('/') && pattern.starts_with("..");
    if (given.empty() || is_outside || pattern == ".." || pattern.starts_with("../..")) {
      throw Failure(
          fmt::format("--artifacts '{}': the build runs in a copy of the source, so name a path in the source "
                      "directory, or one that starts with a single ../",
                      given));
    }
    patterns_.push_back(pattern);
  }
}

Artifacts::Collected Artifacts::collect(const std::string& directory, timespec start, const std::string& target) const {
  Collected collected;
  std::map<std::string, std::string> found;  // by their names in `target`
  for (const std::string& pattern : patterns_) {
    const std::vector<std::string> paths = expand(directory, pattern);
    if (paths.empty()) collected.unmatched.push_back(pattern);
    for (const std::string& path : paths) {
      const auto [entry, is_new] = found.emplace(path.starts_with("../") ? path.substr(3) : path, path);
      if (entry->second != path)
        throw Failure(fmt::format("--artifacts: {} and {} would have one name in the report", entry->second, path));
    }
  }
  std::string root;
  std::string root_name;
  const auto count = [&](const std::string& path, const FileStatus& status) {
    if (S_ISDIR(status.st_mode)) return true;
    if (std::pair(status.st_ctim.tv_sec, status.st_ctim.tv_nsec) >= std::pair(start.tv_sec, start.tv_nsec))
      ++collected.new_files;
    else
      collected.old_files.push_back(clean_path(root_name + path.substr(root.size())));
    return true;
  };
  const auto without_umask = [](mode_t mode) { return mode & ~static_cast<mode_t>(S_IWGRP | S_IWOTH); };
  TreeCopier copier({.is_wanted = count, .mode_of = without_umask, .keeps_owners = true});
  make_directories(target);
  for (const auto& [name, path] : found) {
    const std::string copy = join_path(target, name);
    if (name != "." && link_status_if_exists(copy)) continue;  // It came with its directory.
    // A symlink that is named, such as libx.so or Nix's `result`, stands for what it points to.
    root = join_path(directory, path);
    if (status_if_exists(root)) root = real_path(root);
    root_name = name;
    make_directories(std::string(directory_of(copy)));
    copier.copy(root, copy);
  }
  return collected;
}

}  // namespace canon
