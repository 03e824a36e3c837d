// Which sections of an object file a linker joins in an order that the program can see.
#pragma once

#include <set>

#include "normalizers/archive/ar/object_file.h"

namespace canon {

// The sections that list or hold constructors and destructors.
std::vector<const elf::Section*> initializer_sections(const ObjectFile& object);

// The names of the other sections that may be part of a table.
std::set<std::string, std::less<>> table_sections(const ObjectFile& object);

}  // namespace canon
