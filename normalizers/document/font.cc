#include "formats/document/font.h"

#include "normalizers/engine/registry.h"

namespace canon::font {
namespace {

constexpr PassInfo date_pass{"font.date", "set the dates of creation and last change, and update the checksums",
                             Effect::preserves, since_form_2};
constexpr i64 from_1904_to_1970 = 2082844800;
constexpr int usual_level = 11;

// FFTM's first date is that of FontForge itself, which names the toolchain.
std::array<u64, 2> date_offsets(const Table& table) {
  return table.tag == "head" ? std::array<u64, 2>{20, 28} : std::array<u64, 2>{12, 20};
}

void fix_dates(Font& font, const Context& context) {
  const auto dates = [&] {
    Edits::Value value;
    for (const Table& table : font.tables) value.add(table.bytes.substr(date_offsets(table)[0], 16));
    return value;
  };
  font.level = context.policy.level_or(usual_level);
  if (font.kind != Kind::sfnt) context.edits.reencode("compression");
  context.edits.track("dates", dates, [&] {
    for (Table& table : font.tables) {
      for (const u64 offset : date_offsets(table)) {
        const auto date = load<u64>(table.bytes, offset, big);
        if (date == 0 || !context.clock.replaces(static_cast<i64>(date - from_1904_to_1970))) continue;
        store<u64>(table.bytes, offset, static_cast<u64>(context.clock.epoch + from_1904_to_1970), big);
        font.is_reencoded = true;
      }
    }
  });
}

void confirm(const Font& font, const Blob& /*input*/, const Blob& output) {
  const auto again = if_readable([&] { return read(output, SizeBudget::unlimited()); });
  const auto dates = [](const Table& table) { return table.bytes.substr(date_offsets(table)[0]); };
  if (!again || !std::ranges::equal(font.tables, again->tables, {}, dates, dates))
    throw Bug("the font's tables are not where its directory says");
}

}  // namespace
}  // namespace canon::font

canon::Handler canon::font_handler() {
  using namespace font;
  return make_handler<Font>({
      .name = "font",
      .sniff = [](const Head& head) { return has_magic(head.bytes); },
      .read = font::read,
      .write = font::write,
      .passes = {{date_pass, always<fix_dates>}},
      .protections =
          [](const Font& file) { return file.is_signed ? Protections{{"the font is signed"}} : Protections(); },
      .confirm = confirm,
      .forms = since_form_2,
  });
}
