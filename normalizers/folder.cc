#include "normalizers/folder.h"

#include <fcntl.h>

#include <array>

#include "support/atomic_file.h"
#include "support/path.h"

namespace canon {
namespace {

std::vector<TreeEntry> list_entries(const std::string& root, Folder::Reach reach,
                                    std::vector<std::string>& temporary_files) {
  std::vector<TreeEntry> entries = reach == Folder::Reach::whole_tree ? list_tree(root) : list_folder(root);
  std::erase_if(entries, [&](const TreeEntry& entry) {
    const bool temporary = entry.kind == FileKind::regular && is_temporary_name(entry.name);
    if (temporary) temporary_files.push_back(join_path(root, entry.name));
    return temporary;
  });
  return entries;
}

}  // namespace

void FileResult::take_from(Trace& trace) {
  changed = trace.changed();
  format = trace.handler != nullptr ? trace.handler->name : "";
  bad_ = trace.refusal() != nullptr && trace.refusal()->kind != Notice::Kind::declined;
  notices = std::move(trace.notices);
  applied = std::move(trace.applied);
}

void FileResult::attempt(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::bad_alloc&) {
    error = "out of memory";
  } catch (const std::exception& failure) {
    error = failure.what();
  }
  if (!error.empty()) changed = false;
}

Folder::Folder(std::string root, Reach reach, const Policy& policy)
    : root_(std::move(root)),
      policy_(policy),
      touches_(policy.touch && reach == Reach::whole_tree),
      entries_(list_entries(root_, reach, temporary_files_)),
      siblings_(names(), [this](size_t index) { return open(index); }) {
  if (!policy.enables(umask_pass.name)) return;
  for (const TreeEntry& entry : entries_) {
    if (const auto status = entry.kind == FileKind::symlink ? std::nullopt : status_if_exists(path(entry)))
      umask_.observe(status->st_mode);
  }
}

std::string Folder::path(const TreeEntry& entry) const { return join_path(root_, entry.name); }

std::vector<std::string_view> Folder::names() const {
  std::vector<std::string_view> names;
  names.reserve(entries_.size());
  for (const TreeEntry& entry : entries_) names.emplace_back(entry.name);
  return names;
}

std::optional<Sibling> Folder::open(size_t index) const {
  const TreeEntry& entry = entries_[index];
  if (entry.kind != FileKind::regular && entry.kind != FileKind::symlink) return std::nullopt;
  const std::optional<FileStatus> status = status_if_exists(path(entry));
  if (!status || kind_of(*status) != FileKind::regular) return std::nullopt;
  try {
    const i64 time = status->st_mtim.tv_sec;
    return Sibling{read_file(path(entry)), time,
                   touches_ && !is_excluded(entry) ? std::optional(fixed_time(*status).tv_sec) : std::nullopt};
  } catch (const Failure&) {
    return std::nullopt;  // What cannot be read says nothing about its neighbours.
  }
}

mode_t Folder::fixed_mode(const FileStatus& status) const {
  return policy_.enables(umask_pass.name) ? static_cast<mode_t>(umask_.fix(status.st_mode)) : status.st_mode;
}

timespec Folder::fixed_time(const FileStatus& status) const {
  const Clock clock = policy_.clock();
  return touches_ && clock.replaces(status.st_mtim.tv_sec) ? timespec{clock.epoch, 0} : status.st_mtim;
}

void set_time(const std::string& path, timespec time) {
  const std::array<timespec, 2> times{{{0, UTIME_OMIT}, time}};
  if (::utimensat(AT_FDCWD, path.c_str(), times.data(), AT_SYMLINK_NOFOLLOW) != 0)
    fail_with_errno("cannot set the time");
}

void set_mode(const std::string& path, mode_t mode) {
  if (::chmod(path.c_str(), mode & 07777U) != 0) fail_with_errno("cannot set the mode");
}

}  // namespace canon
