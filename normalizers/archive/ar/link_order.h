// When the order of a static library's members can change what a linker makes of it.
#pragma once

#include "formats/archive/ar.h"
#include "normalizers/archive/ar/member_facts.h"

namespace canon {

enum class IostreamInitializers : u8 { count, are_exempt };

// The answer does not depend on the members' current order.
std::optional<std::string> find_order_hazard(const ar::Archive& archive, const LibraryFacts& facts,
                                             IostreamInitializers iostream_initializers);

}  // namespace canon
