// A directory on disk as a tree: its entries, their metadata, and what they say about one another.
#pragma once

#include "normalizers/engine/engine.h"
#include "normalizers/linked/links.h"
#include "normalizers/shared/umask.h"
#include "support/os/attributes.h"

namespace canon {

// What became of one file on disk.
struct FileResult {
  std::string path;
  bool named = false;  // on the command line, not met on a walk
  bool changed = false;
  bool is_vetoed = false;         // The engine changed the file, but the change could not be written.
  bool is_metadata_only = false;  // Only its mtime or mode has changed.
  std::string_view format;
  std::vector<Notice> notices;
  std::set<std::string_view> applied;
  std::string error;

  void take_from(Node& node);
  // Leaves the file unchanged after all.
  void decline(const Refusal& why);
  // Whether the file itself is corrupt, as opposed to something in it.
  bool is_bad() const { return bad_; }
  // Runs `work`, and keeps the reason if it fails.
  void attempt(const std::function<void()>& work);

 private:
  bool bad_ = false;
};

FileResult about_killed_run(const std::string& path, std::string reason, std::string hint);

using ResultSink = std::function<void(const FileResult&)>;

// What an archive of a directory would record about an entry, apart from its content and the noise.
struct EntryMetadata {
  mode_t mode = 0;
  std::string link_target;
  dev_t device = 0;
  std::string hard_link_target;  // the first name of the same file, unless this is the first
  Attributes attributes;
  std::string owner;  // "0:0" when the owners are noise

  bool operator==(const EntryMetadata&) const = default;
};

class Directory final : public Tree {
 public:
  enum class Reach : u8 { top_only, whole_tree };
  // `location` is what messages call the root. A directory that is one of several operands needs a call of `join`.
  enum class Company : u8 { alone, other_operands };
  Directory(const std::string& root, Location location, Reach reach, const Policy& policy,
            Company company = Company::alone)
      : Directory(root, std::move(location), reach, reach == Reach::whole_tree ? list_tree(root) : list_directory(root),
                  policy, company) {}
  // Only these entries of it.
  Directory(std::string root, Location location, Reach reach, std::vector<TreeEntry> entries, const Policy& policy,
            Company company = Company::alone);
  Directory(const std::string& root, Reach reach, const Policy& policy)
      : Directory(root, Location(root), reach, policy) {}

  // Lists in the other operands protect this directory's files too.
  void join(const Scope* operands);

  bool is_on_disk() const override { return true; }
  bool is_whole() const override { return reach_ == Reach::whole_tree; }
  bool overlaps(const Tree& other) const override;
  // People often keep only some of the files that a release lists.
  bool may_lack_listed_files() const override { return true; }
  bool has_other_name(size_t entry, const std::function<bool(size_t)>& is_known) const override;
  bool can_rename() const override { return true; }
  std::string find_id_obstacle(size_t entry) const override;
  std::optional<Mtimes> mtimes(size_t entry) const override;
  size_t size() const override { return entries_.size(); }
  std::string_view name(size_t entry) const override { return entries_[entry].name; }
  Location location(size_t entry) const override { return location_.below(entries_[entry].name); }
  std::string path_on_disk(size_t entry) const override;
  std::optional<TreeFile> open(size_t entry) const override;
  bool is_unreadable(size_t entry) const override;
  std::string link_target(size_t entry) const override;

  const std::string& root() const { return root_; }
  const std::vector<TreeEntry>& entries() const { return entries_; }
  std::string path(size_t entry) const;
  bool is_excluded(size_t entry) const { return policy_.excludes_anything() && policy_.is_excluded(location(entry)); }
  Links& links() const { return links_; }
  // The temporary files that a killed run left.
  const std::vector<std::string>& leftovers() const;
  // A warning about them, for a run that will not finish their work.
  std::optional<FileResult> warn_of_leftovers() const;

  // Runs the engine on a regular file of this directory. The plan learns the result.
  Node canonicalize(size_t entry, const Blob& content, const NewBuildIds* new_build_ids = nullptr) const;

  // In compare: the entry's name or link target, with labels in place of digests and build-ids, or with their new
  // values.
  std::string labelled(size_t entry, std::string_view text) const;
  std::string renamed(size_t entry, std::string_view text) const;
  // Whether this is a directory such as .build-id/ab, which says nothing that the names in it do not.
  bool only_follows_from_ids(size_t entry) const;

  // The metadata of all entries is read once, at the first of these calls. An entry that has gone has mode 0.
  const FileStatus& status(size_t entry) const { return metadata().statuses[entry]; }
  // The first entry that is the same file.
  size_t first_name_of(size_t entry) const { return metadata().first_names[entry]; }
  // Throws Failure, with the path.
  EntryMetadata metadata_of(size_t entry) const;
  bool owners_are_noise() const { return metadata().owners_are_noise; }
  // The mode and mtime that an entry should end up with.
  mode_t fixed_mode(size_t entry) const;
  timespec fixed_time(size_t entry) const;
  // Why --touch leaves this Python source's mtime alone. Null for all other entries.
  const std::string* mtime_obstacle(size_t entry) const;

 private:
  struct Metadata {
    std::vector<FileStatus> statuses;
    std::vector<size_t> first_names;
    UmaskRemover umask;
    bool owners_are_noise = true;
  };
  const Metadata& metadata() const;
  const std::string& real_root() const;
  // Whether this directory, such as .build-id/ab, holds something and has the metadata of .build-id.
  bool is_plain_id_directory(size_t entry) const;

  std::string root_;
  Location location_;
  const Policy& policy_;
  Reach reach_;
  Company company_;
  bool touches_;
  std::vector<TreeEntry> entries_;
  mutable Links links_;
  mutable Lazy<std::string> real_root_;
  mutable Lazy<std::vector<std::string>> leftovers_;
  mutable Lazy<std::map<std::string_view, size_t>> odd_id_directories_;  // by their parents
  mutable std::once_flag metadata_read_;
  mutable Metadata metadata_;
  std::map<size_t, std::string> mtime_obstacles_;  // by the first name of a source
};

// This extended attribute comes from the host's policy. All others belong to the artifact.
inline constexpr const char* selinux_label = "security.selinux";
Attributes artifact_attributes(const std::string& path);

}  // namespace canon
