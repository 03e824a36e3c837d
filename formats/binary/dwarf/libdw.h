// libdw's view of a file in memory.
#pragma once

#include <elfutils/libdw.h>

#include "formats/binary/dwarf/sections.h"

namespace canon::dwarf {

class Libdw {
 public:
  // Only the named sections are read. Throws Malformed, and Unsupported past the limit for debug info.
  Libdw(const Blob& file, Names names);

  // Null when libdw finds no DWARF.
  Dwarf* handle() const { return handle_.get(); }
  // A private copy, with the sections unpacked and their offsets into one another relocated.
  const elf::Reader& file() const { return file_; }

 private:
  elf::Reader file_;
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> handle_{nullptr, dwarf_end};
};

}  // namespace canon::dwarf
