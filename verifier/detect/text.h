#pragma once

#include "support/bytes/blob.h"
#include "verifier/model/finding.h"

namespace canon {

bool is_text(const Blob& content);
// In UTF-8. None unless the content is valid UTF-16 with a byte order mark, and at most 16 MiB long.
std::optional<Blob> decode_utf16(const Blob& content);
// At least one finding, if the two differ.
Findings explain_text(const Blob& a, const Blob& b);

}  // namespace canon
