// Changes to files on disk that have to happen together, such as the names of a hard-linked file, or a bytecode cache
// and the mtime of its source.
//
// All new contents are first written to temporary files. Then a plan is written beside them, which lists every step
// and the inode and content that it applies to. Only then does the first step happen. After a kill or a failed rename,
// the next run finds the plan and does the remaining steps. A single step needs no plan.
#pragma once

#include <list>
#include <mutex>

#include "support/os/temporary_file.h"

namespace canon {

// The input is no longer what was read. Nothing was written.
struct InputChanged : Failure {
  InputChanged() : Failure("the file changed while canon worked on it; left as it is") {}
};

class Transaction {
 public:
  struct Step {
    enum class Kind : u8 { rename, mtime, mode, move };
    Kind kind;
    std::string path;
    u64 inode;                     // of the file at `path` before the step
    u64 before;                    // the old mtime or mode, or the tag of the temporary file
    u64 after;                     // the new mtime or mode, or the inode of the temporary file
    std::string new_path = {};     // of a move
    std::string link_target = {};  // that a moved symlink gets
    std::string old_digest = {};   // of what is replaced or moved
    std::string new_digest = {};   // of the temporary file
  };

  explicit Transaction(bool sync) : sync_(sync) {}
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction();

  // Replaces `original` under all its `names`, keeping mode, owner, extended attributes, times, holes and hard links.
  // Several threads may call it.
  void replace(const InputFile& original, std::span<const std::string> names, const Blob& content);
  // Gives a file or a symlink a new path, after all replacements. A missing directory is made with the metadata of the
  // old one, and the old one is removed when it becomes empty.
  void move(const std::string& path, const std::string& new_path, const std::string& link_target);
  void set_mtime(const std::string& path, const FileStatus& status, i64 seconds);
  void set_mode(const std::string& path, const FileStatus& status, mode_t mode);

  // The plan goes beside the first step's file. Throws InputChanged, with nothing done, if an original has changed.
  void commit();

 private:
  bool sync_;
  std::mutex mutex_;
  std::vector<Step> steps_;
  std::vector<std::pair<std::string, FileStatus>> originals_;
  std::list<TemporaryFile> temporaries_;
  std::vector<std::string> links_;  // further names of the temporary files
};

// The regular files among `paths` that a killed run left: plans, and temporary files whose target is among `paths`.
// Any other file belongs to the user, whatever its name.
std::vector<std::string> find_leftovers(std::span<const std::string> paths);
// Completes the plans among the leftovers, and removes the rest. Those of a running canon stay. A plan is dropped
// if a file that it replaces has other content, metadata or hard links by now. Returns one such file for each dropped
// plan.
std::vector<std::string> recover(std::span<const std::string> leftovers);

}  // namespace canon
