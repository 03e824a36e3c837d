// The strings that only one of two pieces of binary data holds, wherever they stand.
#pragma once

#include <set>

#include "support/bytes/blob.h"
#include "verifier/detect/values.h"

namespace canon {

struct StringChanges {
  ValueFindings values;                   // for the pairs in which only values differ
  std::set<std::pair<u64, u64>> lengths;  // of those pairs
  std::vector<std::string> only_a;        // the rest, if they look like words
  std::vector<std::string> only_b;

  bool has_unexplained() const { return !only_a.empty() || !only_b.empty(); }
  // Shows the rest.
  Finding unexplained(std::string_view rule) const;
};

StringChanges compare_strings(const Blob& a, const Blob& b);

}  // namespace canon
