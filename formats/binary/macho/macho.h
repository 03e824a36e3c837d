// Mach-O is a header, load commands, and the segments that they describe. The last segment, __LINKEDIT, ends with the
// symbols' names and then the code signature. That holds a hash of each page before it. An ad-hoc signature has nothing
// more, and needs no key. A fat file is a table of such files, one for each CPU.
#pragma once

#include "support/digest.h"

namespace canon::macho {

struct Symbol {
  u64 offset;  // of its entry
  u8 type;
  std::string_view name;
};

// One kind of hash for all pages.
struct CodeDirectory {
  u64 offset;
  u64 hashes;  // the offset of the first page's
  u64 page_count;
  u64 page_size;
  u64 limit;
  Hash hash;
  u64 hash_size;
};

// The offsets of load commands are 0 when the file lacks them.
struct Slice {
  Blob bytes;
  std::endian order = little;
  size_t word_size = 8;
  u64 uuid = 0;
  u64 symbol_table = 0;
  u64 link_edit = 0;
  u64 signature = 0;
  std::vector<CodeDirectory> directories;
  bool has_certificate = false;
  bool seals_resources = false;

  u64 field(u64 offset, size_t width = 4) const {
    return load_word(bytes.read(offset, width, "a load command"), 0, width, order);
  }
};

struct File {
  Blob bytes;
  std::vector<Slice> slices;
  bool is_fat = false;
};

inline constexpr u64 uuid_size = 16;

bool has_magic(std::string_view head);
Slice read_slice(const Blob& bytes);
File read(const Blob& bytes);
Blob write(const File& file);

// The names point into `strings`, which this function fills.
std::vector<Symbol> read_symbols(const Slice& slice, std::string& strings);
// Lays the string table out anew, with these names for the symbols. The signature gets room for the new pages' hashes.
Slice with_names(const Slice& slice, const std::vector<Symbol>& symbols, const std::vector<std::string>& names);
std::string true_hashes(const Slice& slice, const CodeDirectory& directory);

}  // namespace canon::macho
