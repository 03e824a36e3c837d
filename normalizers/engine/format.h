// What a format tells the engine. A handler never recurses: it lists its parts, and the engine normalizes them.
#pragma once

#include "normalizers/engine/derived_values.h"
#include "normalizers/engine/description.h"
#include "normalizers/engine/edits.h"
#include "normalizers/engine/part.h"
#include "normalizers/engine/pass.h"
#include "normalizers/engine/policy.h"
#include "support/bytes/spool.h"

namespace canon {

class Tree;
struct TreeFile;
struct Scope;

struct Head {
  std::string_view bytes;  // the first kilobyte
  std::string_view name;
  const Blob& file;
  std::string_view role;  // what a list has said that the file is
};

// What is known about a file before it is read.
struct Origin {
  const Policy& policy;
  std::string_view name;
  std::string_view role = {};
  const NewBuildIds* new_build_ids = nullptr;
};

// Values that other files may repeat about this one, besides its size and digest.
using Facts = std::map<std::string_view, std::string>;
// Packages of one build have the same value here. The second fact has the build-ids that a debug package lists, or
// "none".
inline constexpr std::string_view build_fact = "build";
inline constexpr std::string_view debug_package_fact = "debug package";

// What a pass may know about the file's surroundings.
struct Context {
  const Policy& policy;
  Edits& edits;
  Clock clock;
  std::string_view name;       // within the container
  const Tree* tree = nullptr;  // of which the file is an entry
  const Scope* scope = nullptr;
  bool is_entry = true;           // False for the content of a compressed stream.
  bool parts_are_signed = false;  // A Protection keeps the files inside this one as they are.
  const NewBuildIds* new_build_ids = nullptr;
  BuildIdChanges* changed_build_ids = nullptr;  // A pass notes here the id that paths and fields have to follow.

  // Whether the archive or directory that holds the file gives it a new mtime.
  bool gets_new_mtime() const;
  // Whether a file in the trees around this one may record a hash of the files inside a jar, or inside a Go module.
  bool has_module_hashes_nearby() const;
  bool has_go_sum_nearby() const;
  // Whether another file or a package's metadata depends on this build-id.
  bool needs_build_id(std::string_view id, u64 file_size) const;
  // Whether debug files lie around this file, and none of them has this id.
  bool fits_no_debug_file(std::string_view hex_id) const;
  // Whether a path is named by this id, and canon could not rename it.
  bool has_fixed_path_for(std::string_view hex_id) const;
  // What --map-path makes of the strings in dwz's shared file with this id. Null when they stay.
  const elf::SharedStrings* shared_strings(std::string_view hex_id) const;
  // For a bytecode cache in an image: the source that Python finds for it among all the layers.
  std::optional<TreeFile> source_in_image() const;
  // For a layer of an image.
  bool is_symlink_in_lower_layer(std::string_view path) const;
};

// A signature inside the file, or a record of its exact bytes. The format reports it, and the engine decides.
struct Protection {
  std::string reason;
  bool can_be_dropped = false;     // The pass "signature" removes it.
  bool binds_compare = false;      // Even the compare profile leaves the file alone.
  bool covers_parts_only = false;  // The order and times of the container's entries may still change.
};
using Protections = std::vector<Protection>;

template <class Doc>
struct Pass {
  PassInfo info;
  std::optional<Refusal> (*run)(Doc&, const Context&);
};

// The rules that a format such as a wheel adds to the one that it is built on. A file can have several flavors. They
// are chosen once, when the file has been read.
template <class Doc>
struct Flavor {
  std::string_view name;
  bool (*matches)(const Doc&, const Origin&);
  void (*prepare)(Doc&) = nullptr;          // notes in the Doc what the base format's passes have to respect
  std::vector<Pass<Doc>> passes = {};       // These run before the base format's.
  std::vector<Pass<Doc>> last_passes = {};  // These run after them.
  std::vector<PassInfo> skips = {};         // passes of the base format
  Protections (*protections)(const Doc&) = nullptr;
  void (*adjust_parts)(Doc&, const Context&, Parts&) = nullptr;
  void (*derive)(Doc&, DerivedValues&) = nullptr;  // It runs before the base format's.
  void (*describe)(const Doc&, Description&) = nullptr;
  bool is_format = false;  // --only and the JSON output know the file by the flavor's name.
  Forms forms = {};
};

// The members after `passes` may be left out.
template <class Doc>
struct Format {
  std::string_view name;
  bool (*sniff)(const Head&);
  Doc (*read)(const Blob&, SizeBudget&);
  Blob (*write)(const Doc&);      // null for a format that canon only looks into
  std::vector<Pass<Doc>> passes;  // in the order in which they run
  Description (*describe)(const Doc&, const Policy&) = nullptr;
  Protections (*protections)(const Doc&) = nullptr;
  std::optional<Refusal> (*decline)(const Doc&, const Policy&) = nullptr;  // other reasons to leave the file alone
  std::optional<i64> (*own_date)(const Doc&) = nullptr;
  Parts (*parts)(Doc&, const Context&) = nullptr;
  void (*derive)(Doc&, DerivedValues&) = nullptr;
  void (*confirm)(const Doc&, const Blob& input, const Blob& output) = nullptr;  // throws Bug
  Facts (*facts)(const Blob&) = nullptr;                                         // It reads only the headers.
  std::vector<Flavor<Doc>> flavors = {};
  Forms forms = {};  // in which canon recognizes this format
};

// For a pass that never declines. `edit` takes the Doc, and the Context or the Edits if it needs them.
template <auto edit, class Doc>
std::optional<Refusal> always(Doc& doc, const Context& context) {
  if constexpr (std::is_invocable_v<decltype(edit), Doc&>) {
    edit(doc);
  } else if constexpr (std::is_invocable_v<decltype(edit), Doc&, Edits&>) {
    edit(doc, context.edits);
  } else {
    edit(doc, context);
  }
  return std::nullopt;
}

// For a reader that unpacks nothing.
template <auto read>
auto read_plain(const Blob& bytes, SizeBudget& /*budget*/) {
  return read(bytes);
}

}  // namespace canon
