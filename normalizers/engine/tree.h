// The entries of one archive or one directory, as the rules about files that refer to one another see them.
#pragma once

#include <mutex>
#include <unordered_map>

#include "support/bytes/blob.h"
#include "support/location.h"

namespace canon {

// A regular file of a tree, as it was before any pass ran.
struct TreeFile {
  Blob content;
  std::optional<i64> time;
  std::optional<i64> new_time;  // none when its mtime stays
  bool time_is_local = false;   // a DOS time: rounded to two seconds, in an unknown zone
  bool can_change = true;
};

// Threads may share it.
class Tree {
 public:
  Tree() = default;
  Tree(const Tree&) = delete;
  Tree& operator=(const Tree&) = delete;
  virtual ~Tree() = default;

  virtual bool is_on_disk() const = 0;
  virtual size_t size() const = 0;
  // The path from the top of the tree.
  virtual std::string_view name(size_t entry) const = 0;
  virtual Location location(size_t entry) const = 0;
  // None for what is no regular file, or cannot be read.
  virtual std::optional<TreeFile> open(size_t entry) const = 0;
  // Empty for what is no symlink.
  virtual std::string link_target(size_t entry) const = 0;
  // In an archive, the engine visits only one name of a hard-linked file. This gives that one for each name.
  virtual size_t visited_name_of(size_t entry) const { return entry; }
  // Whether a package's metadata lists the build-ids of these files.
  virtual bool lists_build_ids() const { return false; }

  // Of several entries with one name, the last counts.
  std::optional<size_t> find(std::string_view name) const;
  // Also follows ".." and symlinks, as far as they stay in the tree.
  std::optional<size_t> resolve(std::string_view path) const;

 private:
  mutable std::once_flag indexed_;
  mutable std::unordered_map<std::string_view, size_t> by_name_;
};

}  // namespace canon
