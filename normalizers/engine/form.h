// A form is one version of the canonical bytes. Users store digests of the compare form, so every form stays
// computable: each pass says in which forms it exists, and a changed pass is a second function with its own range.
#pragma once

#include <climits>

namespace canon {

// Raised, once for each release, when the canonical bytes of any input change.
inline constexpr int current_form = 2;

struct Forms {
  int first = 1;
  int last = INT_MAX;

  constexpr bool contains(int form) const { return first <= form && form <= last; }
};

inline constexpr Forms only_form_1{1, 1};
inline constexpr Forms since_form_2{2};

}  // namespace canon
