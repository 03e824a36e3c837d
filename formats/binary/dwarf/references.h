// Finds every field of DWARF 2 to 5 that holds the offset of a string or of a line table, and every path that is
// written out in place. libdw reads the same values, but does not say where most of them are kept.
#pragma once

#include <deque>

#include "formats/binary/dwarf/sections.h"

namespace canon::dwarf {

// `shared_str` is the .debug_str of the file in which dwz has put what several files have in common.
enum class Table : u8 { str, line_str, shared_str, line };
enum class Use : u8 { other, name, path };

struct Reference {
  Data* data;
  u32 at;  // Sections refuses 4 GiB of debug info.
  u8 width;
  Table table;
  Use use;
};

// The offsets lie in .debug_line.
struct LineHeader {
  u64 length_at;
  u64 header_length_at;
  u8 width;
  std::vector<std::string_view> paths;  // those that are written out in the header
};

// The views point into the sections.
struct References {
  std::deque<Reference> offsets;
  std::vector<LineHeader> line_headers;
  std::vector<std::string_view> paths_in_units;  // written out in a DIE
  bool is_split = false;                         // Some debug info lies in .dwo files.
};

// Throws Malformed, and Unsupported for an unknown version, form or opcode.
References find_references(Sections& sections);

}  // namespace canon::dwarf
