// A stripped file and its debug file have one build-id, which the linker made from bytes that still had their noise.
// When both files are at hand, they get a new id from their normalized bytes. The two may be loose files, or lie in two
// packages of one build. All the files that have to be rewritten together form a family.
#pragma once

#include "normalizers/engine/engine.h"

namespace canon {

// A program, a library, a debug file, or under --map-path dwz's shared file.
struct LinkedElf {
  std::string id;         // in hex, as is the next
  std::string shared_id;  // under --map-path, of the shared file that it uses or is
  bool is_debug;
  bool is_shared;
};
std::optional<LinkedElf> as_linked_elf(const Blob& content, const Policy& policy);

struct DebugFamily {
  std::vector<Scope> files;   // ELF files with one id or one shared file, or the packages of one build
  std::vector<Scope> paths;   // the entries that are named by their ids, or link to such a name
  std::string obstacle = {};  // why the id has to stay, as far as the files around show
};

// It opens no file, unless some name suggests debug files. Of packages it reads only the headers.
std::vector<DebugFamily> find_debug_families(const std::vector<Links*>& trees, const Policy& policy);

// Works out the new ids, and calls `normalize` for each file with them. An id that some file did not take is withdrawn,
// and the files are then normalized again.
std::vector<Node> normalize_family(const DebugFamily& family, const Policy& policy,
                                   const std::function<Node(size_t file, const NewBuildIds&)>& normalize);

}  // namespace canon
