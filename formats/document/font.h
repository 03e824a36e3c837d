// A font is a directory of tables, each with a checksum. The table "head" has a value that makes the sum of the whole
// font come out right. A collection has several directories. WOFF compresses each table by itself, and WOFF2 all of
// them together, without their checksums. This reader unpacks only the two tables that hold dates.
#pragma once

#include <map>

#include "support/bytes/spool.h"

namespace canon::font {

struct Table {
  std::string tag;  // "head", or FontForge's "FFTM"
  std::string bytes;
  std::string old_bytes;
  u64 offset;  // in the file; in WOFF2, in the unpacked stream
  u64 stored_size;
};

enum class Kind : u8 { sfnt, woff, woff2 };

struct Font {
  Blob bytes;
  Kind kind;
  std::vector<Table> tables;
  // For each font of the file: where the directory's rows lie, by their tags. WOFF2 has none.
  std::vector<std::map<std::string, u64>> directories;
  bool is_signed = false;

  Blob stream;  // WOFF2's tables, and where they lie compressed
  u64 stream_offset = 0;
  bool is_reencoded = false;  // The dated tables are written anew, even if they have not changed.
  std::optional<int> level;   // for WOFF2
};

bool has_magic(std::string_view head);
Font read(const Blob& bytes, SizeBudget& budget);
// Each checksum changes by as much as the bytes that it covers. So a true one stays true, and a false one false.
Blob write(const Font& font);

}  // namespace canon::font
