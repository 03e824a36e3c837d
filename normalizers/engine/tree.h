// The entries of one archive or one directory, as the rules about files that refer to one another see them.
#pragma once

#include <functional>
#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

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
  // False for the files beside one that the user has named, which are only a part of their directory.
  virtual bool is_whole() const { return true; }
  // Whether the two may hold the very same file.
  virtual bool overlaps(const Tree& /*other*/) const { return false; }
  // Whether it is usual that a checksum file names files that are not there.
  virtual bool may_lack_listed_files() const = 0;
  // Whether the file has a hard link that a rewrite would have to keep, and that is not one of the known entries.
  virtual bool has_other_name(size_t /*entry*/, const std::function<bool(size_t)>& /*is_known*/) const { return false; }
  virtual bool can_rename() const = 0;
  // Why this entry below .build-id/ may not move to the directory of another id. Empty when it may.
  virtual std::string find_id_obstacle(size_t entry) const = 0;
  virtual size_t size() const = 0;
  // The path from the top of the tree.
  virtual std::string_view name(size_t entry) const = 0;
  virtual Location location(size_t entry) const = 0;
  // With no symlink in its directories. Empty in an archive.
  virtual std::string path_on_disk(size_t /*entry*/) const { return ""; }
  // None for what is no regular file, or cannot be read.
  virtual std::optional<TreeFile> open(size_t entry) const = 0;
  // Whether this is a regular file that cannot be opened, or a directory that cannot be listed.
  virtual bool is_unreadable(size_t /*entry*/) const { return false; }
  // Of an entry of any kind. None when its mtime stays.
  struct Mtimes {
    i64 before;
    i64 after;
  };
  virtual std::optional<Mtimes> mtimes(size_t entry) const = 0;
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
  // At any depth. An empty name stands for the top.
  std::span<const size_t> entries_below(std::string_view directory) const;

 private:
  std::string past_first_link(const std::string& path) const;

  mutable std::once_flag sorted_;
  mutable std::vector<size_t> in_name_order_;
  mutable std::once_flag indexed_;
  mutable std::unordered_map<std::string_view, size_t> by_name_;
};

}  // namespace canon
