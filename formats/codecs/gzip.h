// gzip (RFC 1952): members, each a header, deflate data, a CRC and a size. They unpack to one stream.
// The header may hold a time, the original name, a comment, an extra field and its own CRC.
#pragma once

#include "support/bytes/spool.h"

namespace canon::gzip {

inline constexpr u8 unix_system = 3;

struct Header {
  u32 time = 0;
  u8 level_hint = 0;  // 2 after the best compression, 4 after the fastest
  u8 system = unix_system;
  bool is_text = false;
  bool has_crc = false;
  std::optional<std::string> extra;
  std::optional<std::string> name;
  std::optional<std::string> comment;
};

struct Member {
  Header header;
  Blob body;  // deflate data, CRC and size
};

struct File {
  std::vector<Member> members;
  Blob content;  // what the bodies unpack to
  Blob trailer;
};

bool has_magic(std::string_view head);
File read(const Blob& bytes, SizeBudget& budget);
Blob write(const File& file);

// Without a level, the content is stored.
Member pack(Header header, const Blob& content, std::optional<int> level);

// Whether merging the members would lose or break something: dictzip and BGZF keep offsets in the extra field.
bool has_fixed_layout(const File& file);

}  // namespace canon::gzip
