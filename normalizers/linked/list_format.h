// A list is a file that records digests, sizes or times of other files: SHA256SUMS, apt's Packages, an image's
// manifest.
//
// A list's format has one function, which walks over all that the list records and tells a ListVisitor. It runs twice.
// The first time, the visitor takes notes and gives each value back as it is. The second time, the listed files have
// been normalized, and the visitor gives back their new values. So a format never looks at another file itself.
#pragma once

#include "normalizers/engine/pass.h"
#include "normalizers/engine/policy.h"
#include "normalizers/engine/tree.h"
#include "support/digest.h"
#include "support/text/text_editor.h"

namespace canon {

class ListVisitor;

struct ListFormat {
  enum class Kind : u8 {
    external,  // It lies beside the files. Ship rewrites it only with --update-checksums.
    record,    // It belongs to the files, and may be outdated without harm.
    artifact,  // It is part of an image or a package, which one false value makes unusable.
  };
  std::string_view name;
  Kind kind;
  // Whether this entry is such a list. Null for a format that only another list leads to.
  bool (*claims)(const Tree& tree, size_t entry, std::string_view base_name);
  // Gives the list with the visitor's values. The list is uncompressed. Throws Malformed or Unsupported.
  Blob (*walk)(const Blob& list, ListVisitor& visitor);
  bool is_for_ship_only = false;  // It records nothing but digests, which compare follows in any layout.
  std::string_view role = {};     // as in Listing, for a list that `claims` finds
};

// What a list says about a file, besides the values that it records.
struct Listing {
  bool is_required = false;            // The list is of no use without the file.
  bool may_be_false = false;           // Nothing checks the values, so a false one is no fault.
  bool of_payload = false;             // The values are those of the file's uncompressed content.
  bool payload_may_be_listed = false;  // Another list may record that content's digest without a path.
  bool of_link_itself = false;         // The values are those of the entry, even if that is a symlink.
  bool stays = false;                  // The file has to keep its bytes.
  const ListFormat* format = nullptr;  // The file is a list itself.
  std::string partner = {};            // A path that this list passes on to that one.
  bool lacks_files = false;            // Some of the files that the listed list records are known to be elsewhere.
  std::string_view role = {};          // It lets formats and flavors recognize a file that has no magic number.
  std::string label = {};              // It stands for the file's name when that name holds a digest.
};

// The facts that every file has. A format may define others, in Format::facts.
inline constexpr std::string_view size_fact = "size";
inline constexpr std::string_view mtime_fact = "mtime";

class ListVisitor {
 public:
  using File = size_t;

  ListVisitor(const Tree& tree, size_t entry, const Policy& policy) : tree_(tree), entry_(entry), policy_(policy) {}
  ListVisitor(const ListVisitor&) = delete;
  ListVisitor& operator=(const ListVisitor&) = delete;
  virtual ~ListVisitor() = default;

  const Tree& tree() const { return tree_; }
  const Policy& policy() const { return policy_; }
  // These paths start at the top of the tree.
  std::string_view path() const { return tree_.name(entry_); }
  std::string_view directory() const;
  // What the list that led here has said about this one.
  virtual const Listing& listing() const = 0;

  // These start a record: about the file at this path, or about the files that have the digest that follows.
  File file(std::string_view path, Listing listing = {}) {
    return start_record(path.empty() ? "." : path, std::move(listing));
  }
  File file_by_digest(Listing listing = {}) { return start_record("", std::move(listing)); }
  // These two give the value that the list should record in place of this one. A digest is raw bytes.
  virtual std::string digest(File file, Hash hash, std::string_view recorded) = 0;
  virtual std::string fact(File file, std::string_view name, std::string_view recorded) = 0;
  // The text with the new digests and ids of the files below this list, for paths and further mentions.
  virtual std::string renamed(std::string_view text) = 0;

  // The list is known by a random id, which other lists and paths repeat. This gives the new id, which follows
  // from `seed` and from the content of `file`.
  virtual std::string define_id(std::string_view id, File file, const std::function<std::string()>& seed) = 0;
  // These files are unpacked over one another, the last on top.
  virtual void stack(const std::vector<File>& /*layers*/) {}
  // No reader gets to this entry, so the digests in it protect nothing.
  virtual void disregard(size_t /*entry*/) {}
  // The list cannot be rewritten, as when it is signed. The reason is a sentence that names the list.
  virtual void refuse(const std::string& /*reason*/) {}

 private:
  virtual File start_record(std::string_view path, Listing listing) = 0;

  const Tree& tree_;
  size_t entry_;
  const Policy& policy_;
};

// For a list that is text. Each piece points into text(), and is replaced with the visitor's value.
class ListText : public TextEditor {
 public:
  ListText(const Blob& list, ListVisitor& visitor) : TextEditor(list), visitor_(visitor) {}

  void hex_digest(ListVisitor::File file, Hash hash, std::string_view piece);
  // An empty piece is a value that the list does not record.
  void fact(ListVisitor::File file, std::string_view name, std::string_view piece);

 private:
  ListVisitor& visitor_;
};

// The runs of hex digits that are long enough to be a digest.
std::vector<std::string_view> hex_tokens_in(std::string_view text);

// As ListVisitor::digest, in hex. Throws Malformed for text that is no such digest.
std::string follow_hex(ListVisitor& visitor, ListVisitor::File file, Hash hash, std::string_view recorded);

}  // namespace canon
