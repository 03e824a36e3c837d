#include "workspace/operands.h"

#include <unistd.h>

#include <unordered_set>

#include "support/text/path.h"

namespace canon {

Operands::Operands(const std::vector<std::string>& paths, const Policy& policy) : policy_(policy) {
  for (const std::string& path : paths) {
    FileResult result;
    result.attempt([&] { is_directory(path) ? add_tree(path) : add_file(path); });
    if (!result.error.empty()) targets_.push_back({path, nullptr, 0, true, result.error});
  }
}

const Directory& Operands::open(const std::string& root, Directory::Reach reach) {
  return *pointers_.emplace_back(
      &directories_.emplace_back(root, Location(root), reach, policy_, Directory::Company::other_operands));
}

void Operands::add_file(const std::string& path) {
  const std::string real = kind_of(link_status(path)) == FileKind::symlink ? real_path(path) : path;
  const std::string parent = openable_directory_of(real);
  const auto [known, is_new] = around_.try_emplace(real_path(parent));
  if (is_new && ::access(parent.c_str(), R_OK) == 0) known->second = &open(parent, Directory::Reach::top_only);
  const std::optional<size_t> entry = known->second != nullptr ? known->second->find(base_name(real)) : std::nullopt;
  targets_.push_back({real, entry ? known->second : nullptr, entry.value_or(0), true});
}

void Operands::add_tree(const std::string& path) {
  const Directory& tree = open(path, Directory::Reach::whole_tree);
  const std::unordered_set<std::string> leftovers(tree.leftovers().begin(), tree.leftovers().end());
  for (size_t i = 0; i < tree.size(); ++i) {
    const TreeEntry& entry = tree.entries()[i];
    std::string entry_path = tree.path(i);
    if ((entry.kind == FileKind::regular || !entry.error.empty()) && !tree.is_excluded(i) &&
        !leftovers.contains(entry_path))
      targets_.push_back({std::move(entry_path), &tree, i, false, entry.error});
  }
}

std::map<std::string, timespec> Operands::directory_times() const {
  std::map<std::string, timespec> times;
  const auto add = [&](const std::string& path) {
    if (const std::optional<FileStatus> status = status_if_exists(path)) times.try_emplace(path, status->st_mtim);
  };
  for (const Directory& tree : directories_) {
    if (!tree.is_whole()) continue;
    add(tree.root() + "/.");
    for (size_t i = 0; i < tree.size(); ++i) {
      if (tree.entries()[i].kind == FileKind::directory && !tree.is_excluded(i)) add(tree.path(i));
    }
  }
  return times;
}

void Operands::link() {
  const Scope* all = nullptr;
  for (const Directory& directory : directories_) {
    if (directories_.size() > 1) all = &scopes_.emplace_back(Scope{&directory.links(), Scope::no_entry, all});
  }
  for (Directory& directory : directories_) directory.join(all);
  add_lists_beside_files();
  if (targets_.size() > 1 && (directories_.size() > 1 || !around_.empty())) drop_repeats();
}

// A named list brings its files along, and a named file its lists.
void Operands::add_lists_beside_files() {
  std::set<std::pair<const Plan::Group*, bool>> seen;
  for (size_t i = 0, count = targets_.size(); i < count; ++i) {
    const Directory* directory = targets_[i].named ? targets_[i].directory : nullptr;
    const Plan::Group* group = directory != nullptr ? directory->links().plan().group_of(targets_[i].entry) : nullptr;
    if (group == nullptr) continue;
    const Plan& plan = directory->links().plan();
    const bool is_list = plan.is_list(targets_[i].entry);
    if (!seen.emplace(group, is_list).second) continue;
    for (const size_t entry : group->files) {
      if (is_list || plan.is_list(entry)) targets_.push_back({directory->path(entry), directory, entry});
    }
  }
}

void Operands::drop_repeats() {
  std::unordered_set<std::string> seen;
  std::erase_if(targets_, [&](const Target& target) {
    return target.directory != nullptr && !seen.insert(target.directory->path_on_disk(target.entry)).second;
  });
}

}  // namespace canon
