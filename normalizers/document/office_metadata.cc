// Office Open XML, OpenDocument and EPUB files are zips with a small XML file that says when and how often they were
// saved. Its values are replaced where they stand.
#include "formats/document/xml.h"
#include "normalizers/engine/registry.h"
#include "normalizers/shared/stamped_text.h"
#include "support/text/path.h"
#include "support/text/regex.h"
#include "support/text/text.h"

namespace canon {
namespace {

constexpr PassInfo date_pass{"office.date", "set the dates of creation, last change and last printing",
                             Effect::preserves, since_form_2};
constexpr PassInfo counters_pass{"office.counters", "reset the number of revisions and the time spent editing",
                                 Effect::preserves, since_form_2};

bool sniff(const Head& head) {
  const std::string_view name = base_name(head.name);
  if (name == "core.xml") return contains(head.bytes, "/package/2006/metadata/core-properties");
  if (name == "app.xml") return contains(head.bytes, "/officeDocument/2006/extended-properties");
  if (name == "meta.xml") return contains(head.bytes, "<office:document-meta");
  return has_extension(name, ".opf") && contains(head.bytes, "http://www.idpf.org/2007/opf");
}

// The values lie below the root, or below its child for the metadata.
TextSpans find_values(std::string_view text, bool (*matches)(const xml::Element&, std::string_view parent)) {
  TextSpans spans;
  xml::for_each_child_of_root(text, [&](const xml::Element& element) {
    if (matches(element, "")) spans.push_back(element.content);
    for (const xml::Element& child : element.children) {
      if (matches(child, element.name)) spans.push_back(child.content);
    }
  });
  return spans;
}

bool is_date(const xml::Element& element, std::string_view parent) {
  if (parent.empty()) return is_one_of(element.name, {"dcterms:created", "dcterms:modified", "cp:lastPrinted"});
  if (parent == "office:meta") return is_one_of(element.name, {"meta:creation-date", "dc:date", "meta:print-date"});
  return is_one_of(parent, {"metadata", "opf:metadata"}) && element.attribute("refines").name.empty() &&
         (element.attribute("property").value == "dcterms:modified" ||
          (element.name == "dc:date" && element.attribute("opf:event").value == "modification"));
}

bool is_counter(const xml::Element& element, std::string_view parent) {
  return parent.empty()
             ? is_one_of(element.name, {"cp:revision", "TotalTime"})
             : parent == "office:meta" && is_one_of(element.name, {"meta:editing-cycles", "meta:editing-duration"});
}

std::string read(const Blob& bytes) {
  std::string text = read_whole(bytes);
  find_values(text, is_date);  // This checks the XML.
  return text;
}

// In an EPUB, dc:date is the date of publication. It is the build's when it repeats another stamp.
TextSpans find_dates(std::string_view text) {
  TextSpans dates = find_values(text, is_date);
  const std::set<std::string_view> stamps(dates.begin(), dates.end());
  const auto is_publication = [](const xml::Element& element, std::string_view parent) {
    return element.name == "dc:date" && !is_date(element, parent);
  };
  for (const std::string_view date : find_values(text, is_publication)) {
    if (stamps.contains(date)) dates.push_back(date);
  }
  return dates;
}

void fix_dates(std::string& text, const Context& context) { restamp_found(text, context, iso_time, find_dates); }

void reset_counters(std::string& text, Edits& edits) {
  static const Regex duration(R"(P[0-9.YMDTHS]+)");
  replace_found(
      text, edits, "edit counters", [](std::string_view all) { return find_values(all, is_counter); },
      [](std::string_view value) -> std::optional<std::string> {
        if (duration.matches(value)) return "PT0S";
        return parse_number(value) ? std::optional("1") : std::nullopt;
      });
}

}  // namespace

Handler office_metadata_handler() {
  return make_handler<std::string>({
      .name = "office-metadata",
      .sniff = sniff,
      .read = read_plain<read>,
      .write = [](const std::string& text) { return Blob(text); },
      .passes = {{date_pass, always<fix_dates>}, {counters_pass, always<reset_counters>}},
      .forms = since_form_2,
  });
}

}  // namespace canon
