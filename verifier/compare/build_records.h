// Finds the .buildinfo files of two builds, which say what was installed when each ran.
#pragma once

#include "verifier/model/finding.h"

namespace canon {

// The path of the .buildinfo file that belongs to a package or a .changes file, or an empty one. Throws Failure.
std::string find_build_record(const std::string& path);

// For two .buildinfo files, or two other files that each have one beside them which names them. In two directories,
// the .buildinfo files are compared like any other.
Findings compare_build_records(const std::string& a, const std::string& b);

}  // namespace canon
