#include "support/os/temporary_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>

#include "support/digest.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon {
namespace {

constexpr std::string_view prefix = ".canon-";
constexpr std::string_view suffix = ".tmp";

Descriptor open_leftover(const std::string& path) {
  return Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
}

void write_with_holes(const Descriptor& file, u64 offset, std::string_view bytes) {
  constexpr size_t block = 4 * kib;
  for (size_t at = 0; at < bytes.size(); at += block) {
    const size_t start = at;
    while (at < bytes.size() && !all_zero(bytes.substr(at, block))) at += block;
    file.write_at(offset + start, bytes.substr(start, at - start), "cannot write");
  }
}

}  // namespace

std::string temporary_name(std::string_view target, u64 tag) {
  return join_path(directory_of(target),
                   fmt::format("{}{:08x}{:016x}{}", prefix, crc32_of(base_name(target)), tag, suffix));
}

std::optional<u64> temporary_tag(std::string_view path) {
  constexpr size_t crc_digits = 8;
  constexpr size_t tag_digits = 16;
  const std::string_view name = base_name(path);
  if (name.size() != prefix.size() + crc_digits + tag_digits + suffix.size() || !name.starts_with(prefix) ||
      !name.ends_with(suffix) || !parse_number(name.substr(prefix.size(), crc_digits), 16))
    return std::nullopt;
  return parse_number(name.substr(prefix.size() + crc_digits, tag_digits), 16);
}

bool lock_at(const Descriptor& file, const std::string& path, int how) {
  while (::flock(file.number(), how) != 0) {
    if (errno == EWOULDBLOCK) return false;
    if (errno != EINTR) break;
    fail_if_signalled();
  }
  const std::optional<FileStatus> named = link_status_if_exists(path);
  return named && same_inode(*named, file.status());
}

Descriptor lock_leftover(const std::string& path) {
  Descriptor file = open_leftover(path);
  return file.is_open() && lock_at(file, path, LOCK_EX | LOCK_NB) ? std::move(file) : Descriptor();
}

TemporaryFile::TemporaryFile(std::string path, mode_t mode) : path_(std::move(path)) {
  for (;;) {
    fail_if_signalled();
    file_ = Descriptor(::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (!file_.is_open()) {
      if (errno != EEXIST) fail_with_errno("cannot write in its directory");
      wait_for_other_writer();
    } else if (lock_at(file_, path_, LOCK_EX)) {
      return;
    }
  }
}

TemporaryFile::~TemporaryFile() {
  if (!path_.empty()) ::unlink(path_.c_str());
}

void TemporaryFile::fill(const Blob& content, bool sparse) const {
  constexpr u64 piece_size = mib;
  for (u64 at = 0; at < content.size(); at += piece_size) {
    fail_if_signalled();
    const Blob piece = content.slice(at, std::min(piece_size, content.size() - at));
    if (sparse) {
      write_with_holes(file_, at, piece.loaded().view());
    } else {
      file_.write(piece);
    }
  }
  if (sparse && ::ftruncate(file_.number(), static_cast<off_t>(content.size())) != 0) fail_with_errno("cannot write");
}

// Closing a duplicate makes NFS report a full disk now, and keeps the lock.
void TemporaryFile::flush(bool sync) const {
  if ((sync ? ::fsync(file_.number()) : ::close(::dup(file_.number()))) != 0) fail_with_errno("cannot write");
}

void TemporaryFile::wait_for_other_writer() const {
  const Descriptor other = open_leftover(path_);
  if (!other.is_open() && errno == ENOENT) return;
  if (other.is_open() && !lock_at(other, path_, LOCK_EX)) return;
  if (::unlink(path_.c_str()) != 0 && errno != ENOENT) fail_with_errno("cannot remove " + path_);
}

}  // namespace canon
