// --map-path for the DWARF of programs, libraries, debug files and objects.
#pragma once

#include <unordered_map>

#include "formats/binary/elf/reader.h"
#include "normalizers/engine/policy.h"

namespace canon::elf {

// dwz moves the strings that several files have in common into a shared file. The others refer to them by offset, so
// all of them have to change together.
struct SharedStrings {
  Blob old_file;
  std::string old_table;
  std::string new_table;
  std::unordered_map<std::string, u64> new_offsets;
};

// Null when the map concerns none of these files. Throws Unsupported when `users` cannot be all that use the file.
std::shared_ptr<const SharedStrings> plan_shared_strings(const Blob& shared_file, const std::vector<Blob>& users,
                                                         const PathMap& map);

// `shared` is the plan for the file itself, or for the one that it uses. Without one, the shared strings stay.
// Throws Unsupported or Malformed.
Blob with_mapped_paths(const Reader& file, const SharedStrings* shared, const FormOptions& options);

// Throws Unsupported unless libdw reads the same DIEs, line rows and macros from both files, paths aside.
void prove_same_debug_info(const Blob& before, const Blob& after, const SharedStrings* shared, const PathMap& map);

}  // namespace canon::elf
