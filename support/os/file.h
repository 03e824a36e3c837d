// Reading files and directories. Errors are Failures that give the cause; the caller adds the path.
#pragma once

#include <sys/stat.h>

#include <utility>

#include "support/bytes/blob.h"

namespace canon {

using FileStatus = struct stat;

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int number() const { return number_; }
  bool is_open() const { return number_ >= 0; }
  FileStatus status() const;
  void read_at(u64 offset, std::span<char> into) const;
  void write_at(u64 offset, std::string_view bytes, std::string_view action_for_errors) const;
  // Appends at the current position, so it serves pipes too.
  void write(const Blob& content) const;

 private:
  int number_;
};

// A regular file, read with pread: a mapped file that shrinks would kill the process.
class InputFile {
 public:
  explicit InputFile(const std::string& path);

  const Blob& content() const { return content_; }
  const Descriptor& descriptor() const { return *descriptor_; }
  const FileStatus& status() const { return status_; }
  // Whether `path` still names this file, unwritten since it was opened.
  bool is_still_at(const std::string& path) const;

 private:
  std::shared_ptr<const Descriptor> descriptor_;
  FileStatus status_{};
  Blob content_;
};

enum class FileKind : u8 { regular, directory, symlink, special };

struct TreeEntry {
  std::string name;  // relative to the root
  FileKind kind = FileKind::regular;
  std::string error;  // why a directory could not be listed
};

inline Blob read_file(const std::string& path) { return InputFile(path).content(); }
// It stops after `most` bytes.
Blob read_standard_input(u64 most);
FileKind kind_of(const FileStatus& status);
inline bool same_inode(const FileStatus& a, const FileStatus& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}
inline bool is_sparse(const FileStatus& status) { return status.st_blocks * 512 + 4096 <= status.st_size; }
inline bool operator==(timespec a, timespec b) { return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec; }
// These follow a symlink; the link_ ones do not.
FileStatus file_status(const std::string& path);
std::optional<FileStatus> status_if_exists(const std::string& path);
FileStatus link_status(const std::string& path);
std::optional<FileStatus> link_status_if_exists(const std::string& path);
inline bool is_directory(const std::string& path) { return S_ISDIR(file_status(path).st_mode); }

std::string read_link(const std::string& path);
// Whether `path` still names the file with this status, unwritten since.
bool is_unchanged(const std::string& path, const FileStatus& status);
// Absolute and without symlinks. The end of the path need not exist.
std::string real_path(const std::string& path);
void make_directories(const std::string& path);

// Sorted by name. Symlinks are not followed.
std::vector<TreeEntry> list_directory(const std::string& directory);
// Depth first, a directory before what it holds. The root itself is not listed.
std::vector<TreeEntry> list_tree(const std::string& root);

// Unset and empty are alike.
std::optional<std::string> environment(const char* name);

}  // namespace canon
