// Times, owners and modes, which a zip keeps in its headers and in several kinds of extra field.
#include <sys/stat.h>

#include "normalizers/archive/zip/zip_passes.h"
#include "normalizers/shared/owners.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon::zip {
namespace {

constexpr u8 fat_system = 0;
constexpr u16 ntfs_times_id = 0x000A;
constexpr u16 pkware_unix_id = 0x000D;  // two times, two ids, and a link's target or a device's numbers
constexpr size_t pkware_owner_offset = 8;
constexpr size_t pkware_fixed_size = 12;
constexpr u16 old_unix_id = 0x5855;  // two times, and locally two ids
constexpr u16 short_owner_id = 0x7855;
constexpr u16 owner_id = 0x7875;

std::optional<i64> exact_time(const Entry& entry) {
  for (const Header* header : {&entry.local, &entry.central}) {
    const Extra* times = header->find(unix_times_id);
    if (times != nullptr && times->data.size() >= 5 && (load<u8>(times->data, 0) & 1U) != 0) {
      return load<u32>(times->data, 1);
    }
    const Extra* old = header->find(old_unix_id);
    if (old != nullptr && old->data.size() >= 8) return load<u32>(old->data, 4);
  }
  return std::nullopt;
}

void drop_time_extras(Header& header) {
  constexpr size_t times_size = 8;
  for (Extra& extra : header.extras) {
    if (extra.id == old_unix_id && extra.data.size() > times_size) {
      extra = {short_owner_id, extra.data.substr(times_size)};
    }
  }
  std::erase_if(header.extras, is_time_extra);
}

void for_each_pkware_field(Archive& archive, const auto& visit) {
  for (Entry& entry : archive.entries) {
    for (Header* header : {&entry.local, &entry.central}) {
      for (Extra& extra : header->extras) {
        if (is_pkware_extra(extra)) visit(extra, entry);
      }
    }
  }
}

// Records each entry's DOS times, and its extra fields of one kind, around `edit`.
void track_extras(Zip& zip, Edits& edits, const Edits::Field& field, bool (*counts)(const Extra&),
                  const Edits::Edit& edit) {
  const auto value_of = [&](size_t i) {
    Edits::Value value;
    for (const Header* header : {&zip.archive.entries[i].local, &zip.archive.entries[i].central}) {
      if (counts == is_time_extra) value.add(header->dos_time);
      for (const Extra& extra : header->extras) {
        if (counts(extra)) value.add(extra.data);
      }
    }
    return value;
  };
  Entries(zip).track(edits, field, value_of, edit);
}

// FAT, NTFS in PKWARE's and in Info-ZIP's numbering, and VFAT.
bool is_windows_system(u8 system) { return system == fat_system || system == 10 || system == 11 || system == 14; }

// What unzip makes of an entry from Windows. It takes a stated mode that fits the attributes, and else the usual one.
u64 mode_from_dos_attributes(const Entry& entry) {
  constexpr u32 read_only = 1;
  const u64 usual =
      (entry.name.ends_with('/') ? 0755 : 0644) & ((entry.external_attributes & read_only) != 0 ? 0555 : 0777);
  const u64 stated = entry.system == fat_system ? entry.external_attributes >> 16U & 0777U : 0;
  return (stated & 0700U) == (usual & 0700U) ? stated : usual;
}

void give_unix_mode(Entry& entry) {
  constexpr u32 implied_attributes = 0x31;  // read-only, directory, and "changed since the last backup"
  constexpr u32 directory_attribute = 0x10;
  const u64 type = entry.external_attributes >> 16U & S_IFMT;
  if (!entry.name.ends_with('/') && (entry.external_attributes & directory_attribute) != 0) return;
  // In a name from Windows, unzip turns backslashes around and converts from a code page.
  const bool name_is_portable = !contains(entry.name, "\\") && is_ascii(entry.name) && is_ascii(entry.comment);
  if (is_windows_system(entry.system) && name_is_portable && (type == 0 || type == (entry.mode() & S_IFMT))) {
    const u64 mode = (entry.mode() & S_IFMT) | mode_from_dos_attributes(entry);
    entry.external_attributes = static_cast<u32>(mode << 16U) | (entry.external_attributes & 0xFFFFU);
    entry.system = unix_system;
  }
  if (entry.has_unix_mode()) entry.external_attributes &= ~implied_attributes;
}

}  // namespace

bool is_pkware_extra(const Extra& extra) {
  return extra.id == pkware_unix_id && extra.data.size() >= pkware_fixed_size;
}

bool is_time_extra(const Extra& extra) {
  return extra.id == ntfs_times_id || extra.id == unix_times_id || extra.id == old_unix_id;
}

bool is_owner_extra(const Extra& extra) { return extra.id == short_owner_id || extra.id == owner_id; }

bool has_exact_time(const Entry& entry) { return exact_time(entry).has_value(); }

i64 time_of(const Entry& entry) { return exact_time(entry).value_or(from_dos_time(entry.central.dos_time)); }

std::vector<u32> fixed_dos_times(const Zip& zip, const Clock& clock) {
  const Archive& archive = zip.archive;
  const u32 at_epoch = to_dos_time(clock.epoch);
  std::vector<u32> times;
  times.reserve(archive.entries.size());
  for (const Entry& entry : archive.entries) {
    times.push_back(clock.clamp ? to_dos_time(clock.fix(time_of(entry))) : at_epoch);
  }
  if (zip.adjust_times != nullptr) zip.adjust_times(archive, times);
  return times;
}

void fix_times(Zip& zip, const Context& context) {
  const std::vector<u32> times = fixed_dos_times(zip, context.clock);
  track_extras(zip, context.edits, "time", is_time_extra, [&] {
    for (size_t i = 0; i < times.size(); ++i) {
      for (Header* header : {&zip.archive.entries[i].local, &zip.archive.entries[i].central}) {
        header->dos_time = times[i];
        drop_time_extras(*header);
      }
    }
  });
}

void fix_pkware_times(Zip& zip, Edits& edits) {
  track_extras(zip, edits, "time in PKWARE's extra field", is_pkware_extra, [&] {
    for_each_pkware_field(zip.archive, [](Extra& extra, const Entry& entry) {
      for (const u64 offset : {0U, 4U})
        store<u32>(extra.data, offset, static_cast<u64>(from_dos_time(entry.central.dos_time)));
    });
  });
}

void drop_pkware_owners(Zip& zip, Edits& edits) {
  OwnerRule<std::string> owners;
  for (const Entry& entry : zip.archive.entries) owners.observe(std::nullopt, entry.mode());
  for_each_pkware_field(zip.archive, [&](const Extra& extra, const Entry& entry) {
    owners.observe(extra.data.substr(pkware_owner_offset, 4), entry.mode());
  });
  if (!owners.is_noise()) return;
  track_extras(zip, edits, "owner in PKWARE's extra field", is_pkware_extra, [&] {
    for_each_pkware_field(zip.archive,
                          [](Extra& extra, const Entry&) { store<u32>(extra.data, pkware_owner_offset, 0); });
    // What is left of most such fields only repeats the DOS time.
    for (Entry& entry : zip.archive.entries) {
      std::string redundant;
      for (const i64 word : {from_dos_time(entry.central.dos_time), from_dos_time(entry.central.dos_time), i64{0}})
        append<u32>(redundant, static_cast<u64>(word));
      for (Header* header : {&entry.local, &entry.central})
        std::erase(header->extras, Extra{pkware_unix_id, redundant});
    }
  });
}

void give_unix_modes(Zip& zip, Edits& edits) {
  std::vector<Entry>& entries = zip.archive.entries;
  const auto attributes_of = [&](size_t i) { return Edits::Value(entries[i].system, entries[i].external_attributes); };
  Entries(zip).track(edits, "system and attributes", attributes_of,
                     [&] { std::ranges::for_each(entries, give_unix_mode); });
}

std::string Entries::path(size_t entry) const { return clean_path(entries_[entry].name); }

void Entries::set_mode(size_t entry, u64 mode) {
  Entry& own = entries_[entry];
  if (own.has_unix_mode()) own.external_attributes ^= static_cast<u32>((own.mode() ^ mode) << 16U);
}

std::optional<std::string> Entries::owner(size_t entry) const {
  const std::vector<Extra>& extras = entries_[entry].local.extras;
  const auto found = std::ranges::find_if(extras, is_owner_extra);
  return found == extras.end() ? std::nullopt : std::optional(std::to_string(found->id) + found->data);
}

// Without an owner, a file belongs to whoever unpacks it.
void Entries::give_to_root(size_t entry) {
  for (Header* header : {&entries_[entry].local, &entries_[entry].central})
    std::erase_if(header->extras, is_owner_extra);
}

i64 Entries::mtime(size_t entry) const { return time_of(entries_[entry]); }

std::string Entries::link_target(size_t entry) const {
  return S_ISLNK(mode(entry)) ? zip_.contents[entry].now.head(4 * kib) : "";
}

Blob* Entries::content(size_t entry) {
  return entries_[entry].size > 0 || !S_ISDIR(mode(entry)) ? &zip_.contents[entry].now : nullptr;
}

Part::Use Entries::use(size_t entry) const {
  return entries_[entry].can_unpack() && S_ISREG(mode(entry)) ? Part::Use::normalize : Part::Use::opaque;
}

}  // namespace canon::zip
