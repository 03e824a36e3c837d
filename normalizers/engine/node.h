// The engine's result for one file.
#pragma once

#include "normalizers/engine/handler.h"

namespace canon {

struct Notice {
  enum class Kind : u8 { declined, malformed, stale, bug };
  enum class About : u8 {
    file,
    payload,     // The compression around the file may still have changed.
    group,       // All the files that are linked to this one stayed as they were.
    killed_run,  // This run may still change the file.
  };
  Kind kind;
  Location location;
  std::string reason;
  std::string hint = {};
  std::string_view pass = {};  // empty when the whole file stayed as it was
  About about = About::file;

  // The reason, what became of the file, and the hint.
  std::string message() const;
  std::string_view kind_name() const;
};

struct Node;

// The nodes of a container's parts. Most parts are plain files, of which only the name and the bytes are stored.
class PartNodes {
 public:
  void reserve(size_t count) { parts_.reserve(count); }
  void add(Node part);
  void add_plain(std::string_view name, Blob content);

  size_t size() const { return parts_.size(); }
  std::string_view name(size_t part) const;
  std::shared_ptr<const Node> at(size_t part) const;
  // Null for a plain file.
  const Node* find_unusual(size_t part) const { return parts_[part].node.get(); }

 private:
  struct Stored {
    size_t name_end;
    Blob content;
    std::shared_ptr<const Node> node;
  };
  std::vector<Stored> parts_;
  std::string names_;
};

struct Node {
  std::string name;  // within its container
  const Handler* handler = nullptr;
  std::string_view format;  // the handler's name, or that of a flavor
  Blob input;
  Blob output;
  bool has_enabled_passes = false;  // Some pass runs on this format, whether or not it changed this file.
  std::vector<Notice> notices;      // its own first, then those of its parts
  size_t own_notices = 0;
  std::set<std::string_view> applied;  // the passes that changed it or a part of it

  bool is_relinked = false;          // It is a list of a Plan, and has the new values of its files.
  BuildIdChanges changed_build_ids;  // of this ELF file, or of those that are parts of this container
  size_t files_with_new_ids = 0;

  // These need Policy::keep_nodes. A file without parts keeps no document, since reading it again is cheap.
  Edits edits;
  std::shared_ptr<const Described> document;  // after the passes
  PartNodes parts;
  std::string label;                       // its name with labels for digests and ids, if it has any
  std::set<std::string> labelled_members;  // the old and new names of such entries of this container
  std::optional<Blob> without_values;      // a list, without what it records about other files
  bool excluded = false;
  bool is_packed = false;        // as in Part
  bool follows_members = false;  // a list whose digests now are those of the changed files

  static Node unchanged(std::string_view name, const Blob& bytes);
  bool changed() const { return input.identity() != output.identity(); }
  // Whether `unchanged` would make the same node.
  bool is_plain() const;
  // Whether the file itself was left as it was, and why.
  const Notice* refusal() const;

  // Takes back every change, and all notices but this one.
  void restore(Notice why);
  // A reason that the node has already is not added again.
  void add_own_notice(Notice notice);
};

}  // namespace canon
