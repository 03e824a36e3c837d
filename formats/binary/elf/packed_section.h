// Debug sections may be compressed: behind an ELF compression header, or in GNU's older way under the name .zdebug_*.
#pragma once

#include "formats/binary/elf/layout.h"

namespace canon::elf {

enum class Packing : u8 { none, zlib, zstd, gnu };

// "info" for both .debug_info and .zdebug_info. Empty for any other section.
std::string_view dwarf_name(const Section& section);

Packing packing_of(const Reader& file, const Section& section);
u64 unpacked_size(const Reader& file, const Section& section);
Blob unpack_section(const Reader& file, const Section& section);
// `section` with another content. Without a level, a packed one is valid but uncompressed.
NewSection pack_section(const Reader& file, const Section& section, const Blob& content, Packing packing,
                        std::optional<int> level);

}  // namespace canon::elf
