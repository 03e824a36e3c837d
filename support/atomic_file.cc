#include "support/atomic_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <map>

#include "support/digest.h"
#include "support/path.h"
#include "support/text.h"

namespace canon {
namespace {

constexpr std::string_view temporary_prefix = ".canon-";
constexpr std::string_view temporary_suffix = ".tmp";

std::atomic<int> writers{0};
std::atomic<int> pending_signal{0};

void die_if_signalled() {
  const int number = pending_signal;
  if (number == 0 || writers > 0) return;
  static_cast<void>(std::signal(number, SIG_DFL));
  static_cast<void>(std::raise(number));
}

class SignalGuard {
 public:
  SignalGuard() { ++writers; }
  SignalGuard(const SignalGuard&) = delete;
  SignalGuard& operator=(const SignalGuard&) = delete;
  ~SignalGuard() {
    --writers;
    die_if_signalled();
  }
  static void check() {
    if (pending_signal != 0) throw Failure("interrupted");
  }
};

// A further hard link carries the old inode in its name, so that it can only ever replace that file.
std::string temporary_name(std::string_view target, ino_t old_inode = 0) {
  return join_path(folder_of(target), fmt::format("{}{:08x}{:016x}{}", temporary_prefix, crc32_of(base_name(target)),
                                                  old_inode, temporary_suffix));
}

// Locks `file` and says whether `path` still names it. A file system without locks counts as granting them.
bool lock_at(const Descriptor& file, const std::string& path, int how) {
  while (::flock(file.number(), how) != 0) {
    if (errno == EWOULDBLOCK) return false;
    if (errno != EINTR) break;
    SignalGuard::check();
  }
  FileStatus named{};
  return ::lstat(path.c_str(), &named) == 0 && same_inode(named, file.status());
}

Descriptor open_leftover(const std::string& path) {
  return Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
}

class Temporary {
 public:
  Temporary(std::string_view target, mode_t mode) : path_(temporary_name(target)) {
    for (;;) {
      SignalGuard::check();
      file_ = Descriptor(::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
      if (!file_.is_open()) {
        if (errno != EEXIST) fail_with_errno("cannot write in its folder");
        wait_for_other_writer();
      } else if (lock_at(file_, path_, LOCK_EX)) {
        return;
      }
    }
  }
  Temporary(const Temporary&) = delete;
  Temporary& operator=(const Temporary&) = delete;
  ~Temporary() {
    for (const std::string& link : links_) ::unlink(link.c_str());
    if (!path_.empty()) ::unlink(path_.c_str());
  }

  const Descriptor& file() const { return file_; }

  void fill(const Blob& content) const {
    constexpr u64 between_checks = 16 * mib;
    for (u64 at = 0; at < content.size(); at += between_checks) {
      SignalGuard::check();
      file_.write(content.slice(at, std::min(between_checks, content.size() - at)));
    }
  }

  // Closing a duplicate makes NFS report a full disk now, and keeps the lock.
  void flush(bool sync) const {
    if ((sync ? ::fsync(file_.number()) : ::close(::dup(file_.number()))) != 0) fail_with_errno("cannot write");
  }

  // All links exist before the first rename, so clear_leftovers can finish what a kill interrupts.
  void commit(std::span<const std::string> names, ino_t old_inode, bool sync) {
    for (const std::string& name : names.subspan(1)) {
      const std::string link = temporary_name(name, old_inode);
      ::unlink(link.c_str());
      if (::link(path_.c_str(), link.c_str()) != 0) fail_with_errno("cannot keep the hard link " + name);
      links_.push_back(link);
    }
    if (::rename(path_.c_str(), names[0].c_str()) != 0) fail_with_errno("cannot replace");
    path_.clear();
    const std::vector<std::string> links = std::exchange(links_, {});
    for (size_t i = 0; i < links.size(); ++i) {
      if (::rename(links[i].c_str(), names[i + 1].c_str()) != 0) fail_with_errno("cannot replace " + names[i + 1]);
    }
    for (const std::string& name : names.first(sync ? names.size() : 0)) sync_folder(openable_folder_of(name));
  }

 private:
  void wait_for_other_writer() const {
    const Descriptor other = open_leftover(path_);
    if (!other.is_open() && errno == ENOENT) return;
    if (other.is_open() && !lock_at(other, path_, LOCK_EX)) return;
    if (::unlink(path_.c_str()) != 0 && errno != ENOENT) fail_with_errno("cannot remove " + path_);
  }

  SignalGuard guard_;
  std::string path_;
  Descriptor file_;
  std::vector<std::string> links_;
};

// Runs one of the xattr calls that report their size when given no buffer.
std::string sized_query(const auto& query) {
  const ssize_t size = query(nullptr, 0);
  if (size == 0 || (size < 0 && errno == ENOTSUP)) return {};
  std::string bytes(static_cast<size_t>(std::max<ssize_t>(size, 0)), '\0');
  if (size < 0 || query(bytes.data(), bytes.size()) != size) fail_with_errno("cannot read its extended attributes");
  return bytes;
}

std::map<std::string, std::string> attributes_of(int file) {
  std::map<std::string, std::string> attributes;
  const std::string names = sized_query([&](char* into, size_t size) { return ::flistxattr(file, into, size); });
  for (const std::string_view name : split(names, '\0')) {
    const std::string key(name);
    attributes[key] = sized_query([&](char* into, size_t size) { return ::fgetxattr(file, key.c_str(), into, size); });
  }
  return attributes;
}

void copy_attributes(int from, int to) {
  const auto wanted = attributes_of(from);
  auto inherited = attributes_of(to);
  for (const auto& [name, value] : wanted) {
    const auto present = inherited.extract(name);
    if (present && present.mapped() == value) continue;
    if (::fsetxattr(to, name.c_str(), value.data(), value.size(), 0) != 0) fail_with_errno("cannot keep " + name);
  }
  for (const auto& [name, value] : inherited) ::fremovexattr(to, name.c_str());
}

void set_mode_and_times(int file, std::optional<mode_t> mode, const std::optional<std::array<timespec, 2>>& times) {
  if (mode && ::fchmod(file, *mode & 07777U) != 0) fail_with_errno("cannot set the mode");
  if (times && ::futimens(file, times->data()) != 0) fail_with_errno("cannot set the time");
}

// The name that a leftover hard link was about to replace, if its first name was replaced already.
std::optional<std::string> interrupted_target(const std::string& leftover, std::span<const std::string> paths) {
  const FileStatus status = link_status(leftover);
  bool committed = false;
  std::optional<std::string> target;
  for (const std::string& path : paths.first(status.st_nlink > 1 ? paths.size() : 0)) {
    FileStatus other{};
    if (is_temporary_name(path) || ::lstat(path.c_str(), &other) != 0) continue;
    committed = committed || same_inode(status, other);
    if (temporary_name(path, other.st_ino) == leftover) target = path;
  }
  return committed ? target : std::nullopt;
}

}  // namespace

void write_file(const std::string& path, const Blob& content, const WriteOptions& options) {
  const std::optional<FileStatus> existing = status_if_exists(path);
  if (existing && !S_ISREG(existing->st_mode)) {
    const Descriptor device(::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
    if (!device.is_open()) fail_with_errno("cannot write");
    device.write(content);
    return;
  }
  Temporary temporary(path, options.mode ? 0600 : 0666);
  temporary.fill(content);
  set_mode_and_times(temporary.file().number(), options.mode,
                     options.time ? std::optional(std::array{*options.time, *options.time}) : std::nullopt);
  temporary.flush(options.sync);
  temporary.commit({&path, 1}, 0, options.sync);
}

void replace_file(const InputFile& original, std::span<const std::string> names, const Blob& content, bool sync) {
  const FileStatus& status = original.status();
  Temporary temporary(names[0], 0600);
  const int file = temporary.file().number();
  temporary.fill(content);
  // Writing and chown both clear setuid bits and capabilities, so those come afterwards.
  if (::fchown(file, status.st_uid, status.st_gid) != 0) fail_with_errno("cannot keep the owner");
  copy_attributes(original.descriptor().number(), file);
  set_mode_and_times(file, status.st_mode, std::array{status.st_atim, status.st_mtim});
  temporary.flush(sync);
  if (!std::ranges::all_of(names, [&](const std::string& name) { return original.is_still_at(name); })) {
    throw InputChanged();
  }
  temporary.commit(names, status.st_ino, sync);
}

bool is_temporary_name(std::string_view path) {
  const std::string_view name = base_name(path);
  constexpr size_t digits = 24;
  return name.size() == temporary_prefix.size() + digits + temporary_suffix.size() &&
         name.starts_with(temporary_prefix) && name.ends_with(temporary_suffix) &&
         std::ranges::all_of(name.substr(temporary_prefix.size(), digits), is_hex_digit);
}

void clear_leftovers(std::span<const std::string> paths) {
  for (const std::string& path : paths) {
    if (!is_temporary_name(path)) continue;
    const Descriptor leftover = open_leftover(path);
    if (!leftover.is_open() || !lock_at(leftover, path, LOCK_EX | LOCK_NB)) continue;
    const std::optional<std::string> target = interrupted_target(path, paths);
    if (!target || ::rename(path.c_str(), target->c_str()) != 0) ::unlink(path.c_str());
  }
}

void sync_folder(const std::string& folder) {
  const Descriptor handle(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!handle.is_open() || (::fsync(handle.number()) != 0 && errno != EINVAL)) fail_with_errno("cannot sync " + folder);
}

void defer_signals_while_writing() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    const auto previous = std::signal(number, [](int received) {
      pending_signal = received;
      die_if_signalled();
    });
    if (previous == SIG_IGN) static_cast<void>(std::signal(number, SIG_IGN));  // as under nohup
  }
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));  // A file size limit becomes a write error.
}

}  // namespace canon
