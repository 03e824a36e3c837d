// Which files of one tree are tied together by lists, and how the lists follow them.
//
// 1. Scan. The list formats claim their files by name, and each list leads to further ones. No other file is read.
// 2. Group. Lists and the files that they name form groups. Each file gets a level: 0 for a file that is no list, and
//    else one more than the highest of the files that the list names.
// 3. Examine. When a group is first needed, its recorded digests are checked. A false one, a signature, or a list that
//    canon cannot rewrite is a Problem, and the whole group then stays as it is.
// 4. Follow. The caller normalizes the files level by level, and calls `record` for each. `relink` then gives a
//    list the new values. At the end, `renamed` gives new names to the files that are named by a digest.
#pragma once

#include <deque>

#include "normalizers/engine/format.h"
#include "normalizers/linked/list_format.h"

namespace canon {

// Threads may share it.
class Plan {
 public:
  enum class Purpose : u8 {
    rewrite,
    rehearse,  // It tells what --update-checksums could do, and so checks no digest.
  };

  struct Problem {
    size_t entry;  // the list that it is reported at
    std::string reason;
    bool is_fault;  // The input is wrong, and not merely signed or unusual.
  };

  struct Group {
    std::vector<size_t> files;      // in the order of the tree
    std::vector<size_t> renamable;  // the entries of any kind whose name or link target may hold a digest or an id
    std::vector<std::vector<size_t>> stacks;
    bool is_artifact = false;
    bool fills_the_tree = false;  // The archive or directory is this image or package.
  };

  // `find_protection` says why a list, given as stored or as unpacked, has to keep its bytes.
  using FindProtection =
      std::function<std::optional<std::string>(const Plan&, size_t list, const Blob&, bool is_stored)>;
  Plan(const Tree& tree, const Policy& policy, Purpose purpose, FindProtection find_protection);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  ~Plan();

  std::vector<const Group*> groups() const;
  // Null for an entry that no list names.
  const Group* group_of(size_t entry) const;
  unsigned level_of(size_t entry) const;
  bool is_list(size_t entry) const;
  bool is_renamable(size_t entry) const { return renamable_.contains(entry); }

  // Whether this list holds the digest only as that of a file that it follows, or of another file than `entry`.
  // `entry` is none for a file of another tree.
  bool accounts_for(size_t list, std::string_view digest, std::optional<size_t> entry) const;
  // Whether this list records the digest, and only for other files than `entry`.
  bool records_for_others(size_t list, std::string_view digest, std::optional<size_t> entry) const;
  // Whether the plan rewrites this list, and the list records this digest for a file of the tree that it names.
  bool governs(size_t list, std::string_view digest) const;
  // The first list that names the entry.
  std::optional<size_t> list_of(size_t entry) const;

  // These examine the entry's group.
  const Problem* problem_of(size_t entry) const;
  bool follows(size_t entry) const { return group_of(entry) != nullptr && problem_of(entry) == nullptr; }
  // Whether no pass may run on the entry.
  bool holds_back(size_t entry) const;
  // A list with a false record of the entry, or a symlink that misses it, which would fit the entry's new bytes.
  std::optional<size_t> find_made_true(size_t entry, const std::function<std::string(Hash)>& new_digest) const;
  // Whether another file of the group has the same digest.
  bool has_twin(size_t entry) const;
  std::string_view role_of(size_t entry) const;
  std::string_view pass_of(size_t list) const;

  void record(size_t entry, const Blob& input, const Blob& output) const;
  bool is_recorded(size_t entry) const;
  Blob relink(size_t list, const Blob& content) const;
  // The list with blanks in place of all that it records about other files.
  Blob without_values(size_t list, const Blob& content) const;

  // `text` is the entry's name or link target. The first has the new digests and ids, and needs the whole group done.
  // The second has labels in their place, which are the same for the corresponding files of two builds.
  std::string renamed(size_t entry, std::string_view text) const;
  std::string labelled(size_t entry, std::string_view text) const;

 private:
  struct File;
  struct Mention;
  struct State;
  class Scanner;
  class Examiner;
  class Follower;

  void scan();
  void form_groups();
  void find_levels(State& state);
  void find_renamable();
  const File* find(size_t entry) const;
  const State* state_for_names(size_t entry) const;
  const State& examined(size_t group) const;
  std::string with_new_tokens(const State& state, std::string_view text, unsigned below_level) const;

  const Tree& tree_;
  const Policy& policy_;
  Purpose purpose_;
  FindProtection find_protection_;
  std::map<size_t, std::unique_ptr<File>> files_;
  std::vector<std::unique_ptr<State>> groups_;
  std::map<size_t, size_t> renamable_;  // the group of each
  // The symlinks that lead to no listed file, by the digests in their targets.
  std::map<std::string, size_t> stray_links_;
  std::set<size_t> disregarded_;
};

// Whether some format takes the tree for an image or a package with lists of its own.
bool is_artifact_with_lists(const Tree& tree);

}  // namespace canon
