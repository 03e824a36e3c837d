#include "normalizers/package/rpm/arrays.h"

#include <unordered_map>
#include <utility>

#include "normalizers/shared/entries.h"
#include "support/text/path.h"

namespace canon::rpm {

void select(Value& value, std::vector<size_t> indexes, size_t surplus) {
  for (size_t i = surplus; i < value.size(); ++i) indexes.push_back(i);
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

void set_paths(Header& header, const std::vector<std::string>& paths) {
  std::vector<std::string>& directories = header.tags.at(RPMTAG_DIRNAMES).strings;
  std::unordered_map<std::string, u64> known;
  directories.clear();
  for (size_t i = 0; i < paths.size(); ++i) {
    const std::string_view name = base_name(paths[i]);
    const std::string directory = "/" + paths[i].substr(0, paths[i].size() - name.size());
    const auto [entry, is_new] = known.try_emplace(directory, directories.size());
    if (is_new) directories.push_back(directory);
    header.numbers(RPMTAG_DIRINDEXES)[i] = entry->second;
    header.strings(RPMTAG_BASENAMES)[i] = name;
  }
}

void copy_file(Package& package, size_t file, const std::string& path) {
  const size_t count = package.header.strings(RPMTAG_BASENAMES).size();
  const auto end = static_cast<std::ptrdiff_t>(count);
  if (const cpio::Entry* original = entries_by_file(package)[file]) {
    cpio::Entry entry = *original;
    entry.index = count;
    if (!entry.name.empty()) entry.name = "./" + path;
    package.payload.entries.push_back(std::move(entry));
  }
  for (const rpmTagVal tag : file_tags()) {
    if (!package.header.has(tag)) continue;
    Value& value = package.header.tags.at(tag);
    if (!value.numbers.empty()) value.numbers.insert(value.numbers.begin() + end, u64{value.numbers[file]});
    if (!value.strings.empty()) value.strings.insert(value.strings.begin() + end, std::string(value.strings[file]));
  }
}

void put_hard_links_last(Package& package) {
  const std::vector<size_t> data_owners = find_data_owners(package.header);
  std::vector<size_t> first_names(data_owners.size(), unpaired);
  for (size_t i = data_owners.size(); i-- > 0;) {
    if (data_owners[i] != i) first_names[data_owners[i]] = i;
  }
  // `unpaired` is the largest number, so adding 1 wraps it to 0.
  std::ranges::stable_sort(package.payload.entries, {},
                           [&](const cpio::Entry& entry) { return first_names[data_owners[entry.index]] + 1; });
}

// Inodes only encode hard links, so they are counted again.
void select_files(Package& package, const std::vector<size_t>& indexes) {
  Header& header = package.header;
  std::vector<size_t> new_index(header.strings(RPMTAG_BASENAMES).size(), unpaired);
  for (size_t i = 0; i < indexes.size(); ++i) new_index[indexes[i]] = i;
  for (const rpmTagVal tag : file_tags()) {
    if (header.has(tag)) select(header.tags.at(tag), indexes, new_index.size());
  }
  const std::vector<size_t> data_owners = find_data_owners(header);
  const std::span<u64> inodes = header.numbers(RPMTAG_FILEINODES);
  for (size_t i = 0; i < inodes.size(); ++i) inodes[i] = data_owners[i] + 1;
  std::vector<cpio::Entry>& entries = package.payload.entries;
  std::erase_if(entries, [&](const cpio::Entry& entry) { return new_index[entry.index] == unpaired; });
  for (cpio::Entry& entry : entries) {
    entry.index = new_index[entry.index];
    entry.inode = data_owners[entry.index] + 1;
  }
  // The last name of a set of hard links holds the data, and that may now be another name.
  const std::vector<cpio::Entry*> by_file = entries_by_file(package);
  for (cpio::Entry& entry : entries) {
    cpio::Entry& data_owner = *by_file[data_owners[entry.index]];
    if (&data_owner != &entry && !entry.data.empty()) data_owner.data = std::exchange(entry.data, {});
  }
  std::ranges::stable_sort(entries, {}, &cpio::Entry::index);
}

// Each file owns FILEDEPENDSN elements of DEPENDSDICT, from FILEDEPENDSX on. rpm writes them in the order of the files.
// Nothing changes unless each element has exactly one owner.
void order_dependencies_by_file(Header& header) {
  const size_t files = header.strings(RPMTAG_BASENAMES).size();
  const std::span<u64> starts = header.numbers(RPMTAG_FILEDEPENDSX);
  const std::span<const u64> counts = header.numbers(RPMTAG_FILEDEPENDSN);
  std::vector<bool> owned(header.numbers(RPMTAG_DEPENDSDICT).size());
  if (starts.size() < files || counts.size() < files || owned.empty()) return;
  std::vector<size_t> order;
  for (size_t file = 0; file < files; ++file) {
    for (u64 n = 0; n < counts[file]; ++n) {
      const u64 element = starts[file] + n;
      if (element >= owned.size() || owned[element]) return;
      owned[element] = true;
      order.push_back(element);
    }
  }
  if (order.size() != owned.size()) return;
  select(header.tags.at(RPMTAG_DEPENDSDICT), order);
  u64 next = 0;
  for (size_t file = 0; file < files; ++file) {
    if (counts[file] > 0) starts[file] = std::exchange(next, next + counts[file]);
  }
}

}  // namespace canon::rpm
