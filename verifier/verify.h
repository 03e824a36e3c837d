#pragma once

#include "verifier/report.h"

namespace canon {

// Compares two files, two folders, or the files that two .changes or .buildinfo files list.
// `policy` is of the compare profile. Throws Failure when an input cannot be opened at all.
Report verify(const std::string& a, const std::string& b, Policy policy);

}  // namespace canon
