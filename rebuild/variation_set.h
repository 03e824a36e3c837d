#pragma once

#include <bitset>
#include <string>
#include <vector>

namespace canon {

// The bits are the rows of the table in variations.cc.
using VariationSet = std::bitset<13>;

std::vector<std::string> names_of(VariationSet variations);
// Throws Failure for a name that is no variation's.
VariationSet variation_named(std::string_view name);

}  // namespace canon
