// What DWARF says about how a file was built, read with libdw.
#pragma once

#include <set>

#include "support/bytes/blob.h"

namespace canon::elf {

struct DebugInfo {
  std::set<std::string> producers;    // compilers, with their flags
  std::set<std::string> directories;  // in which they ran
  Blob strings;                       // all that DWARF names, unpacked
};

// Empty when the file has none, or none that can be read. No other file is ever opened.
DebugInfo read_debug_info(const Blob& file);

}  // namespace canon::elf
