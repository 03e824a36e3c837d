// Renaming the entries of a tar archive that are named by a digest or a build-id.
#include <sys/stat.h>

#include <utility>

#include "normalizers/archive/tar.h"
#include "support/text/path.h"

namespace canon::tar {
namespace {

std::string parent_of(const Entry& entry) { return std::string(directory_of(clean_path(entry.name))); }

bool has_same_access(const Entry& a, const Entry& b) {
  return a.mode == b.mode && owner_and_extras(a) == owner_and_extras(b);
}

// Two files that were named by different digests can get the same name, and then have the same content.
bool repeats(const Entry& a, const Entry& b) {
  return a.type == b.type && a.link == b.link && has_same_access(a, b) && a.data == b.data;
}

void check_merged_files(const std::vector<Entry>& old, const std::vector<Entry>& renamed) {
  std::map<std::string, size_t> first_with_name;
  for (size_t i = 0; i < old.size(); ++i) {
    const size_t first = first_with_name.try_emplace(clean_path(renamed[i].name), i).first->second;
    if (clean_path(old[first].name) != clean_path(old[i].name) &&
        (!has_same_access(old[first], old[i]) || (old[first].type == symlink) != (old[i].type == symlink)))
      throw Unsupported(describe_merge(old[first].name, old[i].name));
  }
}

}  // namespace

void rename_entries(Archive& archive, const Renames& renames) {
  const std::vector<size_t> data_owners = find_data_owners(archive);
  const std::vector<Entry> old = std::exchange(archive.entries, {});
  std::vector<Entry> renamed = old;
  std::map<std::string, size_t> old_directories;
  std::map<std::string, size_t> directories;
  std::set<std::string> in_use;
  for (size_t i = 0; i < old.size(); ++i) {
    Entry& entry = renamed[i];
    entry.name = renames.apply(i, entry.name);
    if (entry.type == symlink) entry.link = renames.apply(i, entry.link);
    if (entry.type == hard_link) entry.link = renames.apply(data_owners[i], entry.link);
    in_use.insert(parent_of(entry));
    if (!S_ISDIR(full_mode(entry))) continue;
    old_directories[clean_path(old[i].name)] = i;
    directories[clean_path(entry.name)] = i;
  }
  // An entry that moves to another directory needs that one in front of it. It gets the metadata of the old one.
  std::map<size_t, Entry> new_parents;
  std::set<size_t> emptied;
  for (size_t i = 0; i < old.size(); ++i) {
    const auto from = old_directories.find(parent_of(old[i]));
    if (from == old_directories.end() || clean_path(renamed[from->second].name) == parent_of(renamed[i])) continue;
    const auto known = directories.find(parent_of(renamed[i]));
    Entry& parent = new_parents[i] = renamed[known != directories.end() ? known->second : from->second];
    if (known == directories.end())
      parent.name = std::string(directory_of(renamed[i].name)) + (parent.name.ends_with('/') ? "/" : "");
    if (!in_use.contains(from->first) && has_same_access(parent, old[from->second])) emptied.insert(from->second);
  }
  if (!renames.may_repeat_names) check_merged_files(old, renamed);
  std::map<std::string, size_t> written;
  const auto write_once = [&](Entry entry, bool is_new) {
    const auto [first, is_first] = written.try_emplace(clean_path(entry.name), archive.entries.size());
    if (is_first || !is_new || !repeats(entry, archive.entries[first->second]))
      archive.entries.push_back(std::move(entry));
  };
  std::set<std::string> new_names;
  for (size_t i = 0; i < old.size(); ++i) {
    if (new_parents.contains(i)) new_names.insert(clean_path(new_parents.at(i).name));
    if (renamed[i].name != old[i].name) new_names.insert(clean_path(renamed[i].name));
  }
  for (size_t i = 0; i < old.size(); ++i) {
    if (new_parents.contains(i)) write_once(new_parents.at(i), true);
    if (!emptied.contains(i)) write_once(renamed[i], new_names.contains(clean_path(renamed[i].name)));
  }
}

}  // namespace canon::tar
