// PostScript starts with comments that say when it was made, and a DVI file with a comment of TeX's.
#include "normalizers/engine/registry.h"
#include "normalizers/shared/stamped_text.h"
#include "support/text/regex.h"
#include "support/text/text.h"

namespace canon {
namespace {

constexpr PassInfo postscript_pass{"postscript.date", "set the dates in the comments at the start", Effect::preserves,
                                   since_form_2};
constexpr PassInfo dvi_pass{"dvi.date", "set the date in the preamble", Effect::preserves, since_form_2};

// Further down, a line that looks like a comment may be data that the program reads, or may be counted in bytes.
TextSpans find_in_comments(std::string_view text, const Regex& pattern) {
  TextSpans spans;
  while (text.starts_with('%') && !text.starts_with("%%Begin")) {
    const std::string_view line = take_java_line(text);
    if (const auto match = text.empty() ? std::nullopt : pattern.match(trim(line))) spans.push_back((*match)[1]);
  }
  return spans;
}

void fix_postscript(Text& file, const Context& context) {
  static const Regex creation(R"(%%CreationDate: *\(?([^()]*)\)?)");
  static const Regex source(fmt::format("%DVIPSSource:{}", tex_comment));
  restamp_found(file.head, context, c_time, [](std::string_view text) { return find_in_comments(text, creation); });
  restamp_found(file.head, context, tex_time, [](std::string_view text) { return find_in_comments(text, source); });
}

// The opcode and the version are followed by three numbers, and by the comment behind its length.
TextSpans find_dvi_date(std::string_view file) {
  constexpr size_t length_offset = 14;
  static const Regex pattern{std::string(tex_comment)};
  const bool is_dvi = file.size() > length_offset && is_one_of(file.substr(0, 2), {"\xF7\x02", "\xF7\x07"});
  const auto match =
      is_dvi ? pattern.match(file.substr(length_offset + 1, load<u8>(file, length_offset))) : std::nullopt;
  return match ? TextSpans{(*match)[1]} : TextSpans();
}

// The new date has the same length, so no pointer to a page moves.
void fix_dvi(Text& file, const Context& context) { restamp_found(file.head, context, tex_time, find_dvi_date); }

}  // namespace

Handler postscript_handler() {
  return make_handler<Text>({
      .name = "postscript",
      .sniff = [](const Head& head) { return head.bytes.starts_with("%!PS-Adobe-"); },
      .read = read_plain<read_text>,
      .write = write_text,
      .passes = {{postscript_pass, always<fix_postscript>}},
      .forms = since_form_2,
  });
}

Handler dvi_handler() {
  return make_handler<Text>({
      .name = "dvi",
      .sniff = [](const Head& head) { return head.bytes.starts_with('\xF7') && !find_dvi_date(head.bytes).empty(); },
      .read = read_plain<read_text>,
      .write = write_text,
      .passes = {{dvi_pass, always<fix_dvi>}},
      .forms = since_form_2,
  });
}

}  // namespace canon
