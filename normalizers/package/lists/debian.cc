// Debian's lists are stanzas of "Name: value" fields.
//
//   Packages                      a stanza for each .deb, with its path from the repository's top, its size and digests
//   Sources, .dsc, .changes, ...  fields such as Checksums-Sha256, with a line "digest size name" for each file
//   Release                       the same for each index. Copies of the indexes may lie in by-hash/, named by digest.
#include "formats/package/deb822.h"
#include "normalizers/engine/registry.h"
#include "normalizers/linked/list_format.h"
#include "normalizers/shared/text_spans.h"
#include "support/text/calendar.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon {
namespace {

using Fields = std::vector<deb822::Field>;

constexpr PassInfo date_pass{"apt.date", "drop the date from an apt repository's Release file", Effect::discards,
                             since_form_2};

std::string_view value_of(const Fields& fields, std::string_view name) {
  const auto found =
      std::ranges::find_if(fields, [&](const deb822::Field& field) { return equal_ignoring_case(field.name, name); });
  return found == fields.end() ? std::string_view() : found->value;
}

// The algorithm of a field such as "SHA256", "MD5sum" or "Checksums-Sha1".
std::optional<Hash> hash_of_field(std::string_view field) {
  const std::string name = lower(field);
  if (is_one_of(name, {"files", "md5sum"})) return Hash::md5;
  return hash_named(std::string_view(name).substr(name.starts_with("checksums-") ? name.find('-') + 1 : 0));
}

bool is_by_hash(std::string_view path) { return base_name(directory_of(directory_of(path))) == "by-hash"; }

// A list does not say where its repository starts.
std::string find_from_top(const ListVisitor& visitor, std::string_view path) {
  for (std::string_view top = visitor.directory(); !top.empty() && top != "/"; top = directory_of(top)) {
    if (visitor.tree().resolve(join_path(top, path))) return join_path(top, path);
  }
  return std::string(path);
}

// Release lists each index uncompressed too, though most repositories keep only compressed ones.
ListVisitor::File find_listed(ListVisitor& visitor, const std::string& path, bool is_release, bool may_be_false) {
  for (const char* extension : {".xz", ".gz", ".zst", ".bz2"}) {
    if (is_release && !visitor.tree().resolve(path) && visitor.tree().resolve(path + extension))
      return visitor.file(path + extension, {.of_payload = true});
  }
  return visitor.file(path, {.may_be_false = may_be_false});
}

void walk_file_lines(const deb822::Field& field, Hash hash, std::string_view directory, ListText& text,
                     ListVisitor& visitor) {
  const bool is_release = !contains(field.name, "-") && !equal_ignoring_case(field.name, "Files");
  for (std::string_view line : split(field.value, '\n')) {
    line = trim(line);
    const std::string_view digest = line.substr(0, line.find(' '));
    const size_t size_start = line.find_first_not_of(' ', digest.size());
    const size_t size_end = line.find(' ', size_start);
    require(size_end != std::string_view::npos, "a line of checksums lacks its size or its file name");
    const std::string_view name = line.substr(line.rfind(' ') + 1);
    const std::string path =
        directory.empty() ? join_path(visitor.directory(), name) : find_from_top(visitor, join_path(directory, name));
    // apt-ftparchive lists a Release file that it is just writing.
    if (is_release && is_one_of(name, {"Release", "InRelease"})) continue;
    const ListVisitor::File file = find_listed(visitor, path, is_release, is_by_hash(visitor.path()));
    text.hex_digest(file, hash, digest);
    const std::string size = visitor.fact(file, size_fact, line.substr(size_start, size_end - size_start));
    const std::string_view column = line.substr(digest.size() + 1, size_end - digest.size() - 1);
    const size_t padding = column[0] == ' ' ? column.size() - std::min(size.size(), column.size()) : 0;
    text.replace(column, std::string(padding, ' ') + size);
    if (!is_release) continue;
    const std::string copy = join_path(directory_of(path), fmt::format("by-hash/{}/{}", field.name, digest));
    if (visitor.tree().resolve(copy)) follow_hex(visitor, visitor.file(copy), hash, digest);
  }
}

// The copies of older indexes stay in by-hash/ for a while, and may name files that have been replaced since.
void walk_package(const Fields& fields, ListText& text, ListVisitor& visitor) {
  const ListVisitor::File file =
      visitor.file(find_from_top(visitor, value_of(fields, "Filename")), {.may_be_false = is_by_hash(visitor.path())});
  for (const deb822::Field& field : fields) {
    if (const std::optional<Hash> hash = hash_of_field(field.name)) text.hex_digest(file, *hash, field.value);
  }
  text.fact(file, size_fact, value_of(fields, "Size"));
  for (const char* name : {"Installed-Size", "Build-Ids"}) text.fact(file, name, value_of(fields, name));
}

Blob walk(const Blob& list, ListVisitor& visitor) {
  ListText text(list, visitor);
  if (contains(text.text().substr(0, kib), "-----BEGIN PGP SIGNED MESSAGE-----"))
    visitor.refuse(fmt::format("{} is signed", visitor.path()));
  deb822::for_each_stanza(text.text(), [&](const Fields& fields) {
    if (!value_of(fields, "Filename").empty()) return walk_package(fields, text, visitor);
    for (const deb822::Field& field : fields) {
      if (const std::optional<Hash> hash = hash_of_field(field.name))
        walk_file_lines(field, *hash, value_of(fields, "Directory"), text, visitor);
    }
  });
  return text.finish();
}

bool claims(const Tree& tree, size_t entry, std::string_view name) {
  const std::string_view stem = without_extension(name);
  const std::string_view extension = name.substr(stem.size());
  return is_one_of(extension, {".changes", ".buildinfo", ".dsc"}) || is_one_of(name, {"Release", "InRelease"}) ||
         (is_one_of(stem, {"Packages", "Sources"}) && is_one_of(extension, {"", ".gz", ".xz", ".bz2", ".zst"})) ||
         (name.size() >= 32 && is_by_hash(tree.name(entry)));
}

TextSpans find_date(const Text& release) {
  const std::optional<std::string_view> date = deb822::find(release.head, "Date");
  return date && parse_mail_date(*date) ? TextSpans{*date} : TextSpans();
}

void drop_date(Text& release, Edits& edits) {
  erase_found(release.head, edits, "Date", [&] { return find_date(release); });
}

}  // namespace

const ListFormat debian_list{"debian", ListFormat::Kind::external, claims, walk};

// Ship keeps the date, since apt ignores a Release file that is older than the one it has.
Handler apt_release_handler() {
  return make_handler<Text>({
      .name = "apt-release",
      .sniff = [](const Head& head) { return base_name(head.name) == "Release" && contains(head.bytes, "Date: "); },
      .read = read_plain<read_text>,
      .write = write_text,
      .passes = {{date_pass, always<drop_date>}},
      .forms = since_form_2,
  });
}

}  // namespace canon
