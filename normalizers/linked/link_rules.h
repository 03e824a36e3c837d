// What the links of a tree mean for the engine's work on a container, and for its result on each file.
#pragma once

#include "normalizers/engine/engine.h"

namespace canon {

// Why an archive has to stay as it is: it is an image or a package whose lists cannot follow their files.
std::optional<Notice> find_refusal_of_tree(Links& links, const Location& archive, const Policy& policy);

// Why a container's passes of one kind, such as ".mtime", may not run. Throws Unsupported when none may.
using HeldBack = std::map<std::string_view, Refusal>;
HeldBack find_held_back_passes(Links& links, const Handler& handler, const Clock& clock, const Policy& policy);

// Gives a list the new values of its files, and takes back a change that another file could not follow. `is_entry` is
// false for the content of a compressed stream. Throws Unsupported when a list of a Plan could not be rewritten.
void apply_links(Node& node, const Place& place, bool is_entry, const Policy& policy);

}  // namespace canon
