// Tells whether the copies of a COMDAT group in several object files do the same.
#pragma once

#include <functional>

#include "normalizers/archive/ar/object_file.h"

namespace canon {

struct ComdatCopy {
  size_t group = 0;  // an index into ObjectFile::groups()
  // Copies with the same digest can replace each other. There is none for a copy that is tied to its object, as by a
  // static variable.
  std::optional<std::string> digest;
  // The object defines the copy without using it, so it is there for other objects: an explicit instantiation.
  bool is_for_others = false;
};

std::vector<ComdatCopy> describe_comdat_copies(const ObjectFile& object,
                                               const std::function<bool(std::string_view signature)>& is_wanted);

}  // namespace canon
