// A baseline lists the differences that a team knows about, so that a check can pass today and still catch a new one.
#pragma once

#include "verifier/model/report.h"

namespace canon {

struct Baseline {
  std::string text;
  std::vector<KnownDifference> entries;
};

// Throws Failure, with the path and the line.
Baseline read_baseline(const std::string& path);
Baseline parse_baseline(std::string text);

// Marks the findings and files that the baseline accepts, and lists the entries that match nothing.
void apply_baseline(const Baseline& baseline, Report& report);

// `old`, without its unused entries and with one for each further finding that can be accepted. Comments stay.
Baseline updated_baseline(const Baseline& old, const Report& report);

}  // namespace canon
