// Writing normalized copies. The input is never touched.
#pragma once

#include "workspace/walk.h"

namespace canon {

struct MirrorOptions {
  bool sync = false;
  // Where a file or directory of the mirror goes when its name has another type in the source now. Without an attic,
  // that is an error.
  std::string attic;
};

// A copy of a directory, entry by entry. Threads may share it.
class Mirror {
 public:
  // Throws Failure when one directory lies in the other.
  Mirror(const std::string& source, std::string destination, const Policy& policy, MirrorOptions options);

  const Directory& source() const { return source_; }
  std::string destination_of(std::string_view name) const;
  // A target for each regular file that gets a copy. Only the first name of a file is worked on.
  const std::vector<Target>& files() const { return files_; }
  const std::vector<size_t>& further_names(size_t entry) const;
  const Walk& walk() const { return *walk_; }

  // Directories, symlinks and whatever else is no regular file. `report` hears of failures.
  void copy_structure(const ResultSink& report) const;

  struct Copied {
    std::vector<FileResult> results;          // for each target of the job
    std::map<size_t, std::string> new_names;  // of the entries that were renamed
  };
  // `observe` may be empty. It sees each file with its output, on any thread.
  Copied copy(const Job& job, const std::function<void(const Work&)>& observe = {}) const;
  // Makes the file's further names in the mirror, unless they are there.
  void copy_hard_links(size_t entry, const std::map<size_t, std::string>& new_names) const;
  // Whether an earlier copy has the mode and mtime that a new one would get.
  bool has_current_metadata(size_t entry, std::string_view name) const;

  // Gives directories their modes and mtimes, which has to come last.
  void finish(const ResultSink& report) const;
  // Until this call, the owner can write in every directory. A batch leaves it so, for the other shards.
  void close_read_only_directories(const ResultSink& report) const;

 private:
  void make_root() const;
  void follow_lists() const;
  void list_files();
  std::vector<size_t> names_of(size_t target) const;
  bool waits_for_its_name(size_t entry) const;
  void clear_the_way(size_t entry, const std::string& to) const;
  void create(size_t entry, const std::string& to, const std::string& link_target) const;
  void copy_metadata(size_t entry, const std::string& to) const;
  void write(const Work& work, std::string_view name) const;
  void write_renamed(const std::vector<NewName>& names, const std::vector<Work>& held, const Copied& copied) const;
  void for_each_non_file(const ResultSink& report, const std::function<void(size_t)>& work) const;

  std::string destination_;
  const Policy& policy_;
  MirrorOptions options_;
  Directory source_;
  std::vector<Target> files_;
  std::map<size_t, std::vector<size_t>> further_names_;
  std::optional<Walk> walk_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, size_t> new_directories_;  // of renamed entries, each with the one it is modelled on
};

// `normalize -o`, for a file or a directory. A corrupt file that was named gives no output.
void normalize_to(const std::string& input, const std::string& output, const Policy& policy, bool sync,
                  const ResultSink& report);

}  // namespace canon
