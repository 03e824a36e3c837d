// When the order of a static library's members can change what a linker makes of it.
#pragma once

#include "formats/ar.h"

namespace canon {

struct Definition {
  enum class Strength : u8 { strong, weak, comdat, unknown };
  std::string_view name;
  Strength strength;
};

// What a linker sees of one member.
struct ObjectFacts {
  bool symbols_known = false;  // Otherwise, as with LTO objects and other formats, only the index tells them.
  std::vector<Definition> definitions;
  bool has_initializers = false;
  bool is_import_stub = false;
  std::vector<std::string> array_sections;  // named like a C identifier, so that __start_NAME may walk them
  Blob names;                               // what the definitions point into
};

// Throws Malformed for a corrupt ELF object.
ObjectFacts inspect_object(const Blob& member);

// `facts` is indexed by Member::id. The answer does not depend on the members' current order.
std::optional<std::string> find_order_hazard(const ar::Archive& archive, const std::vector<ObjectFacts>& facts);

}  // namespace canon
