#include "rebuild/work_directory.h"

#include <cstdlib>
#include <filesystem>

#include "support/os/file.h"
#include "support/text/path.h"

namespace canon {

namespace fs = std::filesystem;

WorkDirectory::WorkDirectory() {
  const std::string parent = environment("TMPDIR").value_or("/tmp");
  path_ = join_path(real_path(parent), "canon-rebuild.XXXXXX");
  if (::mkdtemp(path_.data()) == nullptr) fail_with_errno(parent + ": cannot make a directory for the builds");
}

WorkDirectory::~WorkDirectory() { remove_tree(path_); }

void remove_tree(const std::string& path) noexcept {
  std::error_code error;
  fs::remove_all(path, error);
  if (!error) return;
  const auto open_up = [](const fs::path& directory) {
    std::error_code ignored;
    if (fs::is_directory(fs::symlink_status(directory, ignored)))
      fs::permissions(directory, fs::perms::owner_all, fs::perm_options::add, ignored);
  };
  open_up(path);
  for (fs::recursive_directory_iterator entry(path, error), end; entry != end; entry.increment(error))
    open_up(entry->path());
  fs::remove_all(path, error);
}

}  // namespace canon
