#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

namespace canon {

// Keeps the items at these positions, in this order.
template <class T>
void permute(std::vector<T>& items, std::vector<size_t> order) {
  std::vector<bool> is_kept(items.size());
  for (const size_t index : order) is_kept[index] = true;
  if (order.size() != items.size() || std::ranges::count(is_kept, false) > 0) {
    std::vector<T> kept;
    kept.reserve(order.size());
    for (const size_t index : order) kept.push_back(std::move(items[index]));
    items = std::move(kept);
    return;
  }
  // Following each cycle spares a second copy of all items.
  for (size_t start = 0; start < items.size(); ++start) {
    if (order[start] == start) continue;
    T first = std::move(items[start]);
    size_t at = start;
    for (; order[at] != start; at = std::exchange(order[at], at)) items[at] = std::move(items[order[at]]);
    items[at] = std::move(first);
    order[at] = at;
  }
}

}  // namespace canon
