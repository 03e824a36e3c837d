// What bytes that are no text may be: offsets that follow a string of another length, garbage, or a time.
#pragma once

#include "verifier/detect/alignment.h"

namespace canon {

// By how much offsets and sizes may have changed, when parts of a file have moved by these distances.
std::set<i64> distances_between(const std::set<i64>& shifts);
// Whether the gap lies in a number that has changed by one of the distances, in either byte order or as LEB128.
bool is_moved_offset(const Blob& a, const Blob& b, const Gap& gap, const std::set<i64>& distances);

// A likely cause that accounts for all the gaps.
std::optional<Finding> explain_raw_values(const Blob& a, const Blob& b, const std::vector<Gap>& gaps);

}  // namespace canon
