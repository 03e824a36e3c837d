// What a container sees: the layers of its image, unpacked over one another.
//
// A later entry replaces an earlier one of the same path, and a whiteout removes it. A path may lead through a symlink
// of any earlier layer, as lib/x does in a Debian image, where lib links to usr/lib.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "normalizers/engine/policy.h"
#include "support/bytes/blob.h"

namespace canon {

struct LayerEntry {
  size_t layer;
  std::string name;
  char type;
  std::string link;
  u64 size;
  i64 time;
  std::optional<u32> source_time = {};  // of a bytecode cache
  bool is_known_bytecode = false;
};

// In the order of the archive. Empty for a layer that cannot be read.
std::vector<LayerEntry> list_layer(size_t layer, const Blob& blob, const Policy& policy);

// It points to the entries that it is given.
class RootFileSystem {
 public:
  struct File {
    const LayerEntry* entry;
    const LayerEntry* inode;  // the same, or what a hard link refers to
  };

  void unpack(const std::vector<LayerEntry>& layer);

  // By their real paths.
  const std::map<std::string, File>& files() const { return files_; }
  // It follows symlinks. Null when the path leads to no regular file.
  const LayerEntry* open(std::string_view path) const;

 private:
  std::string real_path(std::string_view path, bool follows_last) const;
  void remove_below(const std::string& directory, std::optional<size_t> except_layer = {});

  std::map<std::string, File> files_;
};

}  // namespace canon
