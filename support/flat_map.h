// A hash table in one array, for the loops in which std::unordered_map spends its time allocating.
#pragma once

#include <tsl/robin_map.h>

#include "support/bytes/bytes.h"

namespace canon {

// The seed is new in each run, so no input can be built to collide. Nothing may depend on the order of a FlatMap.
struct SeededHash {
  size_t operator()(std::string_view text) const;
  size_t operator()(u64 number) const;
};

// An insertion may move all entries. An iterator's `value()` gives the value that can be changed.
template <class Key, class Value>
using FlatMap = tsl::robin_map<Key, Value, SeededHash, std::equal_to<>, std::allocator<std::pair<Key, Value>>, true>;

}  // namespace canon
