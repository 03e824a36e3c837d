#pragma once

#include <span>

#include "normalizers/engine/format.h"

namespace canon {

std::span<const Handler> handlers();
// Null when no format of this form claims the file.
const Handler* find_handler(const Blob& file, std::string_view name, int form);
// Sorted by name, each once, with the forms of all its implementations.
std::span<const PassInfo> all_passes();

#define HANDLER(name) Handler name##_handler();
#include "normalizers/engine/handlers.inc"
#undef HANDLER

}  // namespace canon
