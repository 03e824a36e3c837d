#pragma once

#include <map>
#include <vector>

namespace canon {

// For each of `count` entries, the first one that is the same file. `inode_of` gives an entry's device and inode, or
// nothing for an entry that cannot have further names.
std::vector<size_t> find_first_names(size_t count, const auto& inode_of) {
  std::vector<size_t> first_names(count);
  std::map<typename decltype(inode_of(0))::value_type, size_t> seen;
  for (size_t i = 0; i < count; ++i) {
    const auto inode = inode_of(i);
    first_names[i] = inode ? seen.try_emplace(*inode, i).first->second : i;
  }
  return first_names;
}

}  // namespace canon
