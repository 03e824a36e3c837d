// Builds twice, verifies the artifacts, and builds on until it knows what triggers each finding.
#pragma once

#include "normalizers/engine/policy.h"
#include "rebuild/builder.h"

namespace canon {

struct Rebuilt {
  Report report;
  std::optional<BuildFailure> failure;  // of a build after the second, which leaves the verdict standing
};

// `accept` applies the baseline, so that no build is spent on a known difference. Throws Failure.
Rebuilt rebuild(Builder& builder, size_t most_builds, const Policy& given,
                const std::function<void(Report&, const Policy&)>& accept);

}  // namespace canon
