// What an ELF file asks of the dynamic loader.
#pragma once

#include "formats/binary/elf/reader.h"

namespace canon::elf {

struct Needs {
  bool is_dynamic = false;
  std::string interpreter;
  std::string soname;
  std::vector<std::string> libraries;
  std::optional<std::string> rpath;
  std::optional<std::string> runpath;
  bool skips_default_directories = false;
};

// From the segments, as the loader reads it, so it works without section headers.
Needs read_needs(const Reader& file);

}  // namespace canon::elf
