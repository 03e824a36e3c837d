// MANIFEST.MF: sections of "Name: value" attributes, with blank lines between them. A line that starts with a space
// continues the one before. The first section describes the jar; a signer adds one with a digest for each file.
#include "normalizers/engine/registry.h"
#include "normalizers/java/osgi.h"
#include "normalizers/shared/stamped_text.h"
#include "support/text/path.h"
#include "support/text/regex.h"
#include "support/text/text.h"

namespace canon {
namespace {

constexpr PassInfo build_pass{"jar.manifest", "drop the attributes that say who built a jar, where and when"};

constexpr PassInfo osgi_pass{"jar.osgi", "sort the packages in the OSGi headers whose order has no meaning",
                             Effect::preserves, since_form_2};

struct Attribute {
  std::string name;       // in lower case
  std::string_view text;  // with its continuations and line ending
};

// Removes the first section from `rest`, and returns it with the blank line after it.
std::string_view take_section(std::string_view& rest, const std::function<void(const Attribute&)>& visit) {
  const std::string_view section = rest;
  while (!rest.empty()) {
    const std::string_view start = rest;
    const std::string_view line = take_java_line(rest);
    if (line[0] == '\r' || line[0] == '\n') break;
    while (rest.starts_with(' ')) take_java_line(rest);
    visit({lower(line.substr(0, line.find(':'))), start.substr(0, start.size() - rest.size())});
  }
  return section.substr(0, section.size() - rest.size());
}

// The JVM refuses a jar whose manifest has any other kind of line. Dropping such a line would hide that.
bool is_well_formed(const Attribute& attribute) {
  constexpr size_t longest_line = 511;
  static const Regex start(R"(^[A-Za-z0-9_-]{1,70}: )");
  for (std::string_view rest = attribute.text; !rest.empty();) {
    if (without_line_ending(take_java_line(rest)).size() > longest_line) return false;
  }
  return start.occurs_in(attribute.text);
}

TextSpans find_main_attributes(std::string_view manifest, std::initializer_list<std::string_view> names) {
  std::string_view rest = without_byte_order_mark(manifest);
  TextSpans spans;
  take_section(rest, [&](const Attribute& attribute) {
    if (is_one_of(attribute.name, names) && is_well_formed(attribute)) spans.push_back(attribute.text);
  });
  return spans;
}

TextSpans find_build_attributes(std::string_view manifest) {
  return find_main_attributes(
      manifest, {"built-by", "built-on", "built-at", "built-date", "built-time", "built-host", "build-by", "build-user",
                 "build-host", "build-date", "build-date-utc", "build-time", "build-timestamp", "bnd-lastmodified",
                 "implementation-build-date"});
}

// A section that holds only a name and digests goes as a whole.
TextSpans find_digests(std::string_view manifest) {
  std::string_view rest = without_byte_order_mark(manifest);
  take_section(rest, [](const Attribute&) {});
  TextSpans spans;
  while (!rest.empty()) {
    const size_t before = spans.size();
    size_t attributes = 0;
    bool starts_with_name = false;
    const std::string_view section = take_section(rest, [&](const Attribute& attribute) {
      if (attributes++ == 0) starts_with_name = attribute.name == "name" && is_well_formed(attribute);
      const bool names_hash = attribute.name.starts_with("sha") || attribute.name.starts_with("md");
      if (names_hash && attribute.name.ends_with("-digest") && is_well_formed(attribute))
        spans.push_back(attribute.text);
    });
    const size_t digests = spans.size() - before;
    if (digests == 0 || digests + 1 != attributes || !starts_with_name) continue;
    spans.resize(before);
    spans.push_back(section);
  }
  return spans;
}

// Dropping the line between a lone CR and an LF would join the two.
std::optional<Refusal> decline(const std::string& manifest, const Policy& /*policy*/) {
  if (!contains(manifest, "\n") || !contains(replace_all(manifest, "\r\n", ""), "\r")) return std::nullopt;
  return Refusal{"the manifest mixes line endings", {}};
}

Protections protections(const std::string& manifest) {
  if (find_digests(manifest).empty()) return {};
  return {{.reason = "the manifest lists digests, so a signature may cover it", .can_be_dropped = true}};
}

void drop_digests(std::string& manifest, Edits& edits) {
  erase_found(manifest, edits, {"digests", signature_remark}, [&] { return find_digests(manifest); });
}

void drop_build_attributes(std::string& manifest, Edits& edits) {
  erase_found(manifest, edits, "build attributes", [&] { return find_build_attributes(manifest); });
}

TextSpans find_package_lists(std::string_view manifest) {
  return find_main_attributes(manifest, {"export-package", "import-package", "private-package"});
}

void sort_package_lists(std::string& manifest, Edits& edits) {
  replace_found(manifest, edits, "order of packages", find_package_lists, sorted_package_list);
}

}  // namespace

Handler jar_manifest_handler() {
  return make_handler<std::string>({
      .name = "jar-manifest",
      .sniff = [](const Head& head) { return equal_ignoring_case(base_name(head.name), "MANIFEST.MF"); },
      .read = read_plain<read_whole>,
      .write = [](const std::string& manifest) { return Blob(manifest); },
      .passes = {{signature_pass, always<drop_digests>},
                 {build_pass, always<drop_build_attributes>},
                 {osgi_pass, always<sort_package_lists>}},
      .protections = protections,
      .decline = decline,
  });
}

}  // namespace canon
