// A folder on disk as a container: its entries, and what they say about one another.
#pragma once

#include "normalizers/engine.h"
#include "normalizers/siblings.h"
#include "normalizers/umask.h"
#include "support/file.h"

namespace canon {

// What became of one file on disk.
struct FileResult {
  std::string path;
  bool named = false;  // on the command line, not met on a walk
  bool changed = false;
  std::string_view format;
  std::vector<Notice> notices;
  std::set<std::string_view> applied;
  std::string error;

  void take_from(Trace& trace);
  // Whether the file itself is corrupt, as opposed to something in it.
  bool is_bad() const { return bad_; }
  // Runs `work`, and keeps the reason if it fails.
  void attempt(const std::function<void()>& work);

 private:
  bool bad_ = false;
};

using ResultSink = std::function<void(const FileResult&)>;

class Folder {
 public:
  enum class Reach : u8 { top_only, whole_tree };
  Folder(std::string root, Reach reach, const Policy& policy);

  const std::string& root() const { return root_; }
  const std::vector<TreeEntry>& entries() const { return entries_; }
  std::string path(const TreeEntry& entry) const;
  // Those that canon itself left, which entries() does not list.
  const std::vector<std::string>& temporary_files() const { return temporary_files_; }
  bool is_excluded(const TreeEntry& entry) const { return policy_.is_excluded(path(entry)); }
  // Null when the policy has no use for them.
  const Siblings* siblings() const { return policy_.store ? nullptr : &siblings_; }

  // The mode and time that an entry should end up with.
  mode_t fixed_mode(const FileStatus& status) const;
  timespec fixed_time(const FileStatus& status) const;

 private:
  std::vector<std::string_view> names() const;
  std::optional<Sibling> open(size_t index) const;

  std::string root_;
  const Policy& policy_;
  bool touches_;
  std::vector<std::string> temporary_files_;
  std::vector<TreeEntry> entries_;
  Siblings siblings_;
  UmaskRemover umask_;
};

// Sets the time of a file, folder or symlink.
void set_time(const std::string& path, timespec time);
void set_mode(const std::string& path, mode_t mode);

}  // namespace canon
