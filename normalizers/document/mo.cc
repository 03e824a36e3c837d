// gettext's catalogs: two tables of (length, offset), for the originals and their translations. The translation of the
// empty string is a header with two dates. They are rewritten at the same length, so that no offset moves.
#include "normalizers/engine/registry.h"
#include "normalizers/shared/text_spans.h"
#include "support/text/text.h"

namespace canon {
namespace {

constexpr PassInfo date_pass{"mo.date", "set the creation and revision dates to the epoch"};
constexpr u32 magic = 0x950412DE;

struct Catalog {
  Blob file;
  u64 header_offset = 0;
  std::string header;
};

bool sniff(const Head& head) {
  return head.bytes.size() >= 4 && (load<u32>(head.bytes, 0) == magic || load<u32>(head.bytes, 0, big) == magic);
}

Catalog read(const Blob& bytes) {
  constexpr u64 row_size = 8;
  const std::string fixed = bytes.read(0, 20, "the header");
  const std::endian order = load<u32>(fixed, 0) == magic ? little : big;
  if (load<u32>(fixed, 4, order) >> 16U > 1) throw Unsupported("the gettext catalog is of an unknown revision");
  const u64 table_size = row_size * load<u32>(fixed, 8, order);
  const std::string originals =
      read_whole(bytes.slice(load<u32>(fixed, 12, order), table_size, "the table of originals"));
  const std::string translations =
      read_whole(bytes.slice(load<u32>(fixed, 16, order), table_size, "the table of translations"));
  for (u64 row = 0; row < table_size; row += row_size) {
    for (const std::string* table : {&originals, &translations}) {
      require_range(load<u32>(*table, row + 4, order), u64{1} + load<u32>(*table, row, order), bytes.size(),
                    "a message");
    }
  }
  for (u64 row = 0; row < table_size; row += row_size) {
    if (load<u32>(originals, row, order) != 0) continue;
    const u64 offset = load<u32>(translations, row + 4, order);
    return {bytes, offset, read_whole(bytes.slice(offset, load<u32>(translations, row, order)))};
  }
  return {bytes, 0, {}};
}

TextSpans find_dates(const Catalog& catalog) {
  TextSpans dates;
  for (std::string_view line : split(catalog.header, '\n')) {
    if (is_one_of(lower(take_until(line, ':')), {"pot-creation-date", "po-revision-date"})) dates.push_back(trim(line));
  }
  return dates;
}

void fix_dates(Catalog& catalog, const Context& context) {
  track_spans(
      context.edits, "dates", [&] { return find_dates(catalog); },
      [&] {
        for (const std::string_view date : find_dates(catalog)) fix_iso_date(catalog.header, date, context.clock);
      });
}

}  // namespace

Handler mo_handler() {
  return make_handler<Catalog>({
      .name = "mo",
      .sniff = sniff,
      .read = read_plain<read>,
      .write = [](const Catalog& catalog) { return catalog.file.patched(catalog.header_offset, catalog.header); },
      .passes = {{date_pass, always<fix_dates>}},
  });
}

}  // namespace canon
