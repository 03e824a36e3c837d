// PE/COFF. A program or DLL is a DOS stub, a COFF header with a time, an optional header with a checksum and the
// addresses of tables, and sections. The export and debug tables have times of their own. An object is the COFF
// header and sections alone. This reader only finds those fields; the bytes stay where they are.
#pragma once

#include <optional>

#include "support/bytes/blob.h"

namespace canon::pe {

struct Section {
  std::string name;
  u64 address;
  u64 offset;
  u64 size;
};

struct File {
  Blob bytes;
  std::vector<Section> sections;
  std::vector<u64> times;                      // the offsets of 32-bit times
  std::vector<std::pair<u64, u64>> pdb_paths;  // the offset of each, and the room that it has
  std::optional<u64> checksum_offset;
  std::optional<u64> certificate_entry;  // the offset of the table entry that points to a signature
  u64 end = 0;                           // of what the headers describe, without a signature
  bool times_are_hashes = false;         // The linker was asked for reproducible output.
  bool is_strong_named = false;

  u32 word(u64 offset) const { return load<u32>(bytes.read(offset, 4, "a time or address in a table"), 0); }
  void set_word(u64 offset, u64 value);
};

bool is_image(std::string_view head);
bool is_object(std::string_view head, const Blob& bytes);
File read(const Blob& bytes);
u32 true_checksum(const File& file, u64 checksum_offset);

}  // namespace canon::pe
