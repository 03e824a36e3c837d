#include "workspace/operands.h"

#include <unistd.h>

#include <unordered_set>

#include "support/text/path.h"

namespace canon {

Operands::Operands(const std::vector<std::string>& paths, const Policy& policy) : policy_(policy) {
  for (const std::string& path : paths) {
    // Operands stay apart under --exclude, since a pattern may match below one of them and not below another.
    if (paths.size() == 1 || policy.excludes_anything()) break;
    FileResult().attempt([&] {
      if (is_directory(path) && ::access(path.c_str(), R_OK) == 0) named_paths_.try_emplace(real_path(path), path);
    });
  }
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

const Directory& Operands::open_named_tree(const std::string& real) {
  const Directory*& tree = named_trees_[real];
  if (tree == nullptr) tree = &open(named_paths_.at(real), Directory::Reach::whole_tree);
  return *tree;
}

// A file has to be an entry of only one tree, or it could not change together with its lists and its debug file.
std::optional<DirectoryEntry> Operands::find_in_named_tree(const std::string& path) {
  const std::string real = named_paths_.empty() ? "" : real_path(path);
  for (size_t end = 0; (end = real.find('/', end + 1)) != std::string::npos;) {
    if (!named_paths_.contains(real.substr(0, end))) continue;
    const Directory& tree = open_named_tree(real.substr(0, end));
    if (const std::optional<size_t> entry = tree.find(real.substr(end + 1))) return DirectoryEntry{&tree, *entry};
  }
  return std::nullopt;
}

void Operands::add_file(const std::string& path) {
  const std::string real = kind_of(link_status(path)) == FileKind::symlink ? real_path(path) : path;
  if (const std::optional<DirectoryEntry> found = find_in_named_tree(real))
    return targets_.push_back({found->directory->path(found->entry), found->directory, found->entry, true});
  const std::string parent = openable_directory_of(real);
  const auto [known, is_new] = around_.try_emplace(real_path(parent));
  if (is_new && ::access(parent.c_str(), R_OK) == 0) known->second = &open(parent, Directory::Reach::top_only);
  const std::optional<size_t> entry = known->second != nullptr ? known->second->find(base_name(real)) : std::nullopt;
  targets_.push_back({real, entry ? known->second : nullptr, entry.value_or(0), true});
}

void Operands::add_tree(const std::string& path) {
  if (find_in_named_tree(path)) return;
  const Directory& tree = named_paths_.contains(real_path(path)) ? open_named_tree(real_path(path))
                                                                 : open(path, Directory::Reach::whole_tree);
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
  if (targets_.size() > 1 && (directories_.size() > 1 || !around_.empty() || !named_paths_.empty())) drop_repeats();
}

// A named list brings its files along, and a named file its lists.
void Operands::add_lists_beside_files() {
  std::set<std::pair<const Plan::Group*, bool>> seen;
  for (size_t i = 0, count = targets_.size(); i < count; ++i) {
    const Directory* directory = targets_[i].directory;
    if (directory == nullptr || directory->is_whole()) continue;
    const Plan& plan = directory->links().plan();
    const Plan::Group* group = plan.group_of(targets_[i].entry);
    if (group == nullptr) continue;
    const bool is_list = plan.is_list(targets_[i].entry);
    if (!seen.emplace(group, is_list).second) continue;
    for (const size_t entry : group->files) {
      if (is_list || plan.is_list(entry)) targets_.push_back({directory->path(entry), directory, entry});
    }
  }
}

void Operands::drop_repeats() {
  std::unordered_map<std::string, size_t> places;
  for (Target& target : std::exchange(targets_, {})) {
    const size_t place =
        target.directory == nullptr
            ? targets_.size()
            : places.try_emplace(target.directory->path_on_disk(target.entry), targets_.size()).first->second;
    if (place == targets_.size())
      targets_.push_back(std::move(target));
    else
      targets_[place].named = targets_[place].named || target.named;
  }
}

}  // namespace canon
