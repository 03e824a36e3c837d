#pragma once

#include "normalizers/engine/policy.h"
#include "support/bytes/blob.h"

namespace canon {

// For a stream or an archive with further bytes after its end. A firmware image or an installer finds those bytes by
// their offset, which a rewrite would move. Zeros only pad the file to a size, so two such files can still be compared.
inline std::optional<Refusal> decline_trailer(const Blob& trailer, const Policy& policy) {
  if (trailer.empty() || (!policy.preserves_signed() && trailer.is_zero())) return std::nullopt;
  return Refusal{"the archive or stream has bytes after its end, such as a payload or padding, whose offset may matter",
                 {}};
}

}  // namespace canon
