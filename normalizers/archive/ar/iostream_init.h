// Recognizes the initializer that <iostream> adds to every object file, in libstdc++ before version 13.
#pragma once

#include "normalizers/archive/ar/object_file.h"

namespace canon {

// True only if the code shows that the functions in `init_array` do nothing else.
bool only_sets_up_iostreams(const ObjectFile& object, const elf::Section& init_array);

}  // namespace canon
