// The one recursion: sniff, read, check the derived values, canonicalize the parts, run the passes,
// update the derived values, write, and read the result again.
#pragma once

#include "normalizers/engine/handler.h"

namespace canon {

struct Notice {
  enum class Kind : u8 { declined, malformed, stale, bug };
  Kind kind;
  Location location;
  std::string reason;
  std::string hint;
  std::string_view pass;          // empty when the whole file stayed as it was
  bool is_about_payload = false;  // The compression around the file may still have changed.

  // The reason, what became of the file, and the hint.
  std::string message() const;
  std::string_view kind_name() const;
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

  // These need Policy::keep_nodes. A file without parts keeps no document, since reading it again is cheap.
  Edits edits;
  std::shared_ptr<const Document> document;  // after the passes
  std::vector<Node> parts;
  bool excluded = false;
  bool follows_members = false;  // a list whose digests now are those of the changed files

  bool changed() const { return input.identity() != output.identity(); }
  // Whether the file itself was left as it was, and why.
  const Notice* refusal() const;
};

// Where a file lies.
struct Place {
  Location location;
  std::string_view name;         // within its tree
  const Scope* scope = nullptr;  // null for a file that is looked at alone
};

// Throws Failure for I/O errors and limits. Bad input gives a notice, and stays as it is.
Node canonicalize(const Blob& input, const Place& place, const Policy& policy);

// The node of a container that canon cannot write, such as a 7z archive, with its parts normalized. Its handler is null
// for any other file. `depth` counts the containers around it.
Node look_into(const Blob& input, const Place& place, const Policy& policy, unsigned depth);

// The node for a file that --exclude matches.
Node leave_out(const Blob& input, const Place& place, const Policy& policy);

}  // namespace canon
