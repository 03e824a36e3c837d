#include <fmt/core.h>
#include <sys/stat.h>

#include "normalizers/archive/zip/zip_passes.h"
#include "support/text/path.h"

namespace canon::zip {
namespace {

void move_jar_marker(std::vector<Entry>& entries, size_t from) {
  for (const auto header : {&Entry::local, &Entry::central}) {
    std::vector<Extra>& old = (entries[from].*header).extras;
    std::vector<Extra>& now = (entries[0].*header).extras;
    if (std::erase(old, Extra{jar_marker_id, {}}) > 0) now.insert(now.begin(), {jar_marker_id, {}});
  }
}

// What readers may make of an entry's name. unzip prefers the name in an extra field, turns backslashes around, and
// drops control characters and a VMS version such as ";1". The JVM finds the manifest in any case.
std::string name_for_readers(const Entry& entry) {
  constexpr size_t unicode_name_offset = 5;
  const Extra* unicode = entry.central.find(unicode_path_id);
  std::string name = unicode != nullptr && unicode->data.size() > unicode_name_offset
                         ? unicode->data.substr(unicode_name_offset)
                         : entry.name;
  name.erase(std::min(name.find('\0'), name.size()));
  std::erase_if(name, [](char c) { return static_cast<u8>(c) < ' ' || c == '\x7F'; });
  std::ranges::replace(name, '\\', '/');
  if (const size_t last = name.find_last_not_of("0123456789"); last != std::string::npos && name[last] == ';')
    name.erase(last);
  return is_manifest(name) ? "META-INF/MANIFEST.MF" : name;
}

// Of two names that mean one file, the last one wins.
std::optional<Refusal> find_hazard_for_readers(const std::vector<Entry>& entries, const std::vector<SortKey>& keys) {
  if (std::ranges::all_of(entries, [](const Entry& entry) { return name_for_readers(entry) == entry.name; }))
    return std::nullopt;
  std::vector<SortKey> seen;
  seen.reserve(entries.size());
  for (const Entry& entry : entries) {
    const std::string name = name_for_readers(entry);
    seen.push_back({clean_path(name), name.ends_with('/') ? S_IFDIR : entry.mode()});
  }
  const Ordering ordering = order_entries(seen);
  const auto clash = std::ranges::adjacent_find(
      ordering.order, [&](size_t i, size_t j) { return seen[i].path == seen[j].path && keys[i].path != keys[j].path; });
  if (clash == ordering.order.end()) return ordering.hazard;
  return Refusal{fmt::format("{} and {} may mean one file, so order matters", keys[clash[0]].path, keys[clash[1]].path),
                 {}};
}

}  // namespace

std::optional<Refusal> sort_entries(Zip& zip, const Context& context) {
  std::vector<Entry>& entries = zip.archive.entries;
  std::vector<SortKey> sort_keys;
  sort_keys.reserve(entries.size());
  for (size_t i = 0; i < entries.size(); ++i)
    sort_keys.push_back({clean_path(entries[i].name), entries[i].mode(), zip.contents[i].rank});
  const Ordering ordering = order_entries(sort_keys);
  if (ordering.moves() && ordering.hazard) return ordering.hazard;
  if (auto hazard = ordering.moves() ? find_hazard_for_readers(entries, sort_keys) : std::nullopt) return hazard;
  ordering.record(sort_keys, context.edits);
  if (!ordering.moves()) return std::nullopt;
  zip.select(ordering.order);
  move_jar_marker(entries, static_cast<size_t>(std::ranges::find(ordering.order, 0) - ordering.order.begin()));
  return std::nullopt;
}

}  // namespace canon::zip
