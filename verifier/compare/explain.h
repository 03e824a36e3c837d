// Compares the nodes of two files. It only explains: the verdict comes from the canonical bytes alone.
#pragma once

#include "normalizers/engine/node.h"
#include "verifier/model/explanation.h"

namespace canon {

// When the outputs differ it adds at least one finding, and when only the inputs do, at least one pass.
void explain(const Node& a, const Node& b, const Location& path, const Policy& policy, Explanation& out);

}  // namespace canon
