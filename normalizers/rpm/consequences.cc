// What an rpm says only because of its files' build-ids or its payload's codec. The compare form leaves it out.
#include <unordered_map>

#include "normalizers/entries.h"
#include "normalizers/rpm/steps.h"
#include "support/path.h"

namespace canon::rpm {
namespace {

void select(Value& value, const std::vector<size_t>& indexes) {
  if (value.numbers.empty()) {
    permute(value.strings, indexes);
  } else {
    permute(value.numbers, indexes);
  }
}

// Each element of DEPENDSDICT is a letter for the kind of dependency, above an index.
void renumber_dependencies(Header& header, u64 kind, const std::vector<u64>& new_index) {
  for (u64& item : header.numbers(RPMTAG_DEPENDSDICT)) {
    const u64 index = item & 0xFFFFFFU;
    if (item >> 24U == kind && index < new_index.size()) item = kind << 24U | new_index[index];
  }
}

void forget_provided_ids(Header& header) {
  const std::span<const std::string> names = header.strings(RPMTAG_PROVIDENAME);
  const std::span<std::string> versions = header.strings(RPMTAG_PROVIDEVERSION);
  std::vector<u64> new_index(std::min(names.size(), versions.size()));
  std::optional<u64> first;
  for (size_t i = 0; i < new_index.size(); ++i) {
    new_index[i] = i;
    if (names[i] != "debuginfo(build-id)") continue;
    versions[i] = "0";
    first = new_index[i] = first.value_or(i);
  }
  renumber_dependencies(header, 'P', new_index);
}

void set_paths(Header& header, const std::vector<std::string>& paths) {
  std::vector<std::string>& folders = header.tags.at(RPMTAG_DIRNAMES).strings;
  std::unordered_map<std::string, u64> known;
  folders.clear();
  for (size_t i = 0; i < paths.size(); ++i) {
    const std::string_view name = base_name(paths[i]);
    const std::string folder = "/" + paths[i].substr(0, paths[i].size() - name.size());
    const auto [entry, is_new] = known.try_emplace(folder, folders.size());
    if (is_new) folders.push_back(folder);
    header.numbers(RPMTAG_DIRINDEXES)[i] = entry->second;
    header.strings(RPMTAG_BASENAMES)[i] = name;
  }
}

// Keeps the files at `indexes`, in that order. Inodes only encode hard links, so they are counted again.
void select_files(Package& package, const std::vector<size_t>& indexes) {
  Header& header = package.header;
  std::vector<size_t> new_index(header.strings(RPMTAG_BASENAMES).size(), unpaired);
  for (size_t i = 0; i < indexes.size(); ++i) new_index[indexes[i]] = i;
  for (const rpmTagVal tag : file_tags()) {
    if (header.has(tag)) select(header.tags.at(tag), indexes);
  }
  const std::vector<size_t> carriers = find_carriers(header);
  const std::span<u64> inodes = header.numbers(RPMTAG_FILEINODES);
  for (size_t i = 0; i < inodes.size(); ++i) inodes[i] = carriers[i] + 1;
  std::vector<cpio::Entry>& entries = package.payload.entries;
  std::erase_if(entries, [&](const cpio::Entry& entry) { return new_index[entry.index] == unpaired; });
  for (cpio::Entry& entry : entries) {
    entry.index = new_index[entry.index];
    entry.inode = carriers[entry.index] + 1;
  }
  std::ranges::stable_sort(entries, {}, &cpio::Entry::index);
}

}  // namespace

void forget_build_ids(Package& package) {
  Header& header = package.header;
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
    } else if (!is_build_id_folder(paths[i], modes[i])) {
      kept.push_back(i);
    }
  }
  if (links.empty()) return;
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
}

void drop_codec_requirement(Header& header) {
  const std::span<const std::string> names = header.strings(RPMTAG_REQUIRENAME);
  const size_t count = names.size();
  std::vector<size_t> kept;
  std::vector<u64> new_index;
  for (size_t i = 0; i < count; ++i) {
    new_index.push_back(kept.size());
    if (!names[i].starts_with("rpmlib(PayloadIs")) kept.push_back(i);
  }
  for (const rpmTagVal tag : {RPMTAG_REQUIRENAME, RPMTAG_REQUIREFLAGS, RPMTAG_REQUIREVERSION}) {
    if (header.has(tag) && header.tags.at(tag).size() == count) select(header.tags.at(tag), kept);
  }
  renumber_dependencies(header, 'R', new_index);
}

}  // namespace canon::rpm
