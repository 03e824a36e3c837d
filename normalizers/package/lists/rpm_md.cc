#include "normalizers/package/lists/rpm_md.h"

#include "formats/document/digest_list.h"
#include "formats/document/xml.h"
#include "normalizers/engine/registry.h"
#include "normalizers/package/rpm/facts.h"
#include "normalizers/shared/text_spans.h"
#include "support/text/path.h"
#include "support/text/regex.h"
#include "support/text/text.h"

namespace canon {
namespace {

using File = ListVisitor::File;
using xml::Element;

constexpr PassInfo revision_pass{"rpm-md.revision", "drop the revision and the times from a repository's repomd.xml",
                                 Effect::discards, since_form_2};

void walk_checksum(File file, const Element& checksum, ListText& text) {
  if (!checksum.name.empty())
    text.hex_digest(file, rpm_md_hash(checksum.attribute("type").value), trim(checksum.content));
}

void walk_provided_ids(File file, const Element& provides, ListText& text, ListVisitor& visitor) {
  std::vector<std::string_view> places;
  for (const Element& entry : provides.children) {
    if (entry.attribute("name").value == rpm::provided_id) places.push_back(entry.attribute("ver").written);
  }
  const auto ids = follow_lines(visitor, file, rpm::build_ids_fact, {places.begin(), places.end()});
  for (size_t i = 0; ids && ids->size() == places.size() && i < places.size(); ++i) text.replace(places[i], (*ids)[i]);
}

Blob walk_primary(const Blob& list, ListVisitor& visitor) {
  ListText text(list, visitor);
  xml::for_each_child_of_root(text.text(), [&](const Element& package) {
    const File file = visitor.file(rpm_md_path(visitor, package.child("location").attribute("href").value));
    const Element& size = package.child("size");
    const Element& format = package.child("format");
    walk_checksum(file, package.child("checksum"), text);
    text.fact(file, mtime_fact, package.child("time").attribute("file").written);
    text.fact(file, rpm::build_time_fact, package.child("time").attribute("build").written);
    text.fact(file, size_fact, size.attribute("package").written);
    text.fact(file, rpm::installed_size_fact, size.attribute("installed").written);
    text.fact(file, rpm::archive_size_fact, size.attribute("archive").written);
    text.fact(file, rpm::build_host_fact, format.child("rpm:buildhost").content);
    text.fact(file, rpm::header_start_fact, format.child("rpm:header-range").attribute("start").written);
    text.fact(file, rpm::header_end_fact, format.child("rpm:header-range").attribute("end").written);
    walk_provided_ids(file, format.child("rpm:provides"), text, visitor);
  });
  return text.finish();
}

// The new paths all take the place of the first old one, since the number of directories can change.
void walk_build_id_paths(File file, const Element& package, ListText& text, ListVisitor& visitor) {
  std::vector<std::string_view> places;  // each with the white space in front of it
  std::vector<std::string> paths;
  for (size_t i = 1; i < package.children.size(); ++i) {
    const Element& entry = package.children[i];
    if (entry.name != "file" || !contains(entry.content, "/.build-id/")) continue;
    places.emplace_back(package.children[i - 1].whole.end(), entry.whole.end());
    paths.push_back(fmt::format("{}{}", entry.content, entry.attribute("type").value == "dir" ? "/" : ""));
  }
  const auto new_paths = follow_lines(visitor, file, rpm::build_id_paths_fact, paths);
  if (!new_paths) return;
  std::string elements;
  for (std::string_view path : *new_paths) {
    const bool is_directory = path.ends_with('/');
    path.remove_suffix(is_directory ? 1 : 0);
    elements += fmt::format("\n  <file{}>{}</file>", is_directory ? " type=\"dir\"" : "", path);
  }
  for (const std::string_view place : places) text.replace(place, std::exchange(elements, {}));
}

Blob walk_by_package_id(const Blob& list, ListVisitor& visitor) {
  ListText text(list, visitor);
  xml::for_each_child_of_root(text.text(), [&](const Element& package) {
    std::string id = package.attribute("pkgid").value;
    if (id.empty()) return;
    const File file = follow_package_id(visitor, id);
    text.replace(package.attribute("pkgid").written, id);
    walk_build_id_paths(file, package, text, visitor);
  });
  return text.finish();
}

const ListFormat primary_list{"rpm-md-primary", ListFormat::Kind::external, nullptr, walk_primary};
const ListFormat other_list{"rpm-md-other", ListFormat::Kind::external, nullptr, walk_by_package_id};

const ListFormat* format_of(std::string_view type) {
  if (type == "primary") return &primary_list;
  if (is_one_of(type, {"filelists", "other", "susedata"})) return &other_list;
  return is_one_of(type, {"primary_db", "filelists_db", "other_db"}) ? &rpm_database_list : nullptr;
}

Blob walk_repomd(const Blob& list, ListVisitor& visitor) {
  ListText text(list, visitor);
  std::map<std::string, std::string, std::less<>> paths;
  xml::for_each_child_of_root(text.text(), [&](const Element& data) {
    if (data.name == "data")
      paths[data.attribute("type").value] = rpm_md_path(visitor, data.child("location").attribute("href").value);
  });
  xml::for_each_child_of_root(text.text(), [&](const Element& data) {
    if (data.name != "data") return;
    const std::string& type = data.attribute("type").value;
    const xml::Attribute& href = data.child("location").attribute("href");
    const std::string path = rpm_md_path(visitor, href.value);
    if (type.ends_with("_zck") && format_of(type.substr(0, type.size() - 4)) != nullptr)
      visitor.refuse(fmt::format("canon cannot rewrite {}, which is compressed with zchunk", path));
    const File file =
        visitor.file(path, {
                               .format = format_of(type),
                               .partner = type.ends_with("_db") ? paths[type.substr(0, type.size() - 3)] : "",
                               .label = type,
                           });
    walk_checksum(file, data.child("checksum"), text);
    text.fact(file, size_fact, data.child("size").content);
    if (const std::string_view time = data.child("timestamp").content; parse_number(time))
      text.fact(file, mtime_fact, time);
    text.replace(href.written, visitor.renamed(href.written));
    // canon neither reads nor changes a file that zchunk has compressed.
    if (type.ends_with("_zck")) return;
    const File payload = visitor.file(path, {.of_payload = true});
    walk_checksum(payload, data.child("open-checksum"), text);
    text.fact(payload, size_fact, data.child("open-size").content);
  });
  return text.finish();
}

TextSpans find_revision_and_times(const Text& repomd) {
  static const Regex pattern("<(?:revision|timestamp)>([0-9]+)</");
  TextSpans spans;
  for (std::string_view rest = repomd.head; const auto match = pattern.consume(rest);) spans.push_back((*match)[1]);
  return spans;
}

void drop_revision(Text& repomd, Edits& edits) {
  erase_found(repomd.head, edits, "revision and times", [&] { return find_revision_and_times(repomd); });
}

}  // namespace

Hash rpm_md_hash(std::string_view name) {
  const std::optional<Hash> hash = name == "sha" ? Hash::sha1 : hash_named(name);
  if (!hash) throw Unsupported(fmt::format("the checksum type '{}' is unknown", name));
  return *hash;
}

std::string rpm_md_path(const ListVisitor& visitor, std::string_view href) {
  return join_path(directory_of(visitor.directory()), href);
}

File follow_package_id(ListVisitor& visitor, std::string& id) {
  const File file = visitor.file_by_digest();
  id = follow_hex(visitor, file, digest_list::hash_of_size(id.size() / 2).value_or(Hash::sha256), id);
  return file;
}

std::optional<std::vector<std::string>> follow_lines(ListVisitor& visitor, File file, std::string_view fact,
                                                     std::vector<std::string> lines) {
  if (lines.empty()) return std::nullopt;
  std::ranges::sort(lines);
  const std::string old = join(lines, "\n");
  const std::string now = visitor.fact(file, fact, old);
  if (now == old) return std::nullopt;
  const std::vector<std::string_view> new_lines = split(now, '\n');
  return std::vector<std::string>(new_lines.begin(), new_lines.end());
}

constinit const ListFormat repomd_list{"repomd", ListFormat::Kind::external,
                                       [](const Tree&, size_t, std::string_view name) { return name == "repomd.xml"; },
                                       walk_repomd};

// Ship keeps them, since dnf ignores metadata that is older than what it has.
Handler repomd_handler() {
  return make_handler<Text>({
      .name = "repomd",
      .sniff = [](const Head& head) { return base_name(head.name) == "repomd.xml" && contains(head.bytes, "<repomd"); },
      .read = read_plain<read_text>,
      .write = write_text,
      .passes = {{revision_pass, always<drop_revision>}},
      .forms = since_form_2,
  });
}

}  // namespace canon
