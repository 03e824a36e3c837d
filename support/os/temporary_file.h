// The hidden file in which new content waits until it is renamed over its target.
//
// The hidden name follows from the target's name, and the writer holds a lock on the file. So two writers take turns,
// and an unlocked temporary file is a leftover of a run that was killed.
#pragma once

#include "support/os/file.h"
#include "support/os/signals.h"

namespace canon {

// `tag` tells apart several temporary files for one target.
std::string temporary_name(std::string_view target, u64 tag = 0);
// None when the path does not look like a temporary file's.
std::optional<u64> temporary_tag(std::string_view path);

// Calls flock, and says whether `path` still names `file`. A file system without locks counts as granting them.
bool lock_at(const Descriptor& file, const std::string& path, int how);

// The file at `path`, locked. It is not open when the file is gone, or when a running canon holds the lock.
Descriptor lock_leftover(const std::string& path);

// It removes its file when it is destroyed, unless `release` was called.
class TemporaryFile {
 public:
  // Waits while another process writes a file of this name.
  TemporaryFile(std::string path, mode_t mode);
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile();

  const std::string& path() const { return path_; }
  const Descriptor& file() const { return file_; }

  // With `sparse`, blocks of zeros become holes.
  void fill(const Blob& content, bool sparse = false) const;
  void flush(bool sync) const;
  void release() { path_.clear(); }

 private:
  void wait_for_other_writer() const;

  SignalGuard guard_;
  std::string path_;
  Descriptor file_;
};

}  // namespace canon
