// Debuggers find a debug file by its build-id, at .build-id/ab/cdef...debug. Packages hold such files or links to them,
// and list the ids in a field. Where those names are true, they only follow from the ids.
#pragma once

#include <map>

#include "normalizers/engine/pass.h"
#include "support/bytes/blob.h"

namespace canon {

struct PackagedFile {
  std::string path;  // clean
  u64 mode = 0;
  std::string owner;          // with all else that its entry says, apart from the time
  std::string target = {};    // of a symlink
  Blob content = {};          // normalized
  std::string build_id = {};  // from before it was normalized
};

// In hex. Empty when the file is not ELF, or its id is absent or zero.
std::string build_id_of(const Blob& content);
bool mentions_build_id_directory(std::string_view path);

// The directories .build-id/ab come and go with the ids, so each must hold a file and say nothing that .build-id does
// not. This needs only the paths, modes and owners.
std::optional<Refusal> find_odd_id_directory(const std::vector<PackagedFile>& files);
std::string describe_odd_id_directory(std::string_view path, bool is_empty);

// Why the names below .build-id/ and the `listed` ids do not simply follow from the files' ids. Replacing them would
// then hide a real difference.
std::optional<Refusal> find_false_build_id(const std::vector<PackagedFile>& files,
                                           const std::vector<std::string>& listed);

// Gives each id that a file has a label, such as "id-2", which does not depend on the id's value.
class BuildIdLabels {
 public:
  explicit BuildIdLabels(const std::vector<PackagedFile>& files);

  // These two return their argument when it holds no such id. In a path, "ab/cdef..." becomes the label.
  std::string of_id(const std::string& id) const;
  std::string in_path(std::string_view path) const;
  // Whether the path is a directory such as .build-id/ab, which holds nothing after the renaming.
  bool is_emptied(const std::string& path) const { return emptied_.contains(path) && emptied_.at(path); }

 private:
  std::map<std::string, std::string> labels_;
  std::map<std::string, bool> emptied_;
};

}  // namespace canon
