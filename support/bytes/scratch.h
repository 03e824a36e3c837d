// Bytes that canon produces stay in memory up to a budget. The rest goes to one unlinked file in TMPDIR.
#pragma once

#include "support/bytes/blob.h"

namespace canon {

// A copy of the bytes, wherever there is room.
Blob keep(std::string_view bytes);
// A copy in that file, for large bytes whose memory is about to be needed.
Blob spill(const Blob& bytes);

}  // namespace canon
