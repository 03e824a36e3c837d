// The passes of a tar archive, shared with the formats that hold one.
#pragma once

#include "formats/archive/tar/tar.h"
#include "normalizers/shared/entry_view.h"

namespace canon::tar {

inline constexpr PassInfo time_pass{"tar.mtime", "set entries' times to the epoch; drop access and change times"};
inline constexpr PassInfo owner_pass{"tar.owner",
                                     "give entries to root when they all share one owner and none is setuid or setgid"};
inline constexpr PassInfo encoding_pass{"tar.encoding", "write headers and padding canonically; drop inode numbers"};
inline constexpr PassInfo dialect_pass{"tar.dialect", "write GNU and v7 headers as POSIX ones", Effect::discards};
inline constexpr PassInfo order_pass{"tar.order", "sort entries by name"};

class Entries final : public EntryView {
 public:
  explicit Entries(Archive& archive) : archive_(archive), entries_(archive.entries) {}
  size_t size() const override { return entries_.size(); }
  std::string path(size_t entry) const override;
  u64 mode(size_t entry) const override;
  void set_mode(size_t entry, u64 mode) override;
  std::optional<std::string> owner(size_t entry) const override;
  void give_to_root(size_t entry) override;
  i64 mtime(size_t entry) const override { return entries_[entry].time; }
  std::string link_target(size_t entry) const override;
  Blob* content(size_t entry) override;
  Part::Use use(size_t entry) const override;
  std::vector<size_t> data_owners() const override;

 private:
  const Archive& archive_;
  std::vector<Entry>& entries_;
};

// With the type in the upper bits, as in st_mode.
u64 full_mode(const Entry& entry);
// For each entry, the one that holds its data.
std::vector<size_t> find_data_owners(const Archive& archive);
// The last entry with exactly this name. Null when there is none.
const Entry* find_entry(const Archive& archive, std::string_view name);
Entry* find_entry(Archive& archive, std::string_view name);
std::optional<Refusal> find_unsupported(const Archive& archive);

std::vector<Part> list_parts(Archive& archive, const Context& context, const PassInfo& pass_for_times);
void fix_times(Archive& archive, const Context& context);
void reset_owners(Archive& archive, Edits& edits);
void remove_umask(Archive& archive, Edits& edits);
void canonicalize_headers(Archive& archive, Edits& edits);
void set_dialect(Archive& archive, Edits& edits, Dialect dialect);
inline void use_posix_dialect(Archive& archive, Edits& edits) { set_dialect(archive, edits, Dialect::posix); }
// What an entry says apart from its name, mode, time and content.
std::string owner_and_extras(Entry entry);
// Also adds the directories that the new names need, and drops those that become empty. `renames` goes by position.
void rename_entries(Archive& archive, const Renames& renames);

// Entries of a lower rank go first, whatever their names.
using Rank = int (*)(const Entry&);
struct SortRules {
  Rank rank = nullptr;
  bool needs_directories_first = false;                    // The archive's reader creates no missing directories.
  std::string (*sort_path)(const std::string&) = nullptr;  // what an entry is sorted by, in place of its path
  std::optional<Refusal> hazard = {};                      // that the caller has found
};
std::optional<Refusal> sort_entries(Archive& archive, Edits& edits, const SortRules& rules = {});

// The passes that a report names beside a difference in time or order.
struct PassNames {
  std::string_view time;
  std::string_view owner;
  std::string_view order;
};
inline constexpr PassNames own_passes{time_pass.name, owner_pass.name, order_pass.name};
std::vector<Field> entry_fields(const Entry& entry, const PassNames& passes);

void confirm_listing(const Archive& archive, const Blob& written);

}  // namespace canon::tar
