// The one recursion: sniff, read, check the derived values, canonicalize the parts, run the passes,
// update the derived values, write, and read the result again.
#pragma once

#include "normalizers/engine/node.h"
#include "normalizers/linked/links.h"

namespace canon {

// Where a file lies.
struct Place {
  Location location;
  std::string_view name;                       // within its tree
  const Scope* scope = nullptr;                // null for a file that is looked at alone
  const NewBuildIds* new_build_ids = nullptr;  // for this file, or for the files in this package
};

// Throws Failure for I/O errors and limits. Bad input gives a notice, and stays as it is.
Node canonicalize(const Blob& input, const Place& place, const Policy& policy);

// The node of a container that canon cannot write, such as a 7z archive, with its parts normalized. Its handler is null
// for any other file. `depth` counts the containers around it.
Node look_into(const Blob& input, const Place& place, const Policy& policy, unsigned depth);

// The node for a file that --exclude matches.
Node leave_out(const Blob& input, const Place& place, const Policy& policy);

}  // namespace canon
