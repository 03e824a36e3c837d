// A layer of a container image removes a file of a lower layer with an empty entry, a whiteout.
#pragma once

#include <string_view>

namespace canon {

// ".wh.NAME" removes NAME.
inline constexpr std::string_view whiteout_prefix = ".wh.";
// It removes all that lower layers have put into its directory.
inline constexpr std::string_view opaque_whiteout = ".wh..wh..opq";

}  // namespace canon
