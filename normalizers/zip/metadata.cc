// Times and owners, which a zip keeps in its headers and in several kinds of extra field.
#include <sys/stat.h>

#include <unordered_map>

#include "normalizers/zip/steps.h"
#include "support/path.h"

namespace canon::zip {
namespace {

constexpr u16 ntfs_times_id = 0x000A;
constexpr u16 unix_times_id = 0x5455;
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

// Clojure loads a class only when it is newer than its source. Whichever was the newer one has to stay so.
void keep_clojure_order(const Archive& archive, std::vector<u32>& dos_times) {
  constexpr std::string_view class_suffix = "__init.class";
  const std::vector<Entry>& entries = archive.entries;
  std::unordered_map<std::string_view, size_t> classes;
  for (size_t i = 0; i < entries.size(); ++i) {
    const std::string_view name = entries[i].name;
    if (name.ends_with(class_suffix)) classes.emplace(name.substr(0, name.size() - class_suffix.size()), i);
  }
  const std::vector<u32> before = dos_times;
  for (size_t source = 0; source < entries.size() && !classes.empty(); ++source) {
    const std::string_view name = entries[source].name;
    if (!name.ends_with(".clj") && !name.ends_with(".cljc")) continue;
    const auto found = classes.find(without_extension(name));
    if (found == classes.end() || before[found->second] != before[source]) continue;
    const size_t newer = time_of(entries[source]) > time_of(entries[found->second]) ? source : found->second;
    dos_times[newer] = to_dos_time(from_dos_time(before[newer]) + 2);
  }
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

}  // namespace

bool is_time_extra(const Extra& extra) {
  return extra.id == ntfs_times_id || extra.id == unix_times_id || extra.id == old_unix_id;
}

bool is_owner_extra(const Extra& extra) { return extra.id == short_owner_id || extra.id == owner_id; }

bool has_exact_time(const Entry& entry) { return exact_time(entry).has_value(); }

i64 time_of(const Entry& entry) { return exact_time(entry).value_or(from_dos_time(entry.central.dos_time)); }

std::vector<u32> fixed_dos_times(const Archive& archive, const Clock& clock) {
  const u32 at_epoch = to_dos_time(clock.epoch);
  std::vector<u32> times;
  times.reserve(archive.entries.size());
  for (const Entry& entry : archive.entries) {
    times.push_back(clock.clamp ? to_dos_time(clock.fix(time_of(entry))) : at_epoch);
  }
  keep_clojure_order(archive, times);
  return times;
}

void fix_times(Zip& zip, const Context& context) {
  const std::vector<u32> times = fixed_dos_times(zip.archive, context.clock);
  for (size_t i = 0; i < times.size(); ++i) {
    for (Header* header : {&zip.archive.entries[i].local, &zip.archive.entries[i].central}) {
      header->dos_time = times[i];
      drop_time_extras(*header);
    }
  }
}

// One owner throughout is whoever ran the build. Several are deliberate, and root must never gain a setuid file.
void drop_owners(Zip& zip) {
  const Extra* first = nullptr;
  for (const Entry& entry : zip.archive.entries) {
    if ((entry.mode() & (S_ISUID | S_ISGID)) != 0 && !S_ISDIR(entry.mode())) return;
    const auto owner = std::ranges::find_if(entry.local.extras, is_owner_extra);
    if (owner == entry.local.extras.end()) continue;
    if (first != nullptr && *first != *owner) return;
    first = &*owner;
  }
  for (Entry& entry : zip.archive.entries) {
    for (Header* header : {&entry.local, &entry.central}) std::erase_if(header->extras, is_owner_extra);
  }
}

}  // namespace canon::zip
