// Decides which findings only follow from others, across files and packages.
#pragma once

#include <array>

#include "support/bytes/blob.h"
#include "verifier/model/report.h"

namespace canon {

// What other files may record about a file that differs.
struct ChangedFile {
  size_t finding;  // the first one in that file
  std::array<u64, 2> sizes;
  std::vector<WordChange> digests;  // raw bytes
};

// Sets Finding::because. Appends those findings of `context` that have an effect.
void link_effects(Findings& findings, const std::vector<ChangedFile>& changed_files, const Findings& context);

}  // namespace canon
