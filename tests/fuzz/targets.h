// One fuzz target for each parser: a format of the registry, or config, journal, deps or explain.
#pragma once

#include "support/bytes/blob.h"

namespace canon::test {

// Whether the input was of use to the target. A format's target checks the laws too, and throws when one breaks.
bool run_fuzz_target(const std::string& target, const Blob& input);

}  // namespace canon::test
