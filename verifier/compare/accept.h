#pragma once

#include "normalizers/engine/policy.h"
#include "verifier/model/baseline.h"

namespace canon {

// Applies the baseline to a report of `verify`, which `policy` has made, and checks the result against the bytes.
void accept_known_differences(const Baseline& baseline, Policy policy, Report& report);

}  // namespace canon
