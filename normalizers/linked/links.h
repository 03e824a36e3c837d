// What the files of one tree say about one another, and what follows from it for a file that would change.
//
// Lists of a known format follow their files by a Plan. All other records of a digest are found by their content, in a
// DigestIndex. In ship, a file stays as it is when such a record holds its digest, or when a signature lies beside it.
// In compare, those records follow too. Each changed file notes its old and its new digest. The files that hold the old
// digest are then outdated, and are rewritten once more. That may outdate further files, so the caller repeats it until
// `take_outdated` is empty. A true digest cannot cover itself, so every chain ends.
#pragma once

#include "normalizers/linked/digest_index.h"
#include "normalizers/linked/hidden_hashes.h"
#include "normalizers/linked/layers.h"
#include "normalizers/linked/plan.h"
#include "support/lazy.h"

namespace canon {

class Links;

// The entry of a tree that is a file or that holds it, and the same for each tree further out. Behind the directory on
// disk come the other operands, whose `entry` is `no_entry`.
struct Scope {
  static constexpr size_t no_entry = SIZE_MAX;
  Links* links;
  size_t entry;
  const Scope* outer = nullptr;
};

// A file whose bytes the passes have changed.
struct Change {
  std::string_view name;
  const Blob& input;
  const Blob& output;
  bool is_entry;  // It is the scope's entry itself, not the content of a compressed stream.
  bool has_new_build_id = false;
};

inline constexpr const char* ignore_checksums_hint = "--ignore-checksums rewrites it anyway";

// Threads may share it. It reads nothing until it is asked.
class Links {
 public:
  Links(const Tree& tree, const Policy& policy, const Scope* outer = nullptr)
      : tree_(tree), policy_(policy), outer_(outer), index_(tree, policy) {}

  const Tree& tree() const { return tree_; }
  const Policy& policy() const { return policy_; }
  const Scope* outer() const { return outer_; }
  // For a directory, whose other operands are opened after it. It has to come before all other calls.
  void set_outer(const Scope* outer) { outer_ = outer; }
  Scope scope_of(size_t entry) { return {this, entry, outer_}; }

  const DigestIndex& index();
  const Plan& plan();
  // The plan that --update-checksums would give.
  const Plan& rehearsal();
  Layers& layers();

  // Calls `visit` on all threads for each entry, for a list after its files, and again whenever it is outdated.
  void visit_all(const std::function<void(size_t)>& visit);

  // Makes the changes recorded so far visible, and returns the entries whose lists have to follow them.
  // No file of the tree may be in work meanwhile.
  std::vector<size_t> take_outdated();
  // Whether `take_outdated` has ever returned this entry.
  bool follows_others(size_t entry) const { return followers_.contains(entry); }

  // A detached signature or HMAC that is named after the entry.
  std::optional<std::string> signature_beside(size_t entry);
  // Why the tree as a whole has to stay as it is: a checksum at its top covers something that canon cannot find.
  std::optional<std::string> find_unexplained_checksum();
  // Whether some path, such as a .build-id link or another ELF file, depends on this build-id.
  bool needs_build_id(std::string_view id, u64 file_size);
  // The entries whose name or link target is below .build-id/, by that id in hex.
  const std::multimap<std::string, size_t, std::less<>>& build_id_paths();
  // In compare, the ids in those paths give way to these, which follow from the path of the program that has the id.
  const BuildIdChanges& build_id_labels();
  // The ids of the debug files and debug packages in the tree, in hex.
  const std::set<std::string, std::less<>>& debug_file_ids();
  // In compare, what --map-path makes of the strings in dwz's shared file with this id. Null when they stay.
  const elf::SharedStrings* shared_strings(std::string_view hex_id);
  const ZipRecords& zip_records();
  const std::map<u32, std::string>& debug_links();
  // It changes whenever the set of protected files may have changed.
  std::string fingerprint();

 private:
  friend class Linker;

  // A listed file's new digest.
  struct Renaming {
    size_t entry;
    std::string digest;
    bool is_ambiguous = false;  // Another listed file has become equal to this one.
  };

  Plan::FindProtection protection_of_lists();
  bool is_stacked_layer() const;
  void find_signatures();
  std::optional<std::string> signature_named_after(const std::string& name) const;
  std::string digest_of(size_t entry, Hash hash);

  const Tree& tree_;
  const Policy& policy_;
  const Scope* outer_;
  DigestIndex index_;
  Lazy<Plan> plan_;
  Lazy<Plan> rehearsal_;
  Lazy<Layers> layers_;
  Lazy<std::multimap<std::string, size_t, std::less<>>> build_id_paths_;
  Lazy<BuildIdChanges> build_id_labels_;
  Lazy<std::set<std::string, std::less<>>> debug_file_ids_;
  Lazy<NewBuildIds> shared_files_;
  Lazy<ZipRecords> zip_records_;
  Lazy<std::map<u32, std::string>> debug_links_;

  std::mutex mutex_;
  std::map<std::pair<size_t, Hash>, std::string> entry_digests_;
  std::map<std::string, Renaming> recorded_;  // These two are by the old digest.
  std::map<std::string, Renaming> renamings_;
  std::set<size_t> followers_;
  unsigned rounds_ = 0;

  std::once_flag signatures_found_;
  std::set<size_t> signatures_;
  std::map<std::string_view, size_t> hmacs_;   // by the base name of what they cover
  std::multimap<size_t, size_t> other_names_;  // the symlinks and hard links of each file
  std::once_flag build_ids_found_;
  bool has_build_id_paths_ = false;
  std::multimap<std::string, u64, std::less<>> sizes_by_build_id_;
};

// Why the file may not change in ship.
std::optional<Refusal> find_protection(const Scope& scope, const Change& change);
// The name of a file around this one that mentions the id, and that no plan will update.
std::optional<std::string> find_mention_of_id(const Scope& scope, std::string_view id);

// Calls `visit` on all threads for each of `count` items, level by level. After each level, `take_outdated` may give
// the items that have to be visited again.
void visit_in_link_order(size_t count, const std::function<unsigned(size_t)>& level_of,
                         const std::function<void(size_t)>& visit,
                         const std::function<std::vector<size_t>()>& take_outdated = {});

struct FollowObstacle {
  std::string reason;
  bool is_false_digest;
};
// Records the change for the lists that have to follow it. If one of them cannot, the file has to keep its bytes.
std::optional<FollowObstacle> record_change(const Scope& scope, const Change& change);
// The list, with the new digests of the files that it names.
Blob follow_changes(const Scope& scope, std::string_view name, const Blob& list);

}  // namespace canon
