// What canon sees in an artifact, before any pass has run.
#pragma once

#include "normalizers/engine/node.h"

namespace canon {

struct Inspected {
  std::string name;         // empty for the content of a compressed stream
  std::string format = {};  // empty when canon knows none
  std::optional<u64> size = {};
  std::vector<Field> entry = {};  // what the container records about it
  std::vector<Field> fields = {};
  std::vector<Region> regions = {};
  std::vector<std::string> notes = {};
  std::vector<Inspected> members = {};
};

// Only the limits of `policy` count. Throws Failure.
Inspected inspect(const std::string& path, Policy policy);

}  // namespace canon
