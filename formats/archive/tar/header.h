// One tar header block, and the pax records that may precede it.
#pragma once

#include "formats/archive/tar/tar.h"

namespace canon::tar {

bool has_valid_checksum(std::string_view block);
// Fills the entry's fields and slack. The size goes to stated_size.
Entry parse_header(std::string_view block);
// Names that are too long are cut, and numbers that are too large are written in base 256.
std::string format_header(const Entry& entry, std::string_view name, u64 size);

inline constexpr size_t name_width = 100;
inline constexpr size_t owner_name_width = 32;
inline constexpr u64 largest_octal_id = 07777777;
inline constexpr u64 largest_octal_size = 077777777777;
// Where ustar can split `name` into prefix and name, if it needs to and can.
std::optional<size_t> ustar_split(std::string_view name);

std::vector<Record> parse_records(std::string_view text);
std::string format_records(const std::vector<Record>& records);

}  // namespace canon::tar
