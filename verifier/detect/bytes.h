// Differences as plain ranges of bytes. A hex dump of them is the last resort.
#pragma once

#include "support/bytes/blob.h"
#include "verifier/model/finding.h"

namespace canon {

struct Range {
  u64 offset;
  u64 size;
  u64 end() const { return offset + size; }
};

// Bytes of A, and those that stand in their place in B.
struct Gap {
  Range a;
  Range b;
};

// The first `most` ranges at which the two differ, within the length that both have. Close ones are merged.
std::vector<Range> differing_ranges(const Blob& a, const Blob& b, size_t most);
// The number of bytes at the end that are equal.
u64 common_suffix(const Blob& a, const Blob& b);

// These show the first ranges that differ, with the region of A that each lies in.
Finding explain_gaps(const Blob& a, const Blob& b, const std::vector<Gap>& gaps, const std::vector<Region>& regions);
Finding explain_bytes(const Blob& a, const Blob& b, const std::vector<Region>& regions);

}  // namespace canon
