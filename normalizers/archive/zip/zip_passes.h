// The passes of a zip, and what its flavors can tell them.
#pragma once

#include "formats/archive/zip/zip.h"
#include "normalizers/engine/registry.h"
#include "normalizers/shared/entries.h"
#include "normalizers/shared/entry_view.h"
#include "support/text/text.h"

namespace canon::zip {

inline constexpr PassInfo time_pass{"zip.mtime", "set entries' times to the epoch; drop the times in extra fields"};
inline constexpr PassInfo owner_pass{"zip.owner",
                                     "drop the owner when all entries share one and none is setuid or setgid"};
inline constexpr PassInfo system_pass{"zip.system", "give entries from Windows the modes that unzip gives them",
                                      Effect::discards, since_form_2};
inline constexpr PassInfo order_pass{"zip.order", "sort entries by name, behind those that have to come first"};
inline constexpr PassInfo encoding_pass{
    "zip.encoding", "write headers canonically; recompress the entries whose format canon normalizes"};

// An entry's unpacked data, and what the passes have to know about the entry.
struct Content {
  Blob now;
  Blob as_packed;              // what the entry's data unpacks to
  u32 crc = 0;                 // of as_packed
  bool is_normalized = false;  // Some pass runs on the data, so zip.encoding compresses it anew.

  // Flavors set these.
  int rank = 0;                 // zip.order puts a lower rank first, whatever the name.
  bool must_be_stored = false;  // The entry's reader takes it only uncompressed.
  bool keeps_method = false;    // The data is not final yet, so its compressed size must not choose the method.
  u16 alignment_if_stored = 0;
};

struct Zip {
  Archive archive;
  std::vector<Content> contents;  // for each entry
  int level = 6;                  // as in zip, jar and Python

  // Flavors set these. The first may correct the DOS times that zip.mtime is about to set.
  void (*adjust_times)(const Archive&, std::vector<u32>& dos_times) = nullptr;
  bool first_entry_had_extras = false;

  bool has_entry(const auto& name_matches) const {
    return std::ranges::any_of(archive.entries,
                               [&](const Entry& entry) { return name_matches(std::string_view(entry.name)); });
  }
  // Keeps the entries at these positions, in this order.
  void select(const std::vector<size_t>& positions) {
    permute(archive.entries, positions);
    permute(contents, positions);
  }
};

class Entries final : public EntryView {
 public:
  explicit Entries(Zip& zip) : zip_(zip), entries_(zip.archive.entries) {}
  size_t size() const override { return entries_.size(); }
  std::string path(size_t entry) const override;
  u64 mode(size_t entry) const override { return entries_[entry].mode(); }
  void set_mode(size_t entry, u64 mode) override;
  std::optional<std::string> owner(size_t entry) const override;
  void give_to_root(size_t entry) override;
  i64 mtime(size_t entry) const override;
  std::string link_target(size_t entry) const override;
  Blob* content(size_t entry) override;
  Part::Use use(size_t entry) const override;
  std::vector<size_t> data_owners() const override { return {}; }

 private:
  Zip& zip_;
  std::vector<Entry>& entries_;
};

// The time in an extra field, which is in UTC, else the DOS time.
i64 time_of(const Entry& entry);
bool has_exact_time(const Entry& entry);
std::vector<u32> fixed_dos_times(const Zip& zip, const Clock& clock);

void fix_times(Zip& zip, const Context& context);
void fix_pkware_times(Zip& zip, Edits& edits);
void drop_pkware_owners(Zip& zip, Edits& edits);
void give_unix_modes(Zip& zip, Edits& edits);
std::optional<Refusal> sort_entries(Zip& zip, const Context& context);

inline bool is_manifest(std::string_view name) { return equal_ignoring_case(name, "META-INF/MANIFEST.MF"); }

inline constexpr u16 unix_times_id = 0x5455;
// Marks a jar as one, and belongs to the first entry.
inline constexpr u16 jar_marker_id = 0xCAFE;
bool is_pkware_extra(const Extra& extra);
bool is_time_extra(const Extra& extra);
bool is_owner_extra(const Extra& extra);

// For a zip whose entries go into a hash that another file may record. `is_recorded` says that such a file lies nearby.
void keep_hashed_parts(Parts& parts, const Zip& zip, std::string_view prefix, std::string_view reason, bool is_recorded,
                       const Policy& policy);

Protections protections(const Zip& zip);
Description describe(const Zip& zip, const Policy& policy);

}  // namespace canon::zip
