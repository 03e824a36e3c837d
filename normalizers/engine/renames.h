// New names for the files that are named by a digest or a build-id.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "support/bytes/bytes.h"

namespace canon {

namespace elf {
struct SharedStrings;
}

// What a stripped file and its debug file get, worked out before either is rewritten.
struct NewBuildId {
  std::string id;                     // in hex
  std::map<u32, u32> debuglink_crcs;  // The CRC of each debug file, by its old one. Any other becomes 0.
  bool renames_debuglink = false;     // The debug file is named by the id.
  std::shared_ptr<const elf::SharedStrings> shared_strings = {};  // for dwz's shared file, under --map-path
};
using NewBuildIds = std::map<std::string, NewBuildId, std::less<>>;  // by the old id, in hex

// New ids by their old ones, in hex.
using BuildIdChanges = std::map<std::string, std::string, std::less<>>;

// The id in a path or a link target such as .build-id/ab/cdef.debug. Empty when there is none.
std::string build_id_in_path(std::string_view path);
std::string with_new_build_id(std::string_view path, const BuildIdChanges& changes);

// Why two entries that would get one name cannot be merged.
std::string describe_merge(std::string_view first, std::string_view second);

struct Renames {
  BuildIdChanges build_ids;
  std::function<std::string(size_t entry, std::string_view)> digests;
  bool may_repeat_names = false;  // In compare, two entries that cannot be merged both stay.

  // `text` is the entry's name or link target, in any spelling.
  std::string apply(size_t entry, std::string_view text) const {
    return with_new_build_id(digests(entry, text), build_ids);
  }
};

}  // namespace canon
