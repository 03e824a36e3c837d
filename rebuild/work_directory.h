#pragma once

#include <string>

#include "support/os/signals.h"

namespace canon {

// A private directory below TMPDIR, which is removed with all that it holds, also after Ctrl-C.
class WorkDirectory {
 public:
  WorkDirectory();
  WorkDirectory(const WorkDirectory&) = delete;
  WorkDirectory& operator=(const WorkDirectory&) = delete;
  ~WorkDirectory();
  const std::string& path() const { return path_; }

 private:
  SignalGuard guard_;
  std::string path_;
};

// Also removes directories that are read-only, as those in Go's module cache are.
void remove_tree(const std::string& path) noexcept;

}  // namespace canon
