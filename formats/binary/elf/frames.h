// .eh_frame has a record for each function that can be unwound. It shows where functions lie in a file without symbols.
#pragma once

#include "formats/binary/elf/reader.h"

namespace canon::elf {

struct FunctionRange {
  u64 address;
  u64 size;
  auto operator<=>(const FunctionRange&) const = default;
};

// Sorted by address. The file has to be linked. Records in an unknown encoding are left out.
std::vector<FunctionRange> read_unwound_functions(const Reader& file);

}  // namespace canon::elf
