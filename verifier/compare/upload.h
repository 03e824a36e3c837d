// The files that a Debian .changes or .buildinfo file lists.
#pragma once

#include <map>

#include "support/digest.h"

namespace canon {

struct RecordedDigest {
  Hash hash;
  std::string digest;  // in hex
  std::string size;
};

using Upload = std::map<std::string, std::vector<RecordedDigest>>;

// None for a file of another kind. Throws Failure.
std::optional<Upload> read_upload(const std::string& path);

// The first recorded digest that is not true of the content.
const RecordedDigest* find_false_digest(const std::vector<RecordedDigest>& recorded, const Blob& content);

}  // namespace canon
