// A PDF says when it was made in its Info dictionary and again in XMP, and has ids that follow from that time.
#include "formats/document/pdf/pdf.h"

#include "formats/document/xml.h"
#include "normalizers/engine/registry.h"
#include "normalizers/shared/stamps.h"
#include "normalizers/shared/text_spans.h"
#include "support/text/path.h"
#include "support/text/regex.h"
#include "support/text/text.h"
#include "support/text/text_editor.h"

namespace canon::pdf {
namespace {

constexpr PassInfo date_pass{"pdf.date", "set the dates of creation and last change, also in XMP", Effect::preserves,
                             since_form_2};
constexpr PassInfo names_pass{"pdf.file-names",
                              "drop the directories from the file names that pdfTeX notes for figures",
                              Effect::preserves, since_form_2};
constexpr PassInfo id_pass{"pdf.id", "derive the trailer's and XMP's ids from the content", Effect::preserves,
                           since_form_2};
constexpr int usual_level = 9;
constexpr size_t id_digits = 32;

// XMP writes a property as an element or as an attribute. The items of a list get the list's name.
using Properties = std::multimap<std::string, std::string_view>;

void add_properties(const xml::Element& element, const std::string& outer_name, Properties& found) {
  const std::string& name = element.name.starts_with("rdf:") ? outer_name : element.name;
  for (const xml::Attribute& attribute : element.attributes) found.emplace(attribute.name, attribute.written);
  if (element.children.empty()) found.emplace(name, element.content);
  for (const xml::Element& child : element.children) add_properties(child, name, found);
}

// A packet that is no XML stays as it is.
TextSpans find_properties(std::string_view packet, std::initializer_list<std::string_view> names) {
  Properties all;
  const auto read = [&] {
    xml::for_each_child_of_root(packet, [&](const xml::Element& element) { add_properties(element, "", all); });
    return true;
  };
  TextSpans spans;
  if (!if_readable(read)) return spans;
  for (const auto& [name, value] : all) {
    if (is_one_of(name, names)) spans.push_back(value);
  }
  return spans;
}

// dc:date may be the author's. It is the build's when it names the day of another stamp.
TextSpans find_dates(std::string_view packet) {
  constexpr size_t day_size = 10;
  TextSpans dates = find_properties(packet, {"xmp:CreateDate", "xmp:ModifyDate", "xmp:MetadataDate", "xap:CreateDate",
                                             "xap:ModifyDate", "xap:MetadataDate"});
  std::set<std::string_view> days;
  for (const std::string_view date : dates) days.insert(date.substr(0, day_size));
  for (const std::string_view date : find_properties(packet, {"dc:date"})) {
    if (days.contains(date.substr(0, day_size))) dates.push_back(date);
  }
  return dates;
}

TextSpans find_ids(std::string_view packet) {
  static const Regex uuid(R"((?:uuid:|xmp\.[di]id:)?([0-9a-fA-F-]{32,36}))");
  TextSpans ids;
  for (const std::string_view value : find_properties(
           packet, {"xmpMM:DocumentID", "xmpMM:InstanceID", "xapMM:DocumentID", "xapMM:InstanceID", "rdf:about"})) {
    if (const auto match = uuid.match(value)) ids.push_back((*match)[1]);
  }
  return ids;
}

using Find = TextSpans (*)(std::string_view);

void edit_metadata(Document& document, Find find,
                   const std::function<std::optional<std::string>(std::string_view)>& value_for) {
  for (Value& packet : document.metadata) {
    TextEditor editor{Blob(packet.text)};
    bool is_set = false;
    for (const std::string_view span : find(editor.text())) {
      std::optional<std::string> value = value_for(span);
      is_set = is_set || value;
      if (value) editor.replace(span, std::move(*value));
    }
    if (is_set) packet.set(editor.finish().str());
  }
}

Edits::Value value_of(const Document& document, std::span<const Value> values, Find find) {
  Edits::Value all;
  for (const Value& value : values) all.add(value.text);
  for (const Value& packet : document.metadata) all.add(find != nullptr ? join(find(packet.text), "\n") : "");
  return all;
}

void edit(Document& document, const Context& context, const Edits::Field& field,
          const std::function<Edits::Value()>& value, const Edits::Edit& step) {
  document.level = context.policy.level_or(usual_level);
  context.edits.track(field, value, step);
  context.edits.reencode("spelling of the metadata");
}

std::optional<std::string> restamp_value(const std::string& text, const Clock& clock) {
  static const Regex comment{std::string(tex_comment)};
  const auto match = comment.match(text);
  if (!match) return restamp(text, pdf_time, clock);
  const std::optional<std::string> date = restamp((*match)[1], tex_time, clock);
  return date ? std::optional(replace_all(text, (*match)[1], *date)) : std::nullopt;
}

void fix_dates(Document& document, const Context& context) {
  edit(
      document, context, "dates", [&] { return value_of(document, document.dates, find_dates); },
      [&] {
        for (Value& date : document.dates) {
          if (std::optional<std::string> text = restamp_value(date.text, context.clock)) date.set(std::move(*text));
        }
        edit_metadata(document, find_dates,
                      [&](std::string_view date) { return restamp(date, iso_time, context.clock); });
      });
}

void shorten_file_names(Document& document, const Context& context) {
  edit(
      document, context, "file names", [&] { return value_of(document, document.file_names, nullptr); },
      [&] {
        for (Value& name : document.file_names) name.set(std::string(base_name(name.text)));
      });
}

void set_ids(Document& document, const std::string& digits) {
  if (document.id) document.id->set(digits);
  std::string uuid = fmt::format("{}-{}-8{}-8{}-{}", digits.substr(0, 8), digits.substr(8, 4), digits.substr(13, 3),
                                 digits.substr(17, 3), digits.substr(20));  // Version 8 is for one's own scheme.
  edit_metadata(document, find_ids, [&](std::string_view) { return uuid; });
}

// Readers tell documents apart by their ids, so a shipped one must not share them with every other.
void derive_ids(Document& document, const Context& context) {
  const auto ids = [&] {
    const std::string id = !document.id          ? ""
                           : document.id->is_set ? fmt::format("[<{0}> <{0}>]", document.id->text)
                                                 : document.id->text;
    return Edits::Value(id, value_of(document, {}, find_ids).hash());
  };
  edit(document, context, "ids", ids, [&] {
    set_ids(document, std::string(id_digits, '0'));
    if (context.policy.profile == Profile::ship) set_ids(document, sha256_hex(write(document)).substr(0, id_digits));
  });
}

}  // namespace
}  // namespace canon::pdf

canon::Handler canon::pdf_handler() {
  using namespace pdf;
  return make_handler<pdf::Document>({
      .name = "pdf",
      .sniff = [](const Head& head) { return head.bytes.starts_with("%PDF-"); },
      .read = read_plain<pdf::read>,
      .write = pdf::write,
      .passes = {{date_pass, always<fix_dates>},
                 {names_pass, always<shorten_file_names>},
                 {id_pass, always<derive_ids>}},
      .confirm = [](const pdf::Document& document, const Blob&, const Blob& output) { pdf::confirm(document, output); },
      .forms = since_form_2,
  });
}
