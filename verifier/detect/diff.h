// The shortest edit between two lists of lines or words, worked out by dtl.
#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace canon {

// The items a_start to a_end are replaced by the items b_start to b_end. The ends are exclusive.
struct Hunk {
  size_t a_start;
  size_t a_end;
  size_t b_start;
  size_t b_end;

  size_t removed() const { return a_end - a_start; }
  size_t added() const { return b_end - b_start; }
};

// Where the search would take too long, all between the common start and the common end is one hunk.
std::vector<Hunk> diff(std::span<const std::string_view> a, std::span<const std::string_view> b);

// Calls `visit(i, j)` for each pair of items that the hunks leave as they are. `size` is the number of items in A.
void for_each_common(const std::vector<Hunk>& hunks, size_t size, const auto& visit) {
  size_t i = 0;
  size_t j = 0;
  for (const Hunk& hunk : hunks) {
    while (i < hunk.a_start) visit(i++, j++);
    i = hunk.a_end;
    j = hunk.b_end;
  }
  while (i < size) visit(i++, j++);
}

}  // namespace canon
