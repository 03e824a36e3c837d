// ar: "!<arch>\n", then members, each a 60-byte text header and data padded to an even size.
//
// GNU ar ends names with "/", keeps long ones in a member "//", and puts first an index "/" (or "/SYM64/") that
// gives, for each defined symbol, the offset of its member. A thin archive holds headers only. BSD puts long names
// in front of the data. MSVC has two indexes. Go's archives and debs have plain names and no index.
#pragma once

#include "support/bytes/spool.h"

namespace canon::ar {

enum class Flavor : u8 { gnu, thin, bsd, msvc, go };

// The header's fields, without their trailing spaces.
struct Header {
  std::string name;
  std::string time = "0";
  std::string user = "0";
  std::string group = "0";
  std::string mode = "644";
  std::string size;  // as written; the writer reuses it while the data has that size
};

enum class Role : u8 { file, index, names };

struct Member {
  Header header;
  std::string name;  // resolved
  Role role = Role::file;
  u32 id = 0;  // its position when read
  Blob data;
  std::optional<char> padding = '\n';  // the last member may lack it
};

struct IndexEntry {
  std::string_view symbol;
  u32 member_id;
};

struct Index {
  size_t width = 4;
  std::vector<IndexEntry> entries;
  Blob storage;  // of the symbols
  std::string tail;
};

struct Archive {
  Flavor flavor = Flavor::gnu;
  std::vector<Member> members;
  std::optional<Index> index;  // GNU only. It is written into the first member, with current offsets.
};

bool has_magic(std::string_view head);
Archive read(const Blob& bytes, SizeBudget& budget = SizeBudget::unlimited());
Blob write(const Archive& archive);

// Lays out the name table and the padding of a GNU archive as `ar rcsD` does.
void rebuild_tables(Archive& archive);

}  // namespace canon::ar
