// How a stripped file finds its debug file: by the build-id, which both have, and by the section .gnu_debuglink.
#pragma once

#include "formats/binary/elf/reader.h"

namespace canon::elf {

// The section holds the debug file's base name, padding, and the CRC of that whole file.
struct DebugLink {
  std::string_view name;
  u64 name_offset;  // in the file
  u32 crc;
  u64 crc_offset;
};

std::optional<DebugLink> find_debug_link(const Reader& file);
bool has_dwarf(const Reader& file);
bool holds_debug_paths(const Section& section);
// For a source without code, gcc writes the debug strings, but nothing that refers to them. clang's assembler
// writes a line table too.
bool has_debug_info_without_entries(const Reader& file);
// In the compare form, a stripped file has this id, and not zeros, when the debug files around it are another build's.
std::string unmatched_id(size_t size);

// A separate debug file has the section headers of its program, without the code.
bool is_debug_file(const Reader& file);
// The file in which dwz has put what several debug files have in common.
bool is_shared_debug_file(const Reader& file);
// That file's build-id, as .gnu_debugaltlink gives it behind a path. It is empty without that section.
Note shared_file_id(const Reader& file);

}  // namespace canon::elf
