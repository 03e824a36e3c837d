// What the entries of tar, cpio, zip and rpm have in common.
#pragma once

#include "normalizers/engine/format.h"
#include "support/permute.h"

namespace canon {

struct SortKey {
  std::string path;  // clean
  u64 mode;          // only the type matters
  int rank = 0;      // A lower rank goes first, whatever the name.
};

struct Ordering {
  std::vector<size_t> order;      // the old positions, in the new order
  std::optional<Refusal> hazard;  // why that order might unpack differently
  bool repeats_names = false;
  bool moves() const { return !std::ranges::is_sorted(order); }
  // For a pass that goes on to apply this order.
  void record(const std::vector<SortKey>& entries, Edits& edits) const {
    edits.reorder("member order", order, [&](size_t i) { return entries[i].path; });
  }
};

// By rank, then depth first by name. Entries of one name keep their order, since the last one wins.
Ordering order_entries(const std::vector<SortKey>& entries);

// A directory that comes after something in it. dpkg and the kernel create no missing directories, so they cannot
// unpack such an archive, and sorting would hide that.
std::optional<Refusal> find_late_directory(const std::vector<SortKey>& entries);

// "file", "directory" and so on.
Field type_field(u64 mode, std::string_view path);

// Links below .build-id/ are named by the id of the file that they point to.
bool is_build_id_directory(std::string_view path, u64 mode);
bool is_build_id_link(std::string_view path, u64 mode);
std::string without_build_id(std::string_view path);

struct BuildIdLink {
  size_t entry;
  std::string path;
  std::string target;
};
// Names and orders the links by their targets instead.
void rename_build_id_links(std::vector<BuildIdLink>& links);

}  // namespace canon
