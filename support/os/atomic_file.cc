#include "support/os/atomic_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "support/text/path.h"

namespace canon {

void write_file(const std::string& path, const Blob& content, const WriteOptions& options) {
  const std::optional<FileStatus> existing = status_if_exists(path);
  if (existing && !S_ISREG(existing->st_mode)) {
    const Descriptor device(::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
    if (!device.is_open()) fail_with_errno("cannot write");
    device.write(content);
    return;
  }
  TemporaryFile temporary(temporary_name(path), options.mode);
  temporary.fill(content, options.sparse);
  if (options.prepare) options.prepare(temporary.path());
  temporary.flush(options.sync);
  if (::rename(temporary.path().c_str(), path.c_str()) != 0) fail_with_errno("cannot replace");
  temporary.release();
  if (options.sync) sync_directory(openable_directory_of(path));
}

void write_hard_link(const std::string& existing, const std::string& path) {
  const std::string temporary = temporary_name(path);
  ::unlink(temporary.c_str());
  const bool linked =
      ::link(existing.c_str(), temporary.c_str()) == 0 && ::rename(temporary.c_str(), path.c_str()) == 0;
  const int error = errno;
  // rename does nothing when both names are one file already, and the temporary name then remains.
  ::unlink(temporary.c_str());
  errno = error;
  if (!linked) fail_with_errno("cannot make the hard link " + path);
}

void set_time(const std::string& path, timespec time) {
  const std::array<timespec, 2> times{{{0, UTIME_OMIT}, time}};
  if (::utimensat(AT_FDCWD, path.c_str(), times.data(), AT_SYMLINK_NOFOLLOW) != 0)
    fail_with_errno("cannot set the time");
}

void set_mode(const std::string& path, mode_t mode) {
  if (!S_ISLNK(link_status(path).st_mode) && ::chmod(path.c_str(), mode & 07777U) != 0)
    fail_with_errno("cannot set the mode");
}

void sync_directory(const std::string& directory) {
  const Descriptor handle(::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!handle.is_open() || (::fsync(handle.number()) != 0 && errno != EINVAL))
    fail_with_errno("cannot sync " + directory);
}

}  // namespace canon
