#pragma once

#include "workspace/directory.h"

namespace canon {

// One SHA-256 for all that verify counts in a directory. `report` hears of each regular file. Throws Failure.
std::string tree_digest(const std::string& root, const Policy& policy, const ResultSink& report);

}  // namespace canon
