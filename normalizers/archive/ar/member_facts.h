// What kind of file a member of a static library is, and which symbols it defines and needs.
#pragma once

#include <optional>
#include <set>

#include "support/bytes/blob.h"

namespace canon {

struct Definition {
  std::string_view name;
  std::optional<size_t> comdat_group;  // an index into MemberFacts::comdat_groups
};

struct Reference {
  std::string_view name;
  bool is_weak;
};

// What decides whether a program can see the order in which the members were linked.
struct SectionFacts {
  bool has_initializer = false;
  bool only_sets_up_iostreams = false;
  std::set<std::string, std::less<>> tables;
  std::string error;  // Damage that only these checks meet stops the sorting, and not the other passes.
};

struct MemberFacts {
  Blob bytes;                      // as read, since --exclude may empty the member later
  std::string_view opaque_format;  // such as "an LTO object", when a linker may load what canon cannot inspect
  bool symbols_known = false;      // Otherwise only the archive's index tells them.
  std::vector<Definition> definitions;
  std::vector<Reference> references;            // the undefined symbols
  std::vector<std::string_view> comdat_groups;  // their signatures
  SectionFacts sections;
  Blob names;  // what the views point into, unless `bytes` is in memory
};

using LibraryFacts = std::vector<std::shared_ptr<const MemberFacts>>;  // by Member::id

// Throws Malformed for a corrupt ELF object. All members that are plain data share one empty result.
std::shared_ptr<const MemberFacts> inspect_member(const Blob& bytes);

}  // namespace canon
