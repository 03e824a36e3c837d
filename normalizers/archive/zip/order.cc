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

}  // namespace

std::optional<Refusal> sort_entries(Zip& zip, const Context& context) {
  std::vector<Entry>& entries = zip.archive.entries;
  std::vector<SortKey> sort_keys;
  sort_keys.reserve(entries.size());
  for (size_t i = 0; i < entries.size(); ++i)
    sort_keys.push_back({clean_path(entries[i].name), entries[i].mode(), zip.contents[i].rank});
  const Ordering ordering = order_entries(sort_keys);
  if (ordering.moves() && ordering.hazard) return ordering.hazard;
  ordering.record(sort_keys, context.edits);
  if (!ordering.moves()) return std::nullopt;
  zip.select(ordering.order);
  move_jar_marker(entries, static_cast<size_t>(std::ranges::find(ordering.order, 0) - ordering.order.begin()));
  return std::nullopt;
}

}  // namespace canon::zip
