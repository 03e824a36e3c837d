#pragma once

#include "verifier/model/finding.h"
#include "verifier/scan/scanner.h"

namespace canon {

// The rule, the cause and the words for a value of this kind that came from the build's surroundings.
Finding usual_finding(ValueKind kind);

}  // namespace canon
