// tar: 512-byte headers, each followed by data padded to whole blocks, and two zero blocks at the end.
//
// A header has room for 100 bytes of name and small octal numbers. For more, GNU tar puts a pseudo-entry with the
// long name in front and writes numbers in base 256; ustar splits the name in two; pax puts a pseudo-entry of
// "key=value" records in front. An Entry holds what they all mean, and the writer encodes it in the same dialect.
#pragma once

#include "support/bytes/spool.h"

namespace canon::tar {

inline constexpr u64 block_size = 512;
inline constexpr char regular = '0';
inline constexpr char hard_link = '1';
inline constexpr char symlink = '2';
inline constexpr char character_device = '3';
inline constexpr char block_device = '4';
inline constexpr char directory = '5';
inline constexpr char fifo = '6';
inline constexpr char global_header = 'g';
inline constexpr char old_sparse = 'S';

enum class Dialect : u8 { v7, gnu, posix };

struct Record {
  std::string key;
  std::string value;
  bool operator==(const Record&) const = default;
};

struct Owner {
  u64 uid = 0;
  u64 gid = 0;
  std::string user;
  std::string group;
  bool operator==(const Owner&) const = default;
};

struct Entry {
  std::string name;
  std::string link;
  char type = regular;
  Dialect dialect = Dialect::gnu;
  bool sparse = false;  // The data holds a map and pieces, not the content.
  bool had_pax_header = false;
  // V7 marks a directory with the type NUL and a slash after its name. With the type '0', Python unpacks it as a file.
  bool is_v7_directory = false;
  u64 mode = 0;
  Owner owner;
  i64 time = 0;
  u64 device_major = 0;
  u64 device_minor = 0;
  u64 stated_size = 0;          // of a link or directory, which has no data whatever this says
  std::vector<Record> records;  // pax records that no field above holds, a fractional mtime among them
  std::string slack;            // header blocks with the bytes that no field holds; empty when those are zero
  Blob data;
  Blob padding;  // empty when it is zero
  bool operator==(const Entry&) const = default;
};

struct Archive {
  std::vector<Entry> entries;
  Blob trailer;  // from the first block after the end marker that is not zero
  bool has_end_marker = true;
  Blob original_bytes;  // write() returns these if nothing has changed.
};

bool has_magic(std::string_view head);
// The name in the first header.
std::string_view first_name(std::string_view head);
Archive read(const Blob& bytes, SizeBudget& budget = SizeBudget::unlimited());
// The same, but the bytes may end after any member's data, as the layers that umoci writes do.
Archive read_maybe_unterminated(const Blob& bytes, SizeBudget& budget = SizeBudget::unlimited());
Blob write(const Archive& archive);

// GNU's incremental dumps keep atime and ctime in the header.
void clear_extra_times(Entry& entry);

}  // namespace canon::tar
