// The two ways in which reports group findings. Both leave out what a baseline accepts, and refer to the report.
#pragma once

#include "verifier/model/report.h"

namespace canon {

// Equal findings, in any number of files.
struct FindingGroup {
  std::vector<const Finding*> findings;
  std::vector<Location> paths;

  const Finding& first() const { return *findings[0]; }
  // That of all its findings in the first file.
  std::vector<Evidence> evidence() const;
};

// A root cause, with all that follows from it.
struct Entry : FindingGroup {
  std::vector<FindingGroup> effects;  // one for each rule, with changes of content first
};

// The most fundamental cause comes first, and within a cause the most widespread entry.
std::vector<Entry> entries_of(const Report& report);

// The list `differences` of the JSON report, in which each file has one cause.
struct Difference {
  Cause cause;
  const Finding* finding;
  std::string_view fix;
  std::vector<Evidence> evidence;  // also of the file's other findings
  std::vector<Location> paths;
};

std::vector<Difference> differences_of(const Report& report);

}  // namespace canon
