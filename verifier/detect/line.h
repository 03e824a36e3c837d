// Two lines, or two strings from binaries, that stand at the same place in two builds.
#pragma once

#include "verifier/detect/values.h"

namespace canon {

struct LineChanges {
  Findings findings;
  std::vector<WordChange> rest;  // what no finding accounts for
};

LineChanges compare_lines(std::string_view a, std::string_view b, Medium medium = Medium::text);

// The findings that account for the whole change of a value, or none. A path that names no cause as a whole may still
// hold a date or a kernel's version.
Findings explain_span(const Value& a, const Value& b);

}  // namespace canon
