// All formats, flavors and kinds of list. handlers.inc lists them.
#pragma once

#include <span>

#include "normalizers/engine/handler.h"

namespace canon {

struct ListFormat;

namespace elf {
struct Program;
}
namespace gzip {
struct Compressed;
}
namespace tar {
struct Archive;
}
namespace zip {
struct Zip;
}

std::span<const Handler> handlers();
// The names that --only takes.
std::vector<std::string_view> format_names();

// Null when no format of this form claims the file. The first finds only formats that canon writes.
const Handler* find_handler(const Blob& file, std::string_view name, int form, std::string_view role = {});
const Handler* find_read_only_handler(const Blob& file, std::string_view name);

// Those that claim their files themselves.
std::span<const ListFormat* const> list_formats();

// Sorted by name, each once, with the forms of all its implementations.
std::span<const PassInfo> all_passes();

#define HANDLER(name) Handler name##_handler();
#define FLAVOR(Base, name) Flavor<Base> name##_flavor();
#define LIST(name) extern const ListFormat name##_list;
#include "normalizers/engine/handlers.inc"
#undef LIST
#undef FLAVOR
#undef HANDLER

template <class Doc>
std::vector<Flavor<Doc>> flavors_of() {
  std::vector<Flavor<Doc>> flavors;
#define HANDLER(name)
#define LIST(name)
#define FLAVOR(Base, name) \
  if constexpr (std::is_same_v<Doc, Base>) flavors.push_back(name##_flavor());
#include "normalizers/engine/handlers.inc"
#undef LIST
#undef FLAVOR
#undef HANDLER
  return flavors;
}

}  // namespace canon
