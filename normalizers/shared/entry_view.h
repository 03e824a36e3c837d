// The entries of a tar, cpio, zip or rpm, as the rules about owners, modes and hard links see them.
#pragma once

#include "normalizers/engine/format.h"

namespace canon {

class EntryView {
 public:
  EntryView() = default;
  EntryView(const EntryView&) = delete;
  EntryView& operator=(const EntryView&) = delete;
  virtual ~EntryView() = default;

  virtual size_t size() const = 0;
  // As clean_path gives it.
  virtual std::string path(size_t entry) const = 0;
  // With the type in the upper bits, as in st_mode.
  virtual u64 mode(size_t entry) const = 0;
  virtual void set_mode(size_t entry, u64 mode) = 0;
  // In any spelling. None for an entry that records no owner.
  virtual std::optional<std::string> owner(size_t entry) const = 0;
  virtual void give_to_root(size_t entry) = 0;
  virtual i64 mtime(size_t entry) const = 0;
  // Of a symlink. Empty for other entries.
  virtual std::string link_target(size_t entry) const = 0;
  // Null for an entry without data.
  virtual Blob* content(size_t entry) = 0;
  virtual Part::Use use(size_t /*entry*/) const { return Part::Use::normalize; }
  // For each entry, the one that holds its data. Empty for a format without hard links.
  virtual std::vector<size_t> data_owners() const = 0;

  // Records a value of each entry around `edit`.
  void track(Edits& edits, const Edits::Field& field, const std::function<Edits::Value(size_t)>& value_of,
             const Edits::Edit& edit) const;
};

// A part for each entry. A set of hard links is normalized once, under its smallest name.
std::vector<Part> list_parts(EntryView& entries, const Context& context, const PassInfo& time_pass);

// The passes file.umask and FORMAT.owner. shared/umask.h and shared/owners.h give their rules.
void remove_umask(EntryView& entries, Edits& edits);
void reset_owners(EntryView& entries, Edits& edits);
// Gives every entry to root, whether or not its owner is deliberate.
void give_all_to_root(EntryView& entries, Edits& edits);

}  // namespace canon
