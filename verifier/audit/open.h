#pragma once

#include "normalizers/engine/node.h"

namespace canon {

// Opens a container that the engine has left closed: one that is signed, or of a format that canon cannot write.
// The result has no handler for any other file. `depth` counts the containers around it.
Node open_closed_container(const Node& node, const Location& location, const Policy& policy, unsigned depth);

}  // namespace canon
