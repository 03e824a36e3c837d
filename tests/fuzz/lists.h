// A list means something only beside other files, so its fuzz target puts the input into a small archive.
#pragma once

#include <optional>

#include "support/bytes/blob.h"

namespace canon::test {

// None when the target is not that of a list.
std::optional<Blob> archive_around(std::string_view target, const Blob& list);

}  // namespace canon::test
