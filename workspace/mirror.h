// Writing normalized copies. The input is never touched.
#pragma once

#include "workspace/directory.h"

namespace canon {

struct MirrorOptions {
  bool sync = false;
  // Where a directory of the mirror goes when the source now has a file of its name. Without one, that is an error.
  std::string attic;
};

// A copy of a directory, entry by entry. Threads may share it.
class Mirror {
 public:
  // Throws Failure when one directory lies in the other.
  Mirror(const std::string& source, std::string destination, const Policy& policy, MirrorOptions options);

  const Directory& source() const { return source_; }
  std::string destination_of(size_t entry) const;
  // The regular files that get a copy, each with its further names.
  const std::map<size_t, std::vector<size_t>>& files() const { return files_; }

  // Directories, symlinks and whatever else is no regular file. `report` hears of failures.
  void copy_structure(const ResultSink& report) const;
  // Returns what it wrote.
  Blob copy_file(size_t entry, const InputFile& file, FileResult& result) const;
  // Makes the entry another name of the copy of its first name.
  void copy_hard_link(size_t entry) const;
  // Whether an earlier copy has the mode and mtime that a new one would get.
  bool has_current_metadata(size_t entry) const;
  // Gives directories their modes and mtimes, which has to come last.
  void finish(const ResultSink& report) const;

 private:
  void make_root() const;
  void follow_lists() const;
  void clear_the_way(size_t entry) const;
  void for_each_non_file(const ResultSink& report, const std::function<void(size_t)>& work) const;

  std::string destination_;
  const Policy& policy_;
  MirrorOptions options_;
  Directory source_;
  std::map<size_t, std::vector<size_t>> files_;
};

// `normalize -o`, for a file or a directory. A corrupt file that was named gives no output.
void normalize_to(const std::string& input, const std::string& output, const Policy& policy, bool sync,
                  const ResultSink& report);

}  // namespace canon
