// Each file is replaced in one transaction with all its hard links. Under --touch, a Python source's new mtime and all
// its bytecode caches go into one transaction too. All other mtimes and modes are set at the end.
#include "workspace/in_place.h"

#include <sys/xattr.h>
#include <unistd.h>

#include <deque>
#include <unordered_set>

#include "normalizers/engine/registry.h"
#include "normalizers/linked/pyc_source.h"
#include "support/os/atomic_file.h"
#include "support/os/parallel.h"
#include "support/os/transaction.h"
#include "support/text/path.h"

namespace canon {
namespace {

struct Target {
  std::string path;
  const Directory* directory = nullptr;  // null when a named file's directory cannot be listed
  size_t entry = 0;
  bool named = false;
  std::string error = {};
};

// A Python source, and the targets that are its caches.
struct CacheGroup {
  const Directory* directory;
  size_t source;
  std::vector<size_t> caches;
};

class InPlaceRun {
 public:
  InPlaceRun(const Policy& policy, const InPlaceOptions& options, const ResultSink& report)
      : policy_(policy), options_(options), report_(report) {}

  void run(const std::vector<std::string>& paths) {
    list(paths);
    if (!options_.check && recover_from_kills()) list(paths);
    for (const Directory& directory : directories_) {
      if (directories_.size() > 1) all_operands_ = &scopes_.emplace_back(Scope{&directory.links(), 0, all_operands_});
    }
    if (policy_.touch) group_caches();
    parallel_in_order(
        targets_.size(), [&](size_t index) { return normalize(index); },
        [&](const std::vector<FileResult>& results) {
          for (const FileResult& result : results) {
            if (result.changed) rewritten_.insert(result.path);
            if (!result.format.empty() || !result.error.empty()) report_(result);
          }
        });
    restore_directory_times();
    for (const Directory* tree : trees_) {
      if (policy_.touch || policy_.enables(umask_pass.name)) fix_metadata(*tree);
    }
  }

 private:
  void list(const std::vector<std::string>& paths) {
    targets_.clear();
    trees_.clear();
    around_.clear();
    directories_.clear();
    for (const std::string& path : paths) {
      FileResult result;
      result.attempt([&] { kind_of(file_status(path)) == FileKind::directory ? add_tree(path) : add_file(path); });
      if (!result.error.empty()) targets_.push_back({path, nullptr, 0, true, result.error});
    }
    if (paths.size() > 1) drop_repeats();
  }

  void add_file(const std::string& path) {
    const std::string real = kind_of(link_status(path)) == FileKind::symlink ? real_path(path) : path;
    const auto [known, is_new] = around_.try_emplace(openable_directory_of(real));
    if (is_new && ::access(known->first.c_str(), R_OK) == 0)
      known->second = &directories_.emplace_back(known->first, Directory::Reach::top_only, policy_);
    const std::optional<size_t> entry = known->second != nullptr ? known->second->find(base_name(real)) : std::nullopt;
    targets_.push_back({real, entry ? known->second : nullptr, entry.value_or(0), true});
  }

  void add_tree(const std::string& path) {
    const Directory& tree = directories_.emplace_back(path, Directory::Reach::whole_tree, policy_);
    trees_.push_back(&tree);
    directory_times_.try_emplace(path + "/.", file_status(path).st_mtim);
    const std::vector<std::string> found = tree.find_leftovers();
    const std::unordered_set<std::string> leftovers(found.begin(), found.end());
    for (size_t i = 0; i < tree.size(); ++i) {
      const TreeEntry& entry = tree.entries()[i];
      std::string entry_path = tree.path(i);
      if (tree.is_excluded(i) || leftovers.contains(entry_path)) continue;
      if (const auto status = entry.kind == FileKind::directory ? status_if_exists(entry_path) : std::nullopt)
        directory_times_.try_emplace(entry_path, status->st_mtim);
      if (entry.kind == FileKind::regular || !entry.error.empty())
        targets_.push_back({std::move(entry_path), &tree, i, false, entry.error});
    }
  }

  void drop_repeats() {
    std::map<const Directory*, std::string> real_roots;
    for (const Directory& directory : directories_) real_roots[&directory] = real_path(directory.root());
    std::unordered_set<std::string> seen;
    std::erase_if(targets_, [&](const Target& target) {
      return target.directory != nullptr &&
             !seen.insert(join_path(real_roots[target.directory], target.directory->name(target.entry))).second;
    });
  }

  // Returns whether there was anything to recover, which outdates the lists of files.
  bool recover_from_kills() {
    std::set<std::string> leftovers;
    for (const Directory& directory : directories_) {
      for (const std::string& path : directory.find_leftovers()) leftovers.insert(real_path(path));
    }
    recover(std::vector(leftovers.begin(), leftovers.end()));
    has_recovered_ = !leftovers.empty();
    return has_recovered_;
  }

  void group_caches() {
    std::map<std::pair<const Directory*, size_t>, size_t> target_of;
    for (size_t i = 0; i < targets_.size(); ++i) target_of.try_emplace({targets_[i].directory, targets_[i].entry}, i);
    for (const Directory* tree : trees_) {
      std::map<size_t, std::vector<size_t>> by_source;  // Touching one name of a source touches all of them.
      for (const auto& [source, caches] : find_bytecode_caches(*tree)) {
        for (const size_t cache : caches) {
          if (target_of.contains({tree, cache}))
            by_source[tree->first_name_of(source)].push_back(target_of[{tree, cache}]);
        }
      }
      for (auto& [source, caches] : by_source) {
        if (tree->fixed_time(source) == tree->status(source).st_mtim) continue;
        for (const size_t cache : caches) group_of_[cache] = groups_.size();
        groups_.push_back({tree, source, std::move(caches)});
      }
    }
  }

  // The targets that are names of the same file. They are looked up once, before any such file is replaced.
  std::vector<size_t> names_of(size_t index, const InputFile& file) {
    const std::scoped_lock lock(mutex_);
    if (inodes_.empty() && file.status().st_nlink == 1) return {index};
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

  std::optional<Refusal> find_obstacle(const InputFile& file, const std::vector<size_t>& names) const {
    if (names.size() < file.status().st_nlink)
      return Refusal{"the file has a hard link outside the paths given", "name that one too, or use -o"};
    if (!policy_.honor_checksum_files) return std::nullopt;
    if (::fgetxattr(file.descriptor().number(), "security.ima", nullptr, 0) > 0)
      return Refusal{"the extended attribute security.ima holds a digest or signature of the file", {}};
    for (const size_t index : std::span(names).subspan(1)) {
      const Target& other = targets_[index];
      if (other.directory == nullptr) continue;
      const Change change{other.directory->name(other.entry), file.content(), file.content(), true};
      if (const auto reason = find_protection({&other.directory->links(), other.entry}, change))
        return Refusal{"the hard link " + other.path + " has to stay as it is: " + *reason, {}};
    }
    return std::nullopt;
  }

  Node canonicalize_target(const Target& target, const Blob& content) const {
    if (!target.named) return target.directory->canonicalize(target.entry, content, all_operands_);
    const Scope scope{target.directory != nullptr ? &target.directory->links() : nullptr, target.entry, all_operands_};
    return canonicalize(
        content, {Location(target.path), base_name(target.path), scope.links != nullptr ? &scope : nullptr}, policy_);
  }

  // Returns false when the file needs a change that it cannot get.
  bool stage(size_t index, FileResult& result, Transaction& transaction) {
    const Target& target = targets_[index];
    const InputFile file(target.path);
    if (file.status().st_nlink > 1 && find_handler(file.content(), base_name(target.path), policy_.form) == nullptr)
      return true;
    const std::vector<size_t> names = names_of(index, file);
    if (names[0] != index) return true;
    Node node = canonicalize_target(target, file.content());
    result.take_from(node);
    if (!result.changed) return !result.is_bad();
    if (!file.is_still_at(target.path)) throw InputChanged();
    if (const std::optional<Refusal> obstacle = find_obstacle(file, names)) {
      result.decline(*obstacle);
      return false;
    }
    std::vector<std::string> paths;
    paths.reserve(names.size());
    for (const size_t name : names) paths.push_back(targets_[name].path);
    if (!options_.check) transaction.replace(file, paths, node.output);
    return true;
  }

  // `results` has one element for each of `indexes`. A failure is put down to the last one that was started.
  void rewrite_together(std::span<const size_t> indexes, const CacheGroup* group, std::vector<FileResult>& results,
                        size_t& current) {
    Transaction transaction(options_.sync);
    bool is_whole = true;
    for (size_t i = 0; i < indexes.size(); ++i) {
      current = i;
      is_whole = stage(indexes[i], results[i], transaction) && is_whole;
    }
    if (group == nullptr) return transaction.commit();
    for (FileResult& result : results) {
      if (!is_whole && result.changed)
        result.decline({"another bytecode cache of the same source cannot be rewritten", {}});
    }
    if (!is_whole) return;
    const Directory& tree = *group->directory;
    if (!options_.check)
      transaction.set_mtime(tree.path(group->source), tree.status(group->source), policy_.clock().epoch);
    transaction.commit();
    const std::scoped_lock lock(mutex_);
    touched_groups_.insert(group);
  }

  std::vector<FileResult> normalize(size_t index) {
    const auto found = group_of_.find(index);
    const CacheGroup* group = found == group_of_.end() ? nullptr : &groups_[found->second];
    const std::span<const size_t> indexes =
        group != nullptr ? std::span(group->caches) : std::span<const size_t>(&index, 1);
    if (indexes[0] != index) return {};
    std::vector<FileResult> results(indexes.size());
    for (size_t i = 0; i < indexes.size(); ++i) {
      results[i].path = targets_[indexes[i]].path;
      results[i].named = targets_[indexes[i]].named;
    }
    FileResult outcome;
    outcome.error = targets_[index].error;
    size_t current = 0;
    outcome.attempt([&] {
      try {
        if (outcome.error.empty()) rewrite_together(indexes, group, results, current);
      } catch (const InputChanged&) {
        // Usually another canon got there first. It may have moved a group's source too, which this run cannot follow.
        if (group != nullptr) throw;
        rewrite_together(indexes, group, results, current);
      }
    });
    results[current].error = outcome.error;
    for (FileResult& result : results) result.changed = result.changed && outcome.error.empty();
    return results;
  }

  // Renaming a file into a directory moves the directory's mtime, which would be new noise.
  void restore_directory_times() const {
    if (options_.check || (rewritten_.empty() && !has_recovered_)) return;
    for (const auto& directory : directory_times_) {
      FileResult().attempt([&] {  // This is best effort: only the owner can set a directory's mtime.
        if (file_status(directory.first).st_mtim != directory.second) set_time(directory.first, directory.second);
      });
    }
  }

  // Which modes file.umask widens depends on all the others, so a half-done change would mislead the next run.
  void fix_modes(const Directory& tree) const {
    FileResult result;
    result.path = tree.root();
    result.attempt([&] {
      Transaction transaction(options_.sync);
      for (size_t i = 0; i < tree.size(); ++i) {
        if (tree.fixed_mode(i) != tree.status(i).st_mode)
          transaction.set_mode(tree.path(i), link_status(tree.path(i)), tree.fixed_mode(i));
      }
      transaction.commit();
    });
    if (!result.error.empty()) report_(result);
  }

  void fix_metadata(const Directory& tree) {
    if (!options_.check) fix_modes(tree);
    std::set<size_t> kept_sources;
    for (const CacheGroup& group : groups_) {
      if (group.directory == &tree && !touched_groups_.contains(&group)) kept_sources.insert(group.source);
    }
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
               kept_sources.contains(tree.first_name_of(i)) ? status.st_mtim : tree.fixed_time(i),
               tree.fixed_mode(i) != status.st_mode);
    }
  }

  void fix_time(const std::string& path, timespec before, timespec after, bool mode_changes) const {
    FileResult result;
    result.path = path;
    result.changed = (mode_changes || before != after) && !rewritten_.contains(path);
    // A named directory may be a symlink, and a plan may have moved a directory's mtime.
    const auto directory = directory_times_.contains(path + "/.") ? path + "/." : path;
    result.attempt([&] {
      const bool may_have_moved = before != after || directory_times_.contains(directory);
      if (!options_.check && may_have_moved && link_status(directory).st_mtim != after) set_time(directory, after);
    });
    if (result.changed || !result.error.empty()) report_(result);
  }

  const Policy& policy_;
  const InPlaceOptions& options_;
  const ResultSink& report_;
  std::deque<Directory> directories_;
  std::deque<Scope> scopes_;
  const Scope* all_operands_ = nullptr;
  std::vector<const Directory*> trees_;
  std::map<std::string, const Directory*> around_;
  std::map<std::string, timespec> directory_times_;
  std::vector<Target> targets_;
  std::vector<CacheGroup> groups_;
  std::map<size_t, size_t> group_of_;  // by target
  std::unordered_set<std::string> rewritten_;
  bool has_recovered_ = false;

  using Inode = std::pair<dev_t, ino_t>;
  std::mutex mutex_;
  std::set<const CacheGroup*> touched_groups_;
  std::vector<Inode> inodes_;
  std::map<Inode, std::vector<size_t>> links_;
};

}  // namespace

void normalize_in_place(const std::vector<std::string>& paths, const Policy& policy, const InPlaceOptions& options,
                        const ResultSink& report) {
  InPlaceRun(policy, options, report).run(paths);
}

}  // namespace canon
