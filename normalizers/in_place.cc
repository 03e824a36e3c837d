#include "normalizers/in_place.h"

#include <sys/xattr.h>
#include <unistd.h>

#include <deque>
#include <unordered_set>

#include "normalizers/registry.h"
#include "support/atomic_file.h"
#include "support/parallel.h"
#include "support/path.h"

namespace canon {
namespace {

struct Target {
  std::string path;
  const Folder* folder;  // null when a named file's folder cannot be listed
  bool named;
  std::string error;

  std::string_view name() const {
    if (named) return base_name(path);
    return std::string_view(path).substr(folder->root().size() + (folder->root().ends_with('/') ? 0 : 1));
  }
  Place place() const { return {path, name(), folder != nullptr ? folder->siblings() : nullptr}; }
};

class InPlaceRun {
 public:
  InPlaceRun(const Policy& policy, const InPlaceOptions& options, const ResultSink& report)
      : policy_(policy), options_(options), report_(report) {}

  void run(const std::vector<std::string>& paths) {
    for (const std::string& path : paths) {
      FileResult result;
      result.attempt([&] { add(path); });
      if (!result.error.empty()) targets_.push_back({path, nullptr, true, result.error});
    }
    if (paths.size() > 1) drop_repeats();
    if (!options_.check) clear_old_temporaries();
    parallel_in_order(
        targets_.size(), [&](size_t index) { return normalize(index); },
        [&](const FileResult& result) {
          if (result.changed) rewritten_.insert(result.path);
          if (!result.format.empty() || !result.error.empty()) report_(result);
        });
    restore_folder_times();
    if (!policy_.touch && !policy_.enables(umask_pass.name)) return;
    for (const Folder* tree : trees_) {
      fix_metadata(*tree, tree->root() + "/.", true);
      for (const TreeEntry& entry : tree->entries()) {
        if (!tree->is_excluded(entry)) fix_metadata(*tree, tree->path(entry), false);
      }
    }
  }

 private:
  void add(const std::string& path) {
    const FileStatus status = file_status(path);
    if (kind_of(status) != FileKind::folder) {
      const std::string real = kind_of(link_status(path)) == FileKind::symlink ? real_path(path) : path;
      if (!policy_.is_excluded(path) && !is_temporary_name(path))
        targets_.push_back({real, folder_around(real), true, {}});
      return;
    }
    const Folder& tree = folders_.emplace_back(path, Folder::Reach::whole_tree, policy_);
    trees_.push_back(&tree);
    folder_times_.emplace_back(path + "/.", status.st_mtim);
    for (const TreeEntry& entry : tree.entries()) {
      if (tree.is_excluded(entry)) continue;
      if (entry.kind == FileKind::regular || !entry.error.empty())
        targets_.push_back({tree.path(entry), &tree, false, entry.error});
      if (const auto folder = entry.kind == FileKind::folder ? status_if_exists(tree.path(entry)) : std::nullopt) {
        folder_times_.emplace_back(tree.path(entry), folder->st_mtim);
      }
    }
  }

  const Folder* folder_around(const std::string& file) {
    const auto [known, is_new] = around_.try_emplace(openable_folder_of(file));
    if (is_new && ::access(known->first.c_str(), R_OK) == 0)
      known->second = &folders_.emplace_back(known->first, Folder::Reach::top_only, policy_);
    return known->second;
  }

  void drop_repeats() {
    std::map<const Folder*, std::string> real_roots;
    for (const Folder& folder : folders_) real_roots[&folder] = real_path(folder.root());
    std::unordered_set<std::string> seen;
    std::erase_if(targets_, [&](const Target& target) {
      return target.folder != nullptr && !seen.insert(join_path(real_roots[target.folder], target.name())).second;
    });
  }

  void clear_old_temporaries() const {
    std::vector<std::string> paths;
    for (const Folder& folder : folders_)
      paths.insert(paths.end(), folder.temporary_files().begin(), folder.temporary_files().end());
    if (paths.empty()) return;
    for (const Folder& folder : folders_) {
      for (const TreeEntry& entry : folder.entries()) paths.push_back(folder.path(entry));
    }
    clear_leftovers(paths);
  }

  // The targets that are names of the same file. They are looked up once, before any such file is replaced.
  std::vector<size_t> names_of(size_t index, const InputFile& file) {
    if (file.status().st_nlink == 1) return {index};
    const std::scoped_lock lock(links_mutex_);
    if (inodes_.empty()) {
      inodes_.resize(targets_.size());
      for (size_t i = 0; i < targets_.size(); ++i) {
        const FileStatus status = status_if_exists(targets_[i].path).value_or(FileStatus{});
        if (status.st_nlink > 1) links_[inodes_[i] = {status.st_dev, status.st_ino}].push_back(i);
      }
    }
    const auto found = links_.find(inodes_[index]);
    return found == links_.end() ? std::vector{index} : found->second;
  }

  Outcome find_obstacle(const InputFile& file, const std::vector<size_t>& names) const {
    if (names.size() < file.status().st_nlink)
      return Declined{"it has a hard link outside the paths given", "name that one too, or use -o"};
    if (!policy_.heeds_checksum_files) return std::nullopt;
    if (::fgetxattr(file.descriptor().number(), "security.ima", nullptr, 0) > 0)
      return Declined{"its security.ima attribute vouches for its bytes", {}};
    for (const size_t other : std::span(names).subspan(1)) {
      const Place place = targets_[other].place();
      if (place.siblings != nullptr && place.siblings->voucher_for(place.name, file.content())) {
        return Declined{"a checksum or signature vouches for its hard link " + place.path, {}};
      }
    }
    return std::nullopt;
  }

  void normalize_once(size_t index, FileResult& result) {
    const Target& target = targets_[index];
    const InputFile file(target.path);
    if (file.status().st_nlink > 1 && find_handler(file.content(), target.name()) == nullptr) return;
    const std::vector<size_t> names = names_of(index, file);
    if (names[0] != index) return;
    Trace trace = canonicalize(file.content(), target.place(), policy_);
    result.take_from(trace);
    if (!result.changed) return;
    if (!file.is_still_at(target.path)) throw InputChanged();
    if (const Outcome obstacle = find_obstacle(file, names)) {
      result.changed = false;
      result.notices = {{Notice::Kind::declined, target.path, obstacle->reason, obstacle->way_out, {}}};
      return;
    }
    std::vector<std::string> paths;
    paths.reserve(names.size());
    for (const size_t name : names) paths.push_back(targets_[name].path);
    if (!options_.check) replace_file(file, paths, trace.output, options_.sync);
  }

  FileResult normalize(size_t index) {
    FileResult result;
    result.path = targets_[index].path;
    result.named = targets_[index].named;
    result.error = targets_[index].error;
    if (!result.error.empty()) return result;
    result.attempt([&] {
      try {
        normalize_once(index, result);
      } catch (const InputChanged&) {
        normalize_once(index, result);  // Usually another canon got there first.
      }
    });
    return result;
  }

  // Renaming a file into a folder moves the folder's time, which would be new noise.
  void restore_folder_times() const {
    if (options_.check || rewritten_.empty()) return;
    for (const auto& folder : folder_times_) {
      FileResult().attempt([&] {  // Only the owner may, and others lose nothing by it.
        if (file_status(folder.first).st_mtim != folder.second) set_time(folder.first, folder.second);
      });
    }
  }

  void fix_metadata(const Folder& tree, const std::string& path, bool is_root) {
    FileResult result;
    result.path = is_root ? tree.root() : path;
    result.attempt([&] {
      const FileStatus status = link_status(path);
      const mode_t mode = is_root ? status.st_mode : tree.fixed_mode(status);
      const timespec time = tree.fixed_time(status);
      result.changed = (mode != status.st_mode || time != status.st_mtim) && !rewritten_.contains(path);
      if (!options_.check && mode != status.st_mode) set_mode(path, mode);
      if (!options_.check && time != status.st_mtim) set_time(path, time);
    });
    if (result.changed || !result.error.empty()) report_(result);
  }

  const Policy& policy_;
  const InPlaceOptions& options_;
  const ResultSink& report_;
  std::deque<Folder> folders_;
  std::vector<const Folder*> trees_;
  std::map<std::string, const Folder*> around_;
  std::vector<std::pair<std::string, timespec>> folder_times_;
  std::vector<Target> targets_;
  std::unordered_set<std::string> rewritten_;

  using Inode = std::pair<dev_t, ino_t>;
  std::mutex links_mutex_;
  std::vector<Inode> inodes_;
  std::map<Inode, std::vector<size_t>> links_;
};

}  // namespace

void normalize_in_place(const std::vector<std::string>& paths, const Policy& policy, const InPlaceOptions& options,
                        const ResultSink& report) {
  InPlaceRun(policy, options, report).run(paths);
}

}  // namespace canon
