// OSGi's headers in a jar's manifest are lists of clauses, such as a.b;version="1";uses:="c,d". bnd writes some of them
// in the order of a hash table or of the file system.
#pragma once

#include <optional>
#include <string>

namespace canon {

// `attribute` has its name, its continuations and its line ending. None when its order counts, or may count.
std::optional<std::string> sorted_package_list(std::string_view attribute);

}  // namespace canon
