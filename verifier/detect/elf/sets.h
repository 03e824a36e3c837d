// Sets of names in which two files differ.
#pragma once

#include <set>

#include "support/text/text.h"
#include "verifier/model/finding.h"

namespace canon {

using Words = std::set<std::string>;

inline std::vector<std::string> without(const Words& all, const Words& others) {
  std::vector<std::string> rest;
  std::ranges::set_difference(all, others, std::back_inserter(rest));
  return rest;
}

// Nothing if the sets are equal, and else the finding with each side's own words as its evidence.
inline Findings if_differing(Finding finding, const Words& a, const Words& b, std::string_view separator = ", ") {
  constexpr size_t width = 150;
  if (a == b) return {};
  finding.sides(shortened(join(without(a, b), separator), width), shortened(join(without(b, a), separator), width));
  return {finding};
}

}  // namespace canon
