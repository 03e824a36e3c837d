#include "support/os/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "support/bytes/cached_store.h"
#include "support/bytes/spool.h"
#include "support/text/path.h"

namespace canon {
namespace {

class FileStore final : public CachedStore {
 public:
  FileStore(std::shared_ptr<const Descriptor> descriptor, u64 bytes)
      : CachedStore(bytes), descriptor_(std::move(descriptor)) {}

 private:
  void read_uncached(u64 offset, std::span<char> into) const override { descriptor_->read_at(offset, into); }

  std::shared_ptr<const Descriptor> descriptor_;
};

void write_fully(std::string_view bytes, std::string_view action, const auto& write_some) {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = write_some(bytes.substr(done), done);
    if (count < 0 && errno != EINTR) fail_with_errno(action);
    if (count > 0) done += static_cast<size_t>(count);
  }
}

FileKind kind_of(const dirent& entry, const std::string& directory) {
  switch (entry.d_type) {
    case DT_REG: return FileKind::regular;
    case DT_DIR: return FileKind::directory;
    case DT_LNK: return FileKind::symlink;
    case DT_UNKNOWN: return canon::kind_of(link_status(join_path(directory, entry.d_name)));
    default: return FileKind::special;
  }
}

void add_tree(const std::string& root, const std::string& prefix, std::vector<TreeEntry>& tree) {
  for (TreeEntry& entry : list_directory(join_path(root, prefix))) {
    entry.name = join_path(prefix, entry.name);
    tree.push_back(entry);
    if (entry.kind != FileKind::directory) continue;
    const size_t index = tree.size() - 1;
    try {
      add_tree(root, entry.name, tree);
    } catch (const Failure& failure) {
      tree[index].error = failure.what();
    }
  }
}

// Opening a FIFO must not hang. Only a file's owner may spare the kernel the work of noting the access.
int open_for_reading(const std::string& path) {
  constexpr int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
  const int file = ::open(path.c_str(), flags | O_NOATIME);
  return file < 0 && errno == EPERM ? ::open(path.c_str(), flags) : file;
}

void fail_on(const std::error_code& error, const std::string& action) {
  if (error) throw Failure(action + ": " + error.message());
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

FileStatus Descriptor::status() const {
  FileStatus status{};
  if (::fstat(number_, &status) != 0) fail_with_errno("cannot read");
  return status;
}

void Descriptor::read_at(u64 offset, std::span<char> into) const {
  for (size_t done = 0; done < into.size();) {
    const ssize_t count = ::pread(number_, &into[done], into.size() - done, static_cast<off_t>(offset + done));
    if (count == 0) throw Failure("the file shrank while canon read it");
    if (count < 0 && errno != EINTR) fail_with_errno("cannot read");
    if (count > 0) done += static_cast<size_t>(count);
  }
}

void Descriptor::write_at(u64 offset, std::string_view bytes, std::string_view action_for_errors) const {
  write_fully(bytes, action_for_errors, [&](std::string_view rest, size_t done) {
    return ::pwrite(number_, rest.data(), rest.size(), static_cast<off_t>(offset + done));
  });
}

void Descriptor::write(const Blob& content) const {
  constexpr u64 batch = 256 * kib;
  for (u64 at = 0; at < content.size(); at += batch) {
    const Blob chunk = content.slice(at, std::min(batch, content.size() - at)).loaded();
    write_fully(chunk.view(), "cannot write",
                [&](std::string_view rest, size_t) { return ::write(number_, rest.data(), rest.size()); });
  }
}

InputFile::InputFile(const std::string& path) : descriptor_(std::make_shared<Descriptor>(open_for_reading(path))) {
  if (!descriptor_->is_open()) fail_with_errno("cannot open");
  status_ = descriptor_->status();
  if (!S_ISREG(status_.st_mode)) throw Failure("not a regular file");
  const auto size = static_cast<u64>(status_.st_size);
  content_ = Blob(std::make_shared<FileStore>(descriptor_, size), size);
}

bool InputFile::is_still_at(const std::string& path) const { return is_unchanged(path, status_); }

bool is_unchanged(const std::string& path, const FileStatus& status) {
  const std::optional<FileStatus> now = status_if_exists(path);
  return now && same_inode(*now, status) && now->st_size == status.st_size && now->st_mtim == status.st_mtim &&
         now->st_ctim == status.st_ctim;
}

FileKind kind_of(const FileStatus& status) {
  if (S_ISREG(status.st_mode)) return FileKind::regular;
  if (S_ISDIR(status.st_mode)) return FileKind::directory;
  return S_ISLNK(status.st_mode) ? FileKind::symlink : FileKind::special;
}

std::optional<FileStatus> status_if_exists(const std::string& path) {
  FileStatus status{};
  if (::stat(path.c_str(), &status) != 0) return std::nullopt;
  return status;
}

FileStatus file_status(const std::string& path) {
  if (const auto status = status_if_exists(path)) return *status;
  fail_with_errno("cannot open");
}

std::optional<FileStatus> link_status_if_exists(const std::string& path) {
  FileStatus status{};
  if (::lstat(path.c_str(), &status) != 0) return std::nullopt;
  return status;
}

FileStatus link_status(const std::string& path) {
  if (const auto status = link_status_if_exists(path)) return *status;
  fail_with_errno("cannot open");
}

std::string read_link(const std::string& path) {
  std::error_code error;
  std::string target = std::filesystem::read_symlink(path, error);
  fail_on(error, "cannot read the link");
  return target;
}

std::string real_path(const std::string& path) {
  std::error_code error;
  const std::filesystem::path absolute = std::filesystem::absolute(path, error);
  std::string resolved = std::filesystem::weakly_canonical(absolute, error);
  fail_on(error, "cannot open");
  if (resolved.size() > 1 && resolved.ends_with('/')) resolved.pop_back();
  return resolved;
}

void make_directories(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  fail_on(error, "cannot create the directory " + path);
}

std::vector<TreeEntry> list_directory(const std::string& directory) {
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(::opendir(directory.c_str()), ::closedir);
  if (!stream) fail_with_errno("cannot list");
  std::vector<TreeEntry> entries;
  for (;;) {
    errno = 0;
    const dirent* entry = ::readdir(stream.get());
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") entries.push_back({std::string(name), kind_of(*entry, directory), {}});
  }
  if (errno != 0) fail_with_errno("cannot list");
  std::ranges::sort(entries, {}, &TreeEntry::name);
  return entries;
}

std::vector<TreeEntry> list_tree(const std::string& root) {
  std::vector<TreeEntry> tree;
  add_tree(root, "", tree);
  return tree;
}

Blob read_standard_input(u64 most) {
  Spool spool;
  std::string buffer(64 * kib, '\0');
  while (const ssize_t count = ::read(STDIN_FILENO, buffer.data(), std::min<u64>(buffer.size(), most - spool.size()))) {
    if (count < 0 && errno != EINTR) fail_with_errno("cannot read");
    if (count > 0) spool.write({buffer.data(), static_cast<size_t>(count)});
  }
  return spool.finish();
}

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

}  // namespace canon
