#pragma once

#include <algorithm>
#include <map>

namespace canon {

// Joins numbers into sets. A number that was never joined is a set of its own.
class DisjointSets {
 public:
  void join(size_t a, size_t b) {
    a = smallest_with(a);
    b = smallest_with(b);
    if (a != b) parents_[std::max(a, b)] = std::min(a, b);
  }

  size_t smallest_with(size_t number) {
    for (auto link = parents_.find(number); link != parents_.end(); link = parents_.find(number)) {
      if (const auto next = parents_.find(link->second); next != parents_.end()) link->second = next->second;
      number = link->second;
    }
    return number;
  }

 private:
  std::map<size_t, size_t> parents_;
};

}  // namespace canon
