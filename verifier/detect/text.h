#pragma once

#include "support/bytes/blob.h"
#include "verifier/model/finding.h"

namespace canon {

bool is_text(const Blob& content);
// At least one finding, if the two differ.
Findings explain_text(const Blob& a, const Blob& b);

}  // namespace canon
