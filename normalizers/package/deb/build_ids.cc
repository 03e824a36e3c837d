#include "normalizers/package/deb/build_ids.h"

#include "formats/package/deb822.h"
#include "normalizers/archive/tar.h"
#include "normalizers/package/deb/control.h"
#include "normalizers/shared/build_id_paths.h"
#include "normalizers/shared/entries.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon::deb {
namespace {

constexpr std::string_view ids_field = "Build-Ids";

std::vector<std::string> listed_ids(const Package& package) {
  const std::string control = control_text(package);
  std::vector<std::string> ids;
  for (const std::string_view word : split(deb822::find(control, ids_field).value_or(""), ' ')) {
    if (!trim(word).empty()) ids.emplace_back(trim(word));
  }
  return ids;
}

std::vector<PackagedFile> packaged_files(const tar::Archive& data, const std::vector<std::string>& ids) {
  const std::vector<size_t> data_owners = tar::find_data_owners(data);
  std::vector<PackagedFile> files;
  for (size_t i = 0; i < ids.size(); ++i) {
    const tar::Entry& entry = data.entries[i];
    files.push_back({clean_path(entry.name), tar::full_mode(entry), tar::owner_and_extras(entry), entry.link,
                     data.entries[data_owners[i]].data, ids[data_owners[i]]});
  }
  return files;
}

void label_md5sums(Package& package, const BuildIdLabels& labels) {
  const std::string text = control_text(package, "md5sums");
  std::string labeled;
  for (const std::string_view line : split_lines(text)) labeled += labels.in_path(line);
  if (labeled != text) control_file(package, "md5sums")->data = Blob(labeled);
}

}  // namespace

std::vector<std::string> read_build_ids(const Package& package) {
  const std::vector<tar::Entry>& entries = package.data.archive.entries;
  std::vector<std::string> ids;
  if (listed_ids(package).empty() && std::ranges::none_of(entries, mentions_build_id_directory, &tar::Entry::name))
    return ids;
  ids.reserve(entries.size());
  for (const tar::Entry& entry : entries) ids.push_back(build_id_of(entry.data));
  return ids;
}

std::optional<Refusal> find_id_obstacle(const Package& package) {
  return find_false_build_id(packaged_files(package.data.archive, read_build_ids(package)), listed_ids(package));
}

void rename_files(Package& package, const Renames& renames) {
  std::map<std::string, std::string> new_paths;
  const std::vector<tar::Entry>& entries = package.data.archive.entries;
  for (size_t i = 0; i < entries.size(); ++i) {
    const std::string path = clean_path(entries[i].name);
    if (std::string now = renames.apply(i, path); now != path) new_paths.emplace(path, std::move(now));
  }
  tar::rename_entries(package.data.archive, renames);
  const std::string md5sums = control_text(package, "md5sums");
  std::string renamed;
  for (const std::string_view line : split_lines(md5sums)) {
    const auto path = new_paths.find(parse_checksum(line).value_or(Checksum{}).path);
    renamed += path == new_paths.end() ? std::string(line) : replace_all(line, path->first, path->second);
  }
  if (renamed != md5sums) control_file(package, "md5sums")->data = Blob(renamed);
  std::vector<std::string> ids = listed_ids(package);
  if (std::ranges::none_of(ids, [&](const std::string& id) { return renames.build_ids.contains(id); })) return;
  for (std::string& id : ids) id = renames.build_ids.contains(id) ? renames.build_ids.at(id) : id;
  std::ranges::sort(ids);
  set_control_field(package, ids_field, join(ids, " "));
}

Edits::Value named_build_ids(const Package& package) {
  std::vector<std::string> names = listed_ids(package);
  for (const tar::Entry& entry : package.data.archive.entries) {
    if (mentions_build_id_directory(entry.name)) names.push_back(entry.name);
  }
  std::ranges::sort(names);
  return Edits::Value(join(names, " "));
}

std::optional<Refusal> label_build_ids(Package& package, const std::vector<std::string>& ids) {
  if (ids.empty()) return std::nullopt;
  const std::vector<PackagedFile> files = packaged_files(package.data.archive, ids);
  const std::vector<std::string> listed = listed_ids(package);
  if (std::optional<Refusal> false_id = find_false_build_id(files, listed)) return false_id;
  const BuildIdLabels labels(files);

  std::vector<tar::Entry>& entries = package.data.archive.entries;
  std::erase_if(entries, [&](const tar::Entry& entry) {
    return entry.type == tar::directory && labels.is_emptied(clean_path(entry.name));
  });
  for (tar::Entry& entry : entries) {
    entry.name = labels.in_path(entry.name);
    entry.link = labels.in_path(entry.link);
  }
  label_md5sums(package, labels);

  std::vector<std::string> labeled = listed;
  for (std::string& id : labeled) id = labels.of_id(id);
  if (labeled == listed) return std::nullopt;
  std::ranges::sort(labeled);
  set_control_field(package, ids_field, join(labeled, " "));
  return std::nullopt;
}

std::optional<Refusal> forget_build_id_links(Package& package, const std::vector<std::string>& ids) {
  if (std::optional<Refusal> false_id =
          find_false_build_id(packaged_files(package.data.archive, ids), listed_ids(package)))
    return false_id;
  set_control_field(package, ids_field, "0");
  std::vector<tar::Entry>& entries = package.data.archive.entries;
  std::erase_if(entries, [](const tar::Entry& entry) {
    return is_build_id_directory(clean_path(entry.name), tar::full_mode(entry));
  });
  std::vector<BuildIdLink> links;
  for (size_t i = 0; i < entries.size(); ++i) {
    if (is_build_id_link(entries[i].name, tar::full_mode(entries[i])))
      links.push_back({i, entries[i].name, entries[i].link});
  }
  rename_build_id_links(links);
  for (const BuildIdLink& link : links)
    std::tie(entries[link.entry].name, entries[link.entry].link) = std::tie(link.path, link.target);
  return std::nullopt;
}

}  // namespace canon::deb
