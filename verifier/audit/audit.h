// Looks at one build for what would differ in the next.
#pragma once

#include "verifier/audit/origin.h"
#include "verifier/model/report.h"

namespace canon {

// `given` overrides what the build's records and this machine say. `policy` is that of `normalize`. Throws Failure.
Report audit(const std::vector<std::string>& paths, const BuildOrigin& given, Policy policy);

}  // namespace canon
