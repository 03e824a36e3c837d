// Faults for which dpkg refuses a package, and which the passes would remove. canon declines such a package, so that it
// never equals one that installs. Faults that the passes keep, such as the order of the members, need no check.
#pragma once

#include "formats/package/deb.h"
#include "normalizers/engine/pass.h"

namespace canon::deb {

// The package must be as it was read.
std::optional<Refusal> find_dpkg_fault(const Package& package);

}  // namespace canon::deb
