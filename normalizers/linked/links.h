// What the files of one tree say about one another, and what follows from it for a file that would change.
//
// In ship, a file stays as it is when its digest is listed anywhere in the trees around it, or when a signature lies
// beside it. In compare, lists follow their files. Each changed file records its old and its new digest. The lists that
// hold the old digest are then outdated, and their entries are rewritten once more. That may outdate further lists, so
// the caller repeats it until `take_outdated` is empty. A true digest cannot cover itself, so every chain ends.
#pragma once

#include "normalizers/linked/digest_index.h"
#include "normalizers/linked/hidden_hashes.h"

namespace canon {

class Links;

// The entry of a tree that is a file or that holds it, and the same for each tree further out. Behind the directory on
// disk come the other operands, whose `entry` means nothing.
struct Scope {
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
};

// Threads may share it. It reads nothing until it is asked.
class Links {
 public:
  Links(const Tree& tree, const Policy& policy) : tree_(tree), policy_(policy), index_(tree, policy) {}

  const Tree& tree() const { return tree_; }
  const DigestIndex& index();

  // Makes the changes recorded so far visible, and returns the entries whose lists have to follow them.
  // No file of the tree may be in work meanwhile.
  std::vector<size_t> take_outdated();
  // Calls `rewrite` on all threads for each outdated entry, until there is none.
  void update_lists(const std::function<void(size_t)>& rewrite);
  // Whether `take_outdated` has ever returned this entry.
  bool follows_others(size_t entry) const { return followers_.contains(entry); }

  // A detached signature or HMAC that is named after the entry.
  std::optional<std::string> signature_beside(size_t entry);
  // Why the tree as a whole has to stay as it is: a checksum at its top covers something that canon cannot find.
  std::optional<std::string> find_unexplained_checksum();
  // Whether some path, such as a .build-id link or another ELF file, depends on this build-id.
  bool needs_build_id(std::string_view id, u64 file_size);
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

  void find_signatures();
  std::optional<std::string> signature_named_after(const std::string& name) const;
  std::string digest_of(size_t entry, Hash hash);

  const Tree& tree_;
  const Policy& policy_;
  DigestIndex index_;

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
  std::once_flag zip_records_found_;
  ZipRecords zip_records_;
  std::once_flag debug_links_found_;
  std::map<u32, std::string> debug_links_;
  std::once_flag build_ids_found_;
  bool has_build_id_paths_ = false;
  std::multimap<std::string, u64, std::less<>> sizes_by_build_id_;
};

// Why the file may not change in ship.
std::optional<std::string> find_protection(const Scope& scope, const Change& change);

struct FollowObstacle {
  std::string reason;
  bool is_false_digest;
};
// Records the change for the lists that have to follow it. If one of them cannot, the file has to keep its bytes.
std::optional<FollowObstacle> record_change(const Scope& scope, const Change& change);
// The list, with the new digests of the files that it names.
Blob follow_changes(const Scope& scope, std::string_view name, const Blob& list);

}  // namespace canon
