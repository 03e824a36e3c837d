// Each file is replaced in one transaction with all its hard links. Linked files share one transaction: a list and its
// files, a program and its debug file, and under --touch a Python source's new mtime and its bytecode caches.
#include "workspace/in_place.h"

#include <sys/xattr.h>
#include <unistd.h>

#include "normalizers/engine/registry.h"
#include "normalizers/linked/pyc_source.h"
#include "support/os/parallel.h"
#include "support/os/transaction.h"
#include "support/text/path.h"
#include "workspace/in_place_metadata.h"
#include "workspace/operands.h"

namespace canon {
namespace {

// A Python source whose mtime changes.
struct Source {
  const Directory* directory;
  size_t entry;
  std::vector<size_t> caches;  // targets
};

class InPlaceRun {
 public:
  InPlaceRun(const Operands& operands, const Policy& policy, const InPlaceOptions& options, const ResultSink& report)
      : operands_(operands),
        targets_(operands.targets()),
        policy_(policy),
        options_(options),
        report_(report),
        metadata_(policy, options, report) {}

  void run(const std::map<std::string, timespec>& directory_times, bool has_recovered) {
    for (const auto& [path, time] : directory_times) metadata_.remember_directory(path, time);
    const Walk walk(targets_, operands_.directories(), policy_,
                    {[this](size_t target, const InputFile& file) { return names_of(target, file); },
                     [this](const Work& work) { return find_obstacle(work); }, policy_.touch ? tie_caches() : Ties()});
    parallel_in_order(
        targets_.size(), [&](size_t target) { return normalize(walk, target); },
        [&](const std::vector<FileResult>& results) {
          for (const FileResult& result : results) {
            if (result.changed) note([&] { metadata_.note_rewritten(result.path); });
            if (!result.format.empty() || result.changed || !result.error.empty() || !result.notices.empty())
              report_(result);
          }
        });
    metadata_.restore_directory_times(has_recovered);
    for (const Directory* tree : operands_.directories()) {
      if (tree->is_whole() && (policy_.touch || policy_.enables(umask_pass.name))) metadata_.fix(*tree);
    }
  }

 private:
  using Ties = std::vector<std::pair<size_t, size_t>>;
  using Inode = std::pair<dev_t, ino_t>;

  void note(const auto& change) {
    const std::scoped_lock lock(mutex_);
    change();
  }

  Ties tie_caches() {
    std::map<DirectoryEntry, size_t> target_of;
    for (size_t i = 0; i < targets_.size(); ++i) target_of.try_emplace({targets_[i].directory, targets_[i].entry}, i);
    Ties ties;
    for (const Directory* tree : operands_.directories()) {
      if (!tree->is_whole()) continue;
      std::map<size_t, std::vector<size_t>> by_source;  // Touching one name of a source touches all of them.
      for (const auto& [source, caches] : find_bytecode_caches(*tree)) {
        for (const size_t cache : caches) {
          if (target_of.contains({tree, cache}))
            by_source[tree->first_name_of(source)].push_back(target_of[{tree, cache}]);
        }
      }
      for (auto& [source, caches] : by_source) {
        if (tree->fixed_time(source) == tree->status(source).st_mtim) continue;
        for (const size_t cache : caches) ties.emplace_back(caches[0], cache);
        sources_.emplace(caches[0], Source{tree, source, caches});
      }
    }
    return ties;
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
    if (found == links_.end()) return {index};
    // Some formats are known by their names, so the first name that has a format stands for the file.
    std::vector<size_t> names = found->second;
    std::ranges::stable_partition(
        names, [&](size_t name) { return find_handler(file.content(), targets_[name].path, policy_.form) != nullptr; });
    return names;
  }

  std::optional<Refusal> find_obstacle(const Work& work) const {
    if (work.names.size() < work.file->status().st_nlink) {
      if (!work.file->is_still_at(work.result.path)) return std::nullopt;  // The transaction reports that.
      return Refusal{"the file has a hard link outside the paths given", "name that one too, or use -o"};
    }
    // Another run has replaced the file's first name, and its link to the new content waits under this name.
    if (work.names.size() == 1 && link_status_if_exists(temporary_name(work.result.path, work.file->status().st_ino)))
      return Refusal{"another run of canon is replacing this file together with its hard links", {}};
    if (policy_.honor_checksum_files && ::fgetxattr(work.file->descriptor().number(), "security.ima", nullptr, 0) > 0)
      return Refusal{"the extended attribute security.ima holds a digest or signature of the file", {}};
    return std::nullopt;
  }

  Walk::JobResult stage(const Walk& walk, const Job& job, Transaction& transaction) const {
    return walk.run(job, [&](const Work& work) {
      if (!work.node.changed() || options_.check) return;
      std::vector<std::string> paths;
      paths.reserve(work.names.size());
      for (const size_t name : work.names) paths.push_back(targets_[name].path);
      transaction.replace(*work.file, paths, work.node.output);
    });
  }

  std::vector<FileResult> normalize(const Walk& walk, size_t target) {
    if (const Group* group = walk.group_of(target))
      return group->first_target == target ? rewrite_group(walk, *group) : std::vector<FileResult>();
    FileResult result;
    for (int attempt = 0; attempt < 2; ++attempt) {
      Transaction transaction(options_.sync);
      result = std::move(stage(walk, {{target}}, transaction).results[0]);
      bool is_outdated = false;
      result.attempt([&] {
        try {
          if (result.error.empty()) transaction.commit();
        } catch (const InputChanged&) {
          is_outdated = true;  // Usually another canon got there first.
          throw;
        }
      });
      if (!is_outdated) break;
    }
    return {std::move(result)};
  }

  std::vector<FileResult> rewrite_group(const Walk& walk, const Group& group) {
    Transaction transaction(options_.sync);
    std::map<size_t, FileResult> results;
    std::vector<NewName> new_names;
    for (const std::vector<Job>* jobs : {&group.jobs, &group.last}) {
      parallel_for(jobs->size(), [&](size_t i) {
        Walk::JobResult outcome = stage(walk, (*jobs)[i], transaction);
        note([&] {
          for (size_t n = 0; n < outcome.results.size(); ++n)
            results[(*jobs)[i].targets[n]] = std::move(outcome.results[n]);
          std::ranges::move(outcome.names, std::back_inserter(new_names));
        });
      });
    }
    std::vector<const Source*> sources;
    for (const auto& [target, result] : results) {
      const auto [first, last] = sources_.equal_range(target);
      for (auto source = first; source != last; ++source) sources.push_back(&source->second);
    }
    FileResult& first = results.begin()->second;
    const std::optional<Refusal> refusal = find_gap(results, sources);
    if (!refusal && !options_.check) first.attempt([&] { commit(transaction, sources, new_names); });
    const bool is_written = !refusal && first.error.empty();
    std::vector<FileResult> in_order;
    for (auto& [target, result] : results) {
      if (refusal && result.changed && !refusal->reason.empty()) result.decline(*refusal);
      result.changed = result.changed && is_written;
      in_order.push_back(std::move(result));
    }
    for (const Source* source : is_written ? std::vector<const Source*>() : sources)
      note([&] { metadata_.keep_mtime(*source->directory, source->entry); });
    return in_order;
  }

  // Why nothing of the group may be written. The reason is empty when a file's error has said it.
  static std::optional<Refusal> find_gap(const std::map<size_t, FileResult>& results,
                                         const std::vector<const Source*>& sources) {
    if (std::ranges::any_of(results, [](const auto& result) { return !result.second.error.empty(); })) return Refusal{};
    for (const Source* source : sources) {
      for (const size_t cache : source->caches) {
        if (results.at(cache).is_bad() || results.at(cache).is_vetoed)
          return Refusal{"a bytecode cache that has to change with this file cannot be rewritten", {}};
      }
    }
    return std::nullopt;
  }

  void commit(Transaction& transaction, const std::vector<const Source*>& sources,
              const std::vector<NewName>& new_names) {
    for (const Source* source : sources)
      transaction.set_mtime(source->directory->path(source->entry), source->directory->status(source->entry),
                            policy_.clock().epoch);
    std::vector<std::pair<std::string, std::string>> moves;
    for (const auto& [old, name, link_target] : new_names) {
      const Directory& tree = *old.directory;
      const bool is_same = name == tree.name(old.entry) && link_target == tree.link_target(old.entry);
      if (is_same || tree.entries()[old.entry].kind == FileKind::directory) continue;
      const auto& [from, to] = moves.emplace_back(tree.path(old.entry), join_path(tree.root(), name));
      transaction.move(from, to, link_target);
    }
    transaction.commit();
    for (const auto& move : moves) note([&] { metadata_.note_moved(move.first, move.second); });
  }

  const Operands& operands_;
  const std::vector<Target>& targets_;
  const Policy& policy_;
  const InPlaceOptions& options_;
  const ResultSink& report_;
  InPlaceMetadata metadata_;
  std::multimap<size_t, Source> sources_;  // by their first cache

  std::mutex mutex_;
  std::vector<Inode> inodes_;
  std::map<Inode, std::vector<size_t>> links_;
};

// Returns whether there was anything to recover, which outdates the lists of files.
bool recover_from_kills(const Operands& operands, const ResultSink& report) {
  std::set<std::string> leftovers;
  for (const Directory* directory : operands.directories()) {
    for (const std::string& path : directory->leftovers()) leftovers.insert(real_path(path));
  }
  for (const std::string& path : recover(std::vector(leftovers.begin(), leftovers.end()))) {
    report(about_killed_run(
        real_path(path),
        "a killed run was rewriting this file together with others, and canon cannot finish that work, because the "
        "file has been changed or copied since",
        "unless you have rebuilt the whole tree since, check that its checksum lists and images are still right"));
  }
  return !leftovers.empty();
}

void report_pending_recovery(const Operands& operands, const ResultSink& report) {
  for (const Directory* directory : operands.directories()) {
    std::optional<FileResult> warning = directory->is_whole() ? directory->warn_of_leftovers() : std::nullopt;
    if (!warning) continue;
    warning->changed = true;
    report(*warning);
  }
}

}  // namespace

void normalize_in_place(const std::vector<std::string>& paths, const Policy& policy, const InPlaceOptions& options,
                        const ResultSink& report) {
  std::optional<Operands> operands(std::in_place, paths, policy);
  std::map<std::string, timespec> directory_times = operands->directory_times();
  const bool has_recovered = !options.check && recover_from_kills(*operands, report);
  if (has_recovered) directory_times.merge(operands.emplace(paths, policy).directory_times());
  if (options.check) report_pending_recovery(*operands, report);
  operands->link();
  InPlaceRun(*operands, policy, options, report).run(directory_times, has_recovered);
}

}  // namespace canon
