#pragma once

#include "normalizers/engine/policy.h"
#include "verifier/model/report.h"

namespace canon {

// Compares two files, two directories, or the files that two .changes or .buildinfo files list.
// `policy` is of the compare profile. Throws Failure when an input cannot be opened at all, or when there is
// nothing to compare.
Report verify(const std::string& a, const std::string& b, Policy policy);

}  // namespace canon
