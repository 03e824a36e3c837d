// Go's build id is hashes of the build's inputs and of its output, in base64 with slashes between them. In ELF it is a
// note. In other formats it stands behind a marker near the start of the code.
#pragma once

#include "normalizers/engine/format.h"

namespace canon {

inline constexpr PassInfo go_id_pass{"go.build-id", "blank the build id of a Go program", Effect::discards,
                                     since_form_2};

// These leave a file without such an id as it is.
void forget_go_build_id(Blob& file, Edits& edits);
// Derives the id from `without_other_ids(file with a blank id)`.
void force_go_build_id(Blob& file, const Context& context, const std::function<Blob(const Blob&)>& without_other_ids);

}  // namespace canon
