// The name of each cause, and what usually mends it.
#pragma once

#include "normalizers/engine/description.h"

namespace canon {

std::string_view cause_name(Cause cause);
std::optional<Cause> cause_named(std::string_view name);
// Empty for `content`.
std::string_view usual_fix(Cause cause);

}  // namespace canon
