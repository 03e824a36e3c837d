// Searches one file that holds no other files, also in the parts of it that are compressed.
#pragma once

#include "verifier/audit/traces.h"

namespace canon {

struct Searched {
  Findings findings;
  std::string not_opened;  // why some of the file could not be searched
};

Searched search_file(std::string_view name, const Blob& content, const TraceFinder& finder);

}  // namespace canon
