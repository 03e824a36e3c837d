#include "rebuild/copy.h"

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>

#include "support/os/atomic_file.h"
#include "support/os/attributes.h"
#include "support/text/path.h"

namespace canon {

void TreeCopier::create(const std::string& from, const std::string& to, const FileStatus& status) {
  constexpr const char* action = "cannot copy";
  std::error_code error;
  switch (kind_of(status)) {
    case FileKind::regular: std::filesystem::copy_file(from, to, error); break;
    case FileKind::directory: std::filesystem::create_directory(to, error); break;
    case FileKind::symlink: std::filesystem::create_symlink(rules_.target_of(from), to, error); break;
    case FileKind::special:
      if (::mknod(to.c_str(), status.st_mode, status.st_rdev) != 0) fail_with_errno(action);
  }
  if (error) throw Failure(fmt::format("{}: {}", action, error.message()));
}

void TreeCopier::copy(const std::string& from, const std::string& to) {
  fail_if_signalled();
  const FileStatus status = naming_failures(from, [&] { return link_status(from); });
  if (!rules_.is_wanted(from, status)) return;
  const bool is_a_directory = S_ISDIR(status.st_mode);
  if (!is_a_directory && status.st_nlink > 1) {
    const auto [first, is_new] = copies_.try_emplace({status.st_dev, status.st_ino}, to);
    if (!is_new) return naming_failures(from, [&, &name = first->second] { write_hard_link(name, to); });
  }
  const std::vector<TreeEntry> entries = naming_failures(from, [&] {
    create(from, to, status);
    return is_a_directory ? list_directory(from) : std::vector<TreeEntry>();
  });
  for (const TreeEntry& entry : entries) copy(join_path(from, entry.name), join_path(to, entry.name));
  naming_failures(from, [&] {
    if (rules_.keeps_owners && ::lchown(to.c_str(), status.st_uid, status.st_gid) != 0 && errno != EPERM)
      fail_with_errno("cannot copy its owner");
    try_to_add_attributes(to, read_attributes(from));
    if (!S_ISLNK(status.st_mode)) set_mode(to, rules_.mode_of(status.st_mode));
    set_time(to, status.st_mtim);
  });
}

}  // namespace canon
