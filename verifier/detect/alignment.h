// Lines up two pieces of binary data in which strings have changed, and perhaps have pushed what follows them aside.
#pragma once

#include <set>

#include "verifier/detect/bytes.h"
#include "verifier/detect/values.h"

namespace canon {

struct Alignment {
  ValueFindings values;
  std::vector<Gap> gaps;                  // All other bytes are equal, padding, or accounted for by the values.
  std::set<i64> shifts;                   // the distances by which parts of the data have moved
  std::set<std::pair<u64, u64>> lengths;  // of the strings that changed, in A and in B
  bool has_other_padding = false;
};

Alignment align(const Blob& a, const Blob& b);

}  // namespace canon
