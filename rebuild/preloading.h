// canon's side of the library in preload/.
#pragma once

#include <set>

#include "support/bytes/blob.h"

namespace canon {

// The library's file. It is compiled into canon, which needs no other file at run time.
Blob preloaded_library();

// The names of the programs in the library's log on which it had no effect.
std::set<std::string> programs_without_library(std::string_view log);

}  // namespace canon
