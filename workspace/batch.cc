#include "workspace/batch.h"

#include <fmt/core.h>

#include "normalizers/linked/pyc_source.h"
#include "support/os/atomic_file.h"
#include "support/os/parallel.h"
#include "support/os/transaction.h"
#include "support/text/path.h"
#include "support/text/text.h"
#include "workspace/batch_history.h"

namespace canon {
namespace {

// A temporary file of a mirror may stand for a target that is not there yet, so SRC tells which names are canon's.
void clear_old_temporaries(const Mirror& mirror, const std::string& destination) {
  std::vector<std::string> paths;
  for (const TreeEntry& entry : list_tree(destination)) {
    if (temporary_tag(entry.name)) paths.push_back(join_path(destination, entry.name));
  }
  if (paths.empty()) return;
  for (const Target& file : mirror.files()) {
    if (!temporary_tag(file.path)) paths.push_back(mirror.destination_of(mirror.source().name(file.entry)));
  }
  recover(find_leftovers(paths));
}

void report_orphan(const std::string& path, std::string_view consequence, const ResultSink& report) {
  FileResult result;
  result.path = path;
  result.notices = {{Notice::Kind::stale, Location(path),
                     fmt::format("the original is gone from the source, and {}", consequence),
                     "delete it unless you need it"}};
  if (link_status_if_exists(path)) report(result);
}

// Shards share out the jobs by the name of their first file. A job is done again as a whole, or not at all. The lists
// of a repository belong to no shard: each run writes them if it finds all their files done.
class Batch {
 public:
  Batch(const std::string& source, std::string destination, Shard shard, const Policy& policy, const BatchSinks& sinks)
      : destination_(std::move(destination)),
        mirror_(naming_failures(source,
                                [&] {
                                  return Mirror(source, destination_, policy,
                                                {true, fmt::format("{}/{}/replaced", destination_, journal_directory)});
                                })),
        source_(mirror_.source()),
        shard_(shard),
        history_(mirror_, destination_, shard, policy),
        sinks_(sinks) {
    clear_old_temporaries(mirror_, destination_);
  }

  BatchProgress run() {
    const ResultSink report = [this](const FileResult& result) {
      const std::scoped_lock lock(mutex_);
      if (!result.path.empty()) sinks_.report(result);
    };
    const auto work_through = [&](const std::vector<Task>& tasks) {
      parallel_in_order(
          tasks.size(), [&](size_t i) { return work_on(tasks[i]); },
          [&](const std::vector<FileResult>& results) { std::ranges::for_each(results, report); });
    };
    mirror_.copy_structure(report);
    const std::vector<Task> first = first_tasks();
    for (const Group& group : mirror_.walk().groups()) {
      for (const Job& job : group.last) count(!group.is_divisible && holds(group.first_target) ? job : Job{});
    }
    work_through(first);
    work_through(last_tasks());
    report_orphans(report);
    report_orphaned_caches(report);
    mirror_.finish(report);
    history_.close();
    return progress_;
  }

 private:
  struct Task {
    size_t target;
    const Job* job = nullptr;      // null when the target is alone
    std::string depends = {};      // stands for the other files of the job, and for the outputs that it needs
    const Group* group = nullptr;  // whose other jobs the lists follow
  };

  size_t entry_of(size_t target) const { return mirror_.files()[target].entry; }
  bool holds(size_t target) const { return shard_.holds(source_.name(entry_of(target))); }

  // canon keeps the copy of a file that has left SRC. If that copy was rewritten, the rest of its group has moved on.
  void report_orphans(const ResultSink& report) const {
    std::set<std::string> present;
    for (size_t entry = 0; entry < source_.size() && !redone_groups_.empty(); ++entry)
      present.insert(journal_name(source_.name(entry)));
    std::set<std::string> orphans;
    for (const auto& [name, record] : history_.records()) {
      if (redone_groups_.contains(record.group) && !present.contains(name) &&
          record.input.sha256 != record.output.sha256)
        orphans.insert(mirror_.destination_of(record.output_name.empty() ? name : record.output_name));
    }
    for (const std::string& path : orphans)
      report_orphan(path, "the files that referred to this copy by its digest or build-id no longer do", report);
  }

  // --touch gives each version of a Python source the same mtime, so the cache of an earlier one may look current.
  void report_orphaned_caches(const ResultSink& report) const {
    for (const auto& [name, record] : history_.records()) {
      if (!is_bytecode_name(name) || source_.find(name)) continue;
      const std::optional<size_t> source = find_source(source_, name);
      if (source && source_.fixed_time(*source) != source_.status(*source).st_mtim)
        report_orphan(mirror_.destination_of(name), "Python may load this copy in place of newer code", report);
    }
  }

  // The entries that a job works on. All names of a hard-linked file go with the first.
  std::vector<size_t> entries_of(const Job& job) const {
    std::vector<size_t> entries;
    for (const size_t target : job.targets) {
      if (source_.first_name_of(entry_of(target)) == entry_of(target)) entries.push_back(entry_of(target));
    }
    return entries;
  }

  void count(const Job& job) {
    for (const size_t entry : entries_of(job)) {
      progress_.files += 1 + mirror_.further_names(entry).size();
      progress_.bytes += static_cast<u64>(source_.status(entry).st_size);
    }
  }

  Task task_for(const Job& job, std::string needed_outputs = {}) const {
    if (job.targets.size() == 1 && job.lists == nullptr) return {job.targets[0], &job};
    std::string text = std::move(needed_outputs);
    for (const size_t target : job.targets) {
      const FileFingerprint file = FileFingerprint::of(source_.status(entry_of(target)), "");
      text += fmt::format("{} {} {};", source_.name(entry_of(target)), file.size, file.modified);
    }
    for (const DirectoryEntry& named : job.renamable)
      text += fmt::format("{} {};", source_.name(named.entry), source_.link_target(named.entry));
    // A signature that comes or goes changes what becomes of a whole group.
    return {job.targets[0], &job, sha256_hex(Blob(text + (job.lists != nullptr ? history_.lists_fingerprint() : "")))};
  }

  std::vector<Task> first_tasks() {
    std::vector<Task> tasks;
    for (size_t target = 0; target < mirror_.files().size(); ++target) {
      const Group* group = mirror_.walk().group_of(target);
      if (!is_batch_input(source_.entries()[entry_of(target)])) continue;
      if (group == nullptr && holds(target)) {
        tasks.push_back({target});
        count({{target}});
      }
      for (const Job& job :
           group != nullptr && group->first_target == target ? std::span(group->jobs) : std::span<const Job>()) {
        if (!holds(group->is_divisible ? job.targets[0] : target)) continue;
        tasks.push_back(task_for(job));
        count(job);
      }
    }
    return tasks;
  }

  // The digests of the outputs of all jobs but the last ones. None while some are missing or outdated.
  std::optional<std::string> finished_outputs(const Group& group) const {
    std::string digests;
    for (const Job& job : group.jobs) {
      const std::string depends = task_for(job).depends;
      for (const size_t entry : entries_of(job)) {
        const std::optional<Record> record = done_.contains(entry) ? done_.at(entry) : history_.resume(entry, depends);
        if (!record || !record->error.empty()) return std::nullopt;
        digests += record->output.sha256;
      }
    }
    return digests;
  }

  std::vector<Task> last_tasks() {
    std::vector<Task> tasks;
    bool has_read_others = shard_.count == 1;
    for (const Group& group : mirror_.walk().groups()) {
      if (group.last.empty() || (!group.is_divisible && !holds(group.first_target))) continue;
      if (group.is_divisible && !std::exchange(has_read_others, true)) history_.read_again();
      std::optional<std::string> outputs;
      FileResult().attempt([&] { outputs = finished_outputs(group); });
      for (const Job& job : group.last) {
        if (!outputs) progress_.lists_waiting += job.targets.size();
        if (outputs && group.is_divisible) count(job);
        if (outputs) tasks.emplace_back(task_for(job, *outputs)).group = &group;
      }
    }
    return tasks;
  }

  // Lets the plan know the outputs that an earlier run or another shard has written.
  void record_outputs(const Job& lists) const {
    const Plan& plan = source_.links().plan();
    std::set<size_t> own;
    for (const size_t target : lists.targets) own.insert(entry_of(target));
    const std::vector<size_t>& entries = lists.lists->files;
    parallel_for(entries.size(), [&](size_t i) {
      const size_t entry = entries[i];
      const size_t first = source_.first_name_of(entry);
      const Record* record = done_.contains(first) ? &done_.at(first) : history_.earlier_record(first);
      if (own.contains(entry) || plan.is_recorded(entry) || record == nullptr ||
          record->input.sha256 == record->output.sha256)
        return;
      plan.record(entry, read_file(source_.path(entry)),
                  read_file(mirror_.destination_of(history_.output_name(first, *record))));
    });
  }

  Record describe(const Work& work, const Task& task) const {
    const size_t entry = entry_of(work.target);
    const FileResult& result = work.result;
    Record record;
    record.input = FileFingerprint::of(work.file->status(), sha256_hex(work.node.input));
    record.output.sha256 = result.changed ? sha256_hex(work.node.output) : record.input.sha256;
    const bool is_held_back = task.group == nullptr && source_.links().plan().holds_back(entry);
    record.depends = history_.depends_of(entry, task.depends, is_held_back);
    if (const Group* group = mirror_.walk().group_of(work.target))
      record.group = sha256_hex(Blob(std::string(source_.name(entry_of(group->first_target))))).substr(0, 16);
    record.format = result.format;
    record.passes.assign(result.applied.begin(), result.applied.end());
    record.is_bad = result.is_bad();
    for (const Notice& notice : result.notices) {
      const Location below_source = notice.location.moved_to(Location(std::string(source_.name(entry))));
      record.remarks.push_back({std::string(notice.kind_name()), below_source.text(), notice.message()});
    }
    return record;
  }

  // What a job has become: for each of its first names a record, and for each renamed entry its name.
  struct JobResult {
    std::map<size_t, Record> records;
    std::map<size_t, std::string> new_names;
    std::vector<FileResult> results;
  };

  std::optional<JobResult> resume_all(const Job& job, const Task& task) const {
    JobResult outcome;
    for (const size_t entry : entries_of(job)) {
      std::optional<Record> record = history_.resume(entry, task.depends);
      if (!record) return std::nullopt;
      outcome.new_names[entry] = history_.output_name(entry, *record);
      for (const size_t name : mirror_.further_names(entry)) {
        if (history_.earlier_record(name) != nullptr)
          outcome.new_names[name] = history_.output_name(name, *history_.earlier_record(name));
      }
      mirror_.copy_hard_links(entry, outcome.new_names);
      if (record->is_bad && !record->remarks.empty()) {
        outcome.results.emplace_back().path = source_.path(entry);
        outcome.results.back().error = record->remarks[0].message;
      }
      outcome.records[entry] = std::move(*record);
    }
    return outcome;
  }

  JobResult copy_all(const Job& job, const Task& task) {
    JobResult outcome;
    if (job.lists != nullptr) record_outputs(job);
    std::mutex mutex;
    Mirror::Copied copied = mirror_.copy(job, [&](const Work& work) {
      Record record = describe(work, task);
      const std::scoped_lock lock(mutex);
      outcome.records[entry_of(work.target)] = std::move(record);
    });
    const auto failed =
        std::ranges::find_if(copied.results, [](const FileResult& result) { return !result.error.empty(); });
    for (const size_t entry : failed != copied.results.end() ? entries_of(job) : std::vector<size_t>())
      outcome.records[entry].error = failed->error;
    outcome.new_names = std::move(copied.new_names);
    if (failed == copied.results.end()) history_.remove_old_names(job, outcome.new_names);
    outcome.results = std::move(copied.results);
    return outcome;
  }

  std::vector<FileResult> work_on(const Task& task) {
    const Job alone{{task.target}};
    const Job& job = task.job != nullptr ? *task.job : alone;
    if (entries_of(job).empty()) return {};
    JobResult outcome;
    bool resumed = false;
    FileResult whole;
    whole.path = source_.path(entry_of(task.target));
    whole.attempt([&] {
      std::optional<JobResult> earlier = resume_all(job, task);
      resumed = earlier.has_value();
      outcome = resumed ? std::move(*earlier) : copy_all(job, task);
      for (auto& [entry, record] : outcome.records) {
        const std::string name(outcome.new_names.contains(entry) ? outcome.new_names.at(entry) : source_.name(entry));
        if (record.error.empty())
          record.output = FileFingerprint::of(file_status(mirror_.destination_of(name)), record.output.sha256);
      }
    });
    if (!whole.error.empty()) outcome.results = {whole};
    for (const size_t entry : entries_of(job)) {
      Record& record = outcome.records[entry];
      if (!whole.error.empty()) record.error = whole.error;
      finish(entry, record, outcome.new_names, resumed && whole.error.empty(),
             task.group == nullptr && task.job != nullptr);
    }
    for (FileResult& result : outcome.results) result.named = true;
    return std::move(outcome.results);
  }

  void finish(size_t entry, Record record, const std::map<size_t, std::string>& new_names, bool resumed,
              bool is_needed_later) {
    std::vector<size_t> names = mirror_.further_names(entry);
    names.push_back(entry);
    for (const size_t name : names) {
      const bool is_renamed = new_names.contains(name) && new_names.at(name) != source_.name(name);
      record.output_name = is_renamed ? journal_name(new_names.at(name)) : "";
      history_.append(name, record, resumed);
    }
    const auto size = static_cast<u64>(source_.status(entry).st_size);
    const std::scoped_lock lock(mutex_);
    if (const Record* earlier = resumed ? nullptr : history_.earlier_record(entry);
        earlier != nullptr && !earlier->group.empty())
      redone_groups_.insert(earlier->group);
    if (is_needed_later) done_[entry] = std::move(record);
    progress_.files_done += names.size();
    progress_.bytes_done += size;
    progress_.files_resumed += resumed ? names.size() : 0;
    progress_.bytes_resumed += resumed ? size : 0;
    sinks_.progress(progress_);
  }

  std::string destination_;
  Mirror mirror_;
  const Directory& source_;
  Shard shard_;
  BatchHistory history_;
  const BatchSinks& sinks_;
  std::mutex mutex_;
  std::set<std::string> redone_groups_;
  std::map<size_t, Record> done_;  // this run's records of the files that lists will follow
  BatchProgress progress_;
};

}  // namespace

BatchProgress run_batch(const std::string& source, const std::string& destination, Shard shard, Policy policy,
                        const BatchSinks& sinks) {
  policy.record_applied_passes = true;
  return Batch(source, destination, shard, policy, sinks).run();
}

}  // namespace canon
