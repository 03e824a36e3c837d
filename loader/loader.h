// Finds libraries as glibc's dynamic loader does, without running anything.
#pragma once

#include <map>

#include "formats/binary/elf/needs.h"

namespace canon {

struct Dependency {
  std::string name;
  std::optional<std::string> path;  // as seen from inside the root
  std::vector<std::string> needed_by;
  bool is_interpreter = false;
};

struct LoadOrder {
  bool is_dynamic = false;
  std::string_view vdso;
  std::vector<Dependency> libraries;  // in the order in which they are loaded
};

class Loader {
 public:
  // With an empty root it uses this machine's, and LD_LIBRARY_PATH.
  explicit Loader(const std::string& root);

  // The file on this machine that `path` means: one that lies in the root, or else one named from inside it.
  std::string locate(const std::string& path) const;
  // Throws Failure or Malformed for the file itself. A library that cannot be read is passed over.
  LoadOrder list(const std::string& path) const;
  // Where a file like `user` would find `name` without a search path of its own.
  std::optional<std::string> find_installed(const elf::Reader& user, const std::string& name) const;

 private:
  class Search;
  std::string inner_name(const std::string& path) const;
  std::string on_this_machine(std::string_view path) const;
  void read_configuration(const std::string& path, int depth);

  std::string root_;
  std::string library_path_;
  std::vector<std::string> configured_directories_;
};

}  // namespace canon
