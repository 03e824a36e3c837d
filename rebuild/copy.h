// Copies trees as `cp -a` does. Errors are Failures that name the file.
#pragma once

#include <map>

#include "support/os/file.h"

namespace canon {

class TreeCopier {
 public:
  struct Rules {
    std::function<bool(const std::string& path, const FileStatus&)> is_wanted;
    std::function<mode_t(mode_t)> mode_of;
    std::function<std::string(const std::string& link)> target_of = read_link;
    bool keeps_owners = false;
  };
  explicit TreeCopier(Rules rules) : rules_(std::move(rules)) {}

  // `from` may be a file of any kind. Hard links are kept, also from one call to the next.
  void copy(const std::string& from, const std::string& to);

 private:
  void create(const std::string& from, const std::string& to, const FileStatus& status);

  Rules rules_;
  std::map<std::pair<dev_t, ino_t>, std::string> copies_;
};

}  // namespace canon
