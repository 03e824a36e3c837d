// Java's Properties.store puts the date in a comment above the first key. These files have no magic, only a name.
#include <fmt/core.h>

#include "normalizers/engine/registry.h"
#include "normalizers/shared/text_spans.h"
#include "support/text/path.h"
#include "support/text/regex.h"
#include "support/text/text.h"

namespace canon {
namespace {

constexpr PassInfo date_pass{"properties.date", "drop the date comment above the first key"};

bool is_comment(std::string_view line) { return trim(line).starts_with('#') || trim(line).starts_with('!'); }

bool sniff(const Head& head) {
  return (has_extension(head.name, ".properties") || has_extension(head.name, ".prefs")) &&
         is_comment(without_byte_order_mark(head.bytes));
}

TextSpans find_dates(const Text& file) {
  static const Regex date(fmt::format(R"(# ?{}\s*)", java_date_pattern));
  TextSpans dates;
  for (std::string_view rest = without_byte_order_mark(file.head); !rest.empty();) {
    const std::string_view line = take_java_line(rest);
    const bool is_cut = !file.rest.empty() && !line.ends_with('\n') && !line.ends_with('\r');
    if (is_cut) break;
    if (!trim(line).empty() && !is_comment(line)) break;
    // Java takes a byte order mark for the start of a key. So the line behind it is no comment, and may be continued.
    const bool follows_mark =
        file.head.starts_with(byte_order_mark) && line.data() == &file.head[byte_order_mark.size()];
    if (follows_mark && without_line_ending(line).ends_with('\\')) break;
    if (date.matches(line)) dates.push_back(follows_mark ? without_line_ending(line).substr(1) : line);
  }
  return dates;
}

void drop_dates(Text& file, Edits& edits) {
  erase_found(file.head, edits, "date", [&] { return find_dates(file); });
}

}  // namespace

Handler properties_handler() {
  return make_handler<Text>({
      .name = "properties",
      .sniff = sniff,
      .read = read_plain<read_text>,
      .write = write_text,
      .passes = {{date_pass, always<drop_dates>}},
  });
}

}  // namespace canon
