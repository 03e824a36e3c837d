// What an rpm says only because of its files' build-ids: the names below .build-id/, the provides, and their order.
#include <sys/stat.h>

#include <map>
#include <numeric>
#include <set>

#include "normalizers/package/rpm/arrays.h"
#include "normalizers/package/rpm/facts.h"
#include "normalizers/package/rpm/rpm_passes.h"
#include "normalizers/shared/build_id_paths.h"
#include "normalizers/shared/entries.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon::rpm {
namespace {

using Replacement = std::function<std::string(const std::string&)>;

void forget_provided_ids(Header& header) {
  const std::span<const std::string> names = header.strings(RPMTAG_PROVIDENAME);
  const std::span<std::string> versions = header.strings(RPMTAG_PROVIDEVERSION);
  std::vector<u64> new_index(std::min(names.size(), versions.size()));
  std::optional<u64> first;
  for (size_t i = 0; i < new_index.size(); ++i) {
    new_index[i] = i;
    if (names[i] != provided_id) continue;
    versions[i] = "0";
    first = new_index[i] = first.value_or(i);
  }
  renumber_dependencies(header, 'P', new_index);
}

// Where the provides name build-ids.
std::vector<size_t> find_provided_ids(const Header& header) {
  const std::span<const std::string> names = header.strings(RPMTAG_PROVIDENAME);
  std::vector<size_t> places;
  for (size_t i = 0; i < std::min(names.size(), header.strings(RPMTAG_PROVIDEVERSION).size()); ++i) {
    if (names[i] == provided_id) places.push_back(i);
  }
  return places;
}

std::vector<PackagedFile> packaged_files(Package& package, const std::vector<std::string>& ids) {
  const Header& header = package.header;
  const std::vector<std::string> paths = file_paths(header);
  const std::vector<size_t> data_owners = find_data_owners(header);
  const std::vector<cpio::Entry*> entries = entries_by_file(package);
  std::vector<PackagedFile> files;
  for (size_t i = 0; i < ids.size(); ++i) {
    const auto text = [&](rpmTagVal tag) { return header.strings(tag).empty() ? "" : header.strings(tag)[i]; };
    const cpio::Entry* data_owner = entries[data_owners[i]];
    files.push_back({paths[i], header.numbers(RPMTAG_FILEMODES)[i],
                     text(RPMTAG_FILEUSERNAME) + ":" + text(RPMTAG_FILEGROUPNAME), text(RPMTAG_FILELINKTOS),
                     data_owner != nullptr ? data_owner->data : Blob(), ids[data_owners[i]]});
  }
  return files;
}

// rpm sorts the provides by their versions, so they are sorted again.
void replace_provided_ids(Header& header, const Replacement& replace) {
  const std::span<std::string> versions = header.strings(RPMTAG_PROVIDEVERSION);
  const std::vector<size_t> places = find_provided_ids(header);
  for (const size_t place : places) versions[place] = replace(versions[place]);
  std::vector<size_t> sorted = places;
  std::ranges::stable_sort(sorted, {}, [&](size_t place) { return versions[place]; });
  std::vector<size_t> order(versions.size());
  std::iota(order.begin(), order.end(), 0);
  std::vector<u64> new_index(order.begin(), order.end());
  for (size_t i = 0; i < places.size(); ++i) {
    order[places[i]] = sorted[i];
    new_index[sorted[i]] = places[i];
  }
  for (const rpmTagVal tag : {RPMTAG_PROVIDEVERSION, RPMTAG_PROVIDEFLAGS}) {
    if (header.has(tag) && header.tags.at(tag).size() == order.size()) select(header.tags.at(tag), order);
  }
  renumber_dependencies(header, 'P', new_index);
}

void replace_link_target(Package& package, size_t file, cpio::Entry* entry, const Replacement& replace) {
  const std::span<std::string> targets = package.header.strings(RPMTAG_FILELINKTOS);
  if (targets.empty() || entry == nullptr || entry->data != Blob(targets[file])) return;
  targets[file] = replace(targets[file]);
  entry->data = Blob(targets[file]);
  package.header.numbers(package.sizes_tag())[file] = targets[file].size();
}

// A file that moves to another directory needs that one, with the metadata of the old one. Gives the files that remain.
std::vector<size_t> adjust_directories(Rpm& package, const std::vector<std::string>& old_paths,
                                       std::vector<std::string>& paths) {
  std::map<std::string, size_t, std::less<>> old_files;
  for (size_t i = 0; i < old_paths.size(); ++i) old_files.emplace(old_paths[i], i);
  std::set<std::string, std::less<>> present(paths.begin(), paths.end());
  if (present.size() < old_files.size()) throw Unsupported("two files of the package would get the same name");
  std::set<std::string, std::less<>> in_use;
  std::set<size_t> left;
  for (size_t i = 0; i < old_paths.size(); ++i) {
    const std::string parent(directory_of(paths[i]));
    in_use.insert(parent);
    const auto from = old_files.find(directory_of(old_paths[i]));
    if (from == old_files.end() || paths[from->second] == parent) continue;
    left.insert(from->second);
    if (!present.insert(parent).second) continue;
    copy_file(package, from->second, parent);
    paths.push_back(parent);
  }
  std::vector<size_t> remaining;
  for (size_t i = 0; i < paths.size(); ++i) {
    if (!left.contains(i) || in_use.contains(paths[i])) remaining.push_back(i);
  }
  return remaining;
}

}  // namespace

std::vector<std::string> provided_ids(const Header& header) {
  std::vector<std::string> ids;
  for (const size_t place : find_provided_ids(header)) ids.push_back(header.strings(RPMTAG_PROVIDEVERSION)[place]);
  return ids;
}

void rename_files(Rpm& package, const Renames& renames) {
  Header& header = package.header;
  const auto new_id = [&](const std::string& id) {
    return renames.build_ids.contains(id) ? renames.build_ids.at(id) : id;
  };
  replace_provided_ids(header, new_id);
  const std::vector<std::string> old_paths = file_paths(header);
  const std::vector<cpio::Entry*> entries = entries_by_file(package);
  std::vector<std::string> paths;
  for (size_t i = 0; i < old_paths.size(); ++i) {
    paths.push_back(renames.apply(i, old_paths[i]));
    if (entries[i] != nullptr) entries[i]->name = renames.apply(i, entries[i]->name);
    if (S_ISLNK(header.numbers(RPMTAG_FILEMODES)[i]))
      replace_link_target(package, i, entries[i], [&](const std::string& target) { return renames.apply(i, target); });
  }
  // Some versions of rpm describe a symlink as "symbolic link to TARGET".
  for (std::string& text : header.strings(RPMTAG_CLASSDICT)) text = with_new_build_id(text, renames.build_ids);
  if (paths == old_paths) return;
  std::vector<size_t> order = adjust_directories(package, old_paths, paths);
  if (std::ranges::is_sorted(old_paths))
    std::ranges::stable_sort(order, {}, [&](size_t i) -> const std::string& { return paths[i]; });
  select_files(package, order);
  permute(paths, order);
  std::vector<bool> is_normalized;
  is_normalized.reserve(order.size());
  for (const size_t old : order) is_normalized.push_back(old < old_paths.size() && package.is_normalized[old]);
  package.is_normalized = std::move(is_normalized);
  set_paths(header, paths);
  order_dependencies_by_file(header);
  put_hard_links_last(package);
}

std::vector<std::string> read_build_ids(const Package& package) {
  const Header& header = package.header;
  if (find_provided_ids(header).empty() && std::ranges::none_of(file_paths(header), mentions_build_id_directory))
    return {};
  std::vector<std::string> ids(header.strings(RPMTAG_BASENAMES).size());
  for (const cpio::Entry& entry : package.payload.entries) ids[entry.index] = build_id_of(entry.data);
  return ids;
}

std::optional<Refusal> find_id_obstacle(Package& package) {
  return find_false_build_id(packaged_files(package, read_build_ids(package)), provided_ids(package.header));
}

Edits::Value named_build_ids(const Package& package) {
  std::vector<std::string> names = provided_ids(package.header);
  std::ranges::copy_if(file_paths(package.header), std::back_inserter(names), mentions_build_id_directory);
  return Edits::Value(join(names, " "));
}

std::optional<Refusal> label_build_ids(Rpm& package) {
  if (package.build_ids.empty()) return std::nullopt;
  Header& header = package.header;
  const std::vector<PackagedFile> files = packaged_files(package, package.build_ids);
  if (std::optional<Refusal> false_id = find_false_build_id(files, provided_ids(header))) return false_id;
  const BuildIdLabels labels(files);
  replace_provided_ids(header, [&](const std::string& id) { return labels.of_id(id); });

  const std::vector<cpio::Entry*> entries = entries_by_file(package);
  std::vector<std::string> paths;
  std::vector<size_t> kept;
  std::vector<size_t> renamed;
  for (size_t i = 0; i < files.size(); ++i) {
    paths.push_back(labels.in_path(files[i].path));
    if (S_ISDIR(files[i].mode) && labels.is_emptied(files[i].path)) continue;
    (paths[i] == files[i].path ? kept : renamed).push_back(i);
    if (entries[i] != nullptr) entries[i]->name = labels.in_path(entries[i]->name);
    if (S_ISLNK(files[i].mode))
      replace_link_target(package, i, entries[i], [&](const std::string& target) { return labels.in_path(target); });
  }
  if (renamed.empty()) return std::nullopt;
  std::ranges::stable_sort(renamed, {}, [&](size_t i) { return paths[i]; });
  kept.insert(kept.end(), renamed.begin(), renamed.end());
  select_files(package, kept);
  permute(paths, kept);
  set_paths(header, paths);
  order_dependencies_by_file(header);
  return std::nullopt;
}

std::optional<Refusal> forget_build_id_links(Rpm& package) {
  Header& header = package.header;
  if (std::optional<Refusal> false_id =
          find_false_build_id(packaged_files(package, package.build_ids), provided_ids(header)))
    return false_id;
  forget_provided_ids(header);
  std::vector<std::string> paths = file_paths(header);
  const std::span<const u64> modes = header.numbers(RPMTAG_FILEMODES);
  const std::span<std::string> targets = header.strings(RPMTAG_FILELINKTOS);
  const std::vector<cpio::Entry*> entries = entries_by_file(package);
  std::vector<size_t> kept;
  std::vector<BuildIdLink> links;
  for (size_t i = 0; i < targets.size(); ++i) {
    const bool as_listed = entries[i] != nullptr && entries[i]->data == Blob(targets[i]);
    if (is_build_id_link(paths[i], modes[i]) && as_listed) {
      links.push_back({i, paths[i], targets[i]});
    } else if (!is_build_id_directory(paths[i], modes[i])) {
      kept.push_back(i);
    }
  }
  if (links.empty()) return std::nullopt;
  rename_build_id_links(links);
  for (const BuildIdLink& link : links) {
    kept.push_back(link.entry);
    paths[link.entry] = link.path;
    targets[link.entry] = link.target;
    entries[link.entry]->name = "./" + link.path;
    entries[link.entry]->data = Blob(link.target);
    header.numbers(package.sizes_tag())[link.entry] = link.target.size();
  }
  select_files(package, kept);
  permute(paths, kept);
  set_paths(header, paths);
  return std::nullopt;
}

}  // namespace canon::rpm
