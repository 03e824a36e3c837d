// The files and directories that the user has named, opened for a walk.
#pragma once

#include "workspace/walk.h"

namespace canon {

class Operands {
 public:
  // It only lists names. Symlinks are followed only when they are named.
  Operands(const std::vector<std::string>& paths, const Policy& policy);

  // Lets the operands see one another's lists, and adds the lists beside a named file to the targets.
  void link();

  // Those that were named, and those around a named file.
  const std::vector<const Directory*>& directories() const { return pointers_; }
  const std::vector<Target>& targets() const { return targets_; }
  // Of every directory in the named trees. A named one's path ends in "/.", since it may be a symlink.
  std::map<std::string, timespec> directory_times() const;

 private:
  const Directory& open(const std::string& root, Directory::Reach reach);
  const Directory& open_named_tree(const std::string& real);
  std::optional<DirectoryEntry> find_in_named_tree(const std::string& path);
  void add_file(const std::string& path);
  void add_tree(const std::string& path);
  void add_lists_beside_files();
  void drop_repeats();

  const Policy& policy_;
  std::deque<Directory> directories_;
  std::vector<const Directory*> pointers_;
  std::deque<Scope> scopes_;
  // These three are by real paths.
  std::map<std::string, std::string> named_paths_;
  std::map<std::string, const Directory*> named_trees_;
  std::map<std::string, const Directory*> around_;
  std::vector<Target> targets_;
};

}  // namespace canon
