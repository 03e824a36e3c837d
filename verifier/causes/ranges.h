#pragma once

#include "support/bytes/blob.h"

namespace canon {

struct Range {
  u64 offset;
  u64 size;
};

// The first `most` ranges at which the two differ, within the length that both have. Close ones are merged.
std::vector<Range> differing_ranges(const Blob& a, const Blob& b, size_t most);

// Up to 16 bytes in hex, and as text.
std::string show_bytes(const Blob& content, const Range& range);

}  // namespace canon
