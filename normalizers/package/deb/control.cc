#include "normalizers/package/deb/control.h"

#include <fmt/core.h>

#include <numeric>
#include <unordered_map>

#include "formats/package/deb822.h"
#include "formats/package/debian_changelog.h"
#include "normalizers/archive/tar.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon::deb {
namespace {

constexpr std::string_view size_field = "Installed-Size";
constexpr u64 largest_text = 256 * mib;

// By path, with hard links resolved.
std::unordered_map<std::string, const tar::Entry*> installed_files(const tar::Archive& archive) {
  std::unordered_map<std::string, const tar::Entry*> files(archive.entries.size());
  const std::vector<size_t> data_owners = tar::find_data_owners(archive);
  for (size_t i = 0; i < data_owners.size(); ++i)
    files[clean_path(archive.entries[i].name)] = &archive.entries[data_owners[i]];
  return files;
}

// As dpkg-gencontrol counts: each file and symlink rounded up on its own, and one for anything else.
i64 kibibytes(const tar::Entry& entry) {
  switch (entry.type) {
    case tar::regular: return static_cast<i64>(round_up(entry.data.size(), kib) / kib);
    case tar::symlink: return static_cast<i64>(round_up(entry.link.size(), kib) / kib);
    case tar::hard_link: return 0;
    default: return 1;
  }
}

i64 data_kibibytes(const Package& package) {
  i64 total = 0;
  for (const tar::Entry& entry : package.data.archive.entries) total += kibibytes(entry);
  return total;
}

}  // namespace

std::string control_text(const Package& package, std::string_view name) {
  const tar::Entry* entry = control_file(package, name);
  if (entry != nullptr && entry->data.size() > largest_text)
    throw Unsupported(fmt::format("{} is larger than 256 MiB", name));
  return entry == nullptr ? "" : entry->data.str();
}

void set_control_field(Package& package, std::string_view name, std::string_view value) {
  std::string text = control_text(package);
  deb822::replace(text, name, value);
  control_file(package, "control")->data = Blob(text);
}

// No line is added or dropped: which files are listed is the packager's choice.
void derive_md5sums(Package& package, DerivedValues& derived) {
  std::string text = control_text(package, "md5sums");
  if (text.empty()) return;
  const auto files = installed_files(package.data.archive);
  std::vector<Checksum> lines;
  std::vector<Blob> contents;
  for (const std::string_view line : split_lines(text)) {
    std::optional<Checksum> checksum = parse_checksum(line);
    if (!checksum) continue;
    // md5sum -c takes a carriage return for part of the line ending.
    if (checksum->path.ends_with('\r') && !files.contains(checksum->path)) checksum->path.pop_back();
    const auto file = files.find(checksum->path);
    if (file == files.end() || file->second->type != tar::regular) continue;
    lines.push_back(std::move(*checksum));
    contents.push_back(file->second->data);
  }
  derived.prepare(Hash::md5, contents);
  for (size_t i = 0; i < lines.size(); ++i) {
    const std::string actual = hex(derived.digest_of(Hash::md5, contents[i]));
    if (derived.needs_update(equal_ignoring_case(actual, lines[i].digest),
                             [&] { return "md5sums does not match " + lines[i].path; })) {
      actual.copy(&text[static_cast<size_t>(lines[i].digest.data() - text.data())], actual.size());
    }
  }
  if (!derived.checking()) control_file(package, "md5sums")->data = Blob(text);
}

void sort_md5sums(Package& package, Edits& edits) {
  const std::string text = control_text(package, "md5sums");
  const std::vector<std::string_view> lines = split_lines(text);
  std::vector<std::string> paths;
  for (const std::string_view line : lines) {
    std::optional<Checksum> checksum = parse_checksum(line);
    if (!checksum || !line.ends_with('\n')) return;
    paths.push_back(std::move(checksum->path));
  }
  std::vector<size_t> order(lines.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t line) -> const std::string& { return paths[line]; });
  edits.reorder("order of md5sums", order, [&](size_t line) { return paths[line]; });
  std::string sorted;
  for (const size_t line : order) sorted += lines[line];
  if (sorted != text) control_file(package, "md5sums")->data = Blob(sorted);
}

// A computed size also counts the control files of that moment. Moving a size that was set by hand would make two
// builds differ that agreed on it.
std::optional<i64> installed_size_margin(const Package& package) {
  const std::string control = control_text(package);
  const std::optional<u64> stated = parse_number(deb822::find(control, size_field).value_or(""));
  if (!stated || *stated > INT64_MAX) return std::nullopt;
  i64 most = 0;
  for (const tar::Entry& entry : package.control.archive.entries) most += kibibytes(entry);
  const i64 margin = static_cast<i64>(*stated) - data_kibibytes(package);
  return margin >= -1 && margin <= most ? std::optional(margin) : std::nullopt;
}

void update_installed_size(Package& package, i64 margin) {
  if (installed_size_margin(package) == margin) return;
  set_control_field(package, size_field, std::to_string(std::max<i64>(data_kibibytes(package) + margin, 0)));
}

Facts read_facts(const Blob& bytes) {
  Package package;
  package.control.archive = tar::read(read_control_tar(bytes));
  const std::string control = control_text(package);
  const auto field = [&](std::string_view name) { return std::string(deb822::find(control, name).value_or("")); };
  const std::string name = field("Package");
  const bool is_dbgsym = name.ends_with("-dbgsym");
  const std::string source =
      field("Source").empty() ? name.substr(0, is_dbgsym ? name.rfind('-') : name.size()) : field("Source");
  return {{size_field, field(size_field)},
          {"Build-Ids", field("Build-Ids")},
          {build_fact,
           fmt::format("{} {} {}", source.substr(0, source.find(' ')), field("Version"), field("Architecture"))},
          {debug_package_fact,
           field("Build-Ids").empty() && (is_dbgsym || name.ends_with("-dbg")) ? "none" : field("Build-Ids")}};
}

std::optional<i64> changelog_date(const Package& package) {
  const std::string control = control_text(package);
  const auto files = installed_files(package.data.archive);
  for (const char* name : {"changelog.Debian.gz", "changelog.gz"}) {
    const auto file =
        files.find(fmt::format("usr/share/doc/{}/{}", deb822::find(control, "Package").value_or(""), name));
    const std::optional<i64> date =
        file == files.end() ? std::nullopt : debian_changelog::newest_date(file->second->data);
    if (date && *date >= 0 && *date <= UINT32_MAX) return date;
  }
  return std::nullopt;
}

}  // namespace canon::deb
