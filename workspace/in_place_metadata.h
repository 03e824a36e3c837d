// The mtimes and modes of a directory that was normalized in place. They are set after all contents have been replaced.
#pragma once

#include <unordered_set>

#include "workspace/in_place.h"

namespace canon {

class InPlaceMetadata {
 public:
  InPlaceMetadata(const Policy& policy, const InPlaceOptions& options, const ResultSink& report)
      : policy_(policy), options_(options), report_(report) {}

  // These come before, or while, the contents are replaced. One thread at a time may call them.
  void remember_directory(const std::string& path, timespec time) { directory_times_.try_emplace(path, time); }
  void note_rewritten(const std::string& path) { rewritten_.insert(path); }
  void note_moved(const std::string& from, const std::string& to);
  // The source's caches could not follow a new mtime.
  void keep_mtime(const Directory& tree, size_t source) { kept_sources_.emplace(&tree, source); }

  // Renaming a file into a directory moves the directory's mtime, which would be new noise.
  void restore_directory_times(bool has_recovered) const;
  void fix(const Directory& tree) const;

 private:
  std::vector<std::string> paths_now(const std::string& path) const;
  void fix_modes(const Directory& tree) const;
  void fix_time(const std::string& old_path, timespec before, timespec after, bool mode_changes) const;

  const Policy& policy_;
  const InPlaceOptions& options_;
  const ResultSink& report_;
  std::map<std::string, timespec> directory_times_;  // An operand's path ends in "/.", since it may be a symlink.
  std::unordered_set<std::string> rewritten_;
  std::map<std::string, std::set<std::string>> moved_;  // The files of one directory may go to several.
  std::set<std::pair<const Directory*, size_t>> kept_sources_;
};

}  // namespace canon
