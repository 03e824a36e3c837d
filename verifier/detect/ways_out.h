// Options of canon's own that remove a difference after the build.
#pragma once

#include "normalizers/engine/policy.h"
#include "verifier/detect/detect.h"

namespace canon {

// Adds them to the findings' fixes.
void offer_ways_out(Findings& findings, const FilePair& files, const Policy& policy);

}  // namespace canon
