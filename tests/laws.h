// The laws that hold for any bytes at all. The property tests and the fuzzers share them.
#pragma once

#include "normalizers/engine/engine.h"

namespace canon::test {

// A file whose name starts with this also gets the opt-in passes for paths and pages.
inline constexpr std::string_view opt_in_prefix = "opt-in";

// The first result in the trace that failed its second reading; empty when there is none.
std::string find_bug(const Node& node);
// Which law `input` breaks; empty when it breaks none.
std::string find_broken_law(const Blob& input, std::string_view name, bool update_checksums = false);

}  // namespace canon::test
