// Text that has the same parts in another order.
#pragma once

#include <span>
#include <string_view>

namespace canon {

// Whether two lines differ only in the order of the items of their lists, sets and objects. The arguments of a call and
// the words of a sentence are no such list.
bool have_the_same_items(std::string_view a, std::string_view b);
// For two such lines: what stands in front of the innermost list that holds all that has moved.
std::string_view label_of_list(std::string_view a, std::string_view b);

// Whether one list is sorted by bytes, as in the C locale, and the other as in a dictionary.
bool are_in_two_collations(std::span<const std::string_view> a, std::span<const std::string_view> b);

}  // namespace canon
