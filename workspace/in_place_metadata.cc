#include "workspace/in_place_metadata.h"

#include "support/os/atomic_file.h"
#include "support/os/transaction.h"
#include "support/text/path.h"

namespace canon {

void InPlaceMetadata::note_moved(const std::string& from, const std::string& to) {
  moved_[from].insert(to);
  if (directory_of(from) != directory_of(to)) moved_[std::string(directory_of(from))].emplace(directory_of(to));
}

std::vector<std::string> InPlaceMetadata::paths_now(const std::string& path) const {
  const auto moved = moved_.find(path);
  if (moved == moved_.end()) return {path};
  std::vector<std::string> paths(moved->second.begin(), moved->second.end());
  paths.push_back(path);
  std::erase_if(paths, [](const std::string& one) { return !link_status_if_exists(one); });
  return paths;
}

void InPlaceMetadata::restore_directory_times(bool has_recovered) const {
  if (options_.check || (rewritten_.empty() && !has_recovered)) return;
  for (const auto& directory : directory_times_) {
    FileResult().attempt([&] {  // This is best effort: only the owner can set a directory's mtime.
      for (const std::string& path : paths_now(directory.first)) {
        if (file_status(path).st_mtim != directory.second) set_time(path, directory.second);
      }
    });
  }
}

// Which modes file.umask widens depends on all the others, so a half-done change would mislead the next run.
void InPlaceMetadata::fix_modes(const Directory& tree) const {
  FileResult result;
  result.path = tree.root();
  result.attempt([&] {
    Transaction transaction(options_.sync);
    for (size_t i = 0; i < tree.size(); ++i) {
      if (tree.fixed_mode(i) == tree.status(i).st_mode) continue;
      for (const std::string& path : paths_now(tree.path(i)))
        transaction.set_mode(path, link_status(path), tree.fixed_mode(i));
    }
    transaction.commit();
  });
  if (!result.error.empty()) report_(result);
}

void InPlaceMetadata::fix(const Directory& tree) const {
  if (!options_.check) fix_modes(tree);
  const timespec root_time = directory_times_.at(tree.root() + "/.");
  const bool root_moves = policy_.touch && policy_.clock().replaces(root_time.tv_sec);
  fix_time(tree.root(), root_time, root_moves ? timespec{policy_.clock().epoch, 0} : root_time, false);
  for (size_t i = 0; i < tree.size(); ++i) {
    if (const std::string* obstacle = tree.mtime_obstacle(i)) {
      FileResult result;
      result.path = tree.path(i);
      result.decline({*obstacle, {}});
      report_(result);
    }
    const FileStatus& status = tree.status(i);
    if (status.st_mode == 0 || tree.is_excluded(i) || temporary_tag(tree.name(i))) continue;
    fix_time(tree.path(i), status.st_mtim,
             kept_sources_.contains({&tree, tree.first_name_of(i)}) ? status.st_mtim : tree.fixed_time(i),
             tree.fixed_mode(i) != status.st_mode);
  }
}

void InPlaceMetadata::fix_time(const std::string& old_path, timespec before, timespec after, bool mode_changes) const {
  FileResult result;
  result.path = old_path;
  result.changed = result.is_metadata_only = (mode_changes || before != after) && !rewritten_.contains(old_path);
  if (mode_changes) result.applied = {umask_pass.name};
  const std::string named = directory_times_.contains(old_path + "/.") ? old_path + "/." : old_path;
  result.attempt([&] {
    if (options_.check || (before == after && !directory_times_.contains(named))) return;
    for (const std::string& path : paths_now(named)) {
      if (link_status(path).st_mtim != after) set_time(path, after);
    }
  });
  if (result.changed || !result.error.empty()) report_(result);
}

}  // namespace canon
