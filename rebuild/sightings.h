// Recognizes the findings of one comparison in another, where fewer variations were on.
#pragma once

#include "verifier/model/finding.h"

namespace canon {

// For each of `known`, whether it is among `found`.
std::vector<bool> sightings(const Findings& known, const Findings& found);

}  // namespace canon
