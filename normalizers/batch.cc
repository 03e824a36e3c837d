#include "normalizers/batch.h"

#include <fmt/core.h>

#include "normalizers/mirror.h"
#include "support/atomic_file.h"
#include "support/parallel.h"
#include "support/path.h"

namespace canon {
namespace {

// The recorded stamp, if the file still has the recorded content. A copy or a restore changes only its ctime.
std::optional<FileStamp> stamp_if_unchanged(const std::string& path, const FileStamp& recorded) {
  const std::optional<FileStatus> status = status_if_exists(path);
  if (!status) return std::nullopt;
  const FileStamp now = FileStamp::of(*status, recorded.sha256);
  if (now.size != recorded.size || now.mode != recorded.mode || now.modified != recorded.modified) return std::nullopt;
  return now == recorded || sha256_hex(read_file(path)) == recorded.sha256 ? std::optional(now) : std::nullopt;
}

std::string vouchers_in(const Folder& source, const Policy& policy) {
  std::string listed;
  for (const TreeEntry& entry : source.entries()) {
    if (!policy.heeds_checksum_files || !is_batch_input(entry) || !Siblings::may_vouch(entry.name)) continue;
    const FileStatus status = status_if_exists(source.path(entry)).value_or(FileStatus{});
    listed += fmt::format("{} {} {}\n", entry.name, status.st_size, status.st_mtim.tv_sec);
  }
  return sha256_hex(Blob(std::move(listed)));
}

// Those of shards that still run are locked, and stay.
void clear_old_temporaries(const std::string& destination) {
  std::vector<std::string> paths;
  for (const TreeEntry& entry : list_tree(destination)) {
    if (is_temporary_name(entry.name)) paths.push_back(join_path(destination, entry.name));
  }
  clear_leftovers(paths);
}

class Batch {
 public:
  Batch(const std::string& source, const std::string& destination, Shard shard, const Policy& policy,
        const BatchSinks& sinks)
      : mirror_(naming_failures(source, [&] { return Mirror(source, destination, policy, true); })),
        journal_(destination, shard),
        records_(read_journals(destination)),
        settings_(settings_of(policy)),
        vouchers_(vouchers_in(mirror_.source(), policy)),
        sinks_(sinks) {
    for (const TreeEntry& entry : mirror_.source().entries()) {
      if (!is_batch_input(entry) || !shard.holds(entry.name)) continue;
      if (policy.drop_excluded && mirror_.source().is_excluded(entry)) continue;
      const FileStatus status = status_if_exists(mirror_.source().path(entry)).value_or(FileStatus{});
      tasks_.push_back({&entry, static_cast<u64>(status.st_size)});
      ++progress_.files;
      progress_.bytes += tasks_.back().size;
    }
    clear_old_temporaries(destination);
  }

  BatchProgress run() {
    const ResultSink report = [this](const FileResult& result) {
      const std::scoped_lock lock(mutex_);
      if (!result.path.empty()) sinks_.report(result);
    };
    mirror_.copy_structure(report);
    parallel_in_order(tasks_.size(), [this](size_t i) { return work_on(tasks_[i]); }, report);
    mirror_.finish(report);
    journal_.sync();
    return progress_;
  }

 private:
  struct Task {
    const TreeEntry* entry;
    u64 size;
  };

  // A new or changed checksum file may now vouch for the input, or have stopped doing so.
  bool is_affected_by_vouchers(const TreeEntry& entry, const Record& record) const {
    if (record.vouchers == vouchers_ || record.format.empty()) return false;
    if (record.input.sha256 == record.output.sha256) return !record.remarks.empty();
    const Siblings* siblings = mirror_.source().siblings();
    return siblings != nullptr && siblings->voucher_for(entry.name, read_file(mirror_.source().path(entry)));
  }

  bool resume(const TreeEntry& entry, const Record& record) {
    if (!record.error.empty() || record.settings != settings_) return false;
    const std::optional<FileStamp> input = stamp_if_unchanged(mirror_.source().path(entry), record.input);
    const auto output = input ? stamp_if_unchanged(mirror_.destination_of(entry), record.output) : std::nullopt;
    if (!input || !output || is_affected_by_vouchers(entry, record)) return false;
    if (*input == record.input && *output == record.output && record.vouchers == vouchers_) return true;
    Record refreshed = record;
    refreshed.input = *input;
    refreshed.output = *output;
    append(std::move(refreshed));
    return true;
  }

  Record mirror(const TreeEntry& entry, FileResult& result) const {
    const InputFile file(result.path);
    Record record;
    record.input = FileStamp::of(file.status(), sha256_hex(file.content()));
    const Blob output = mirror_.copy_file(entry, file, result);
    record.output = FileStamp::of(file_status(mirror_.destination_of(entry)),
                                  result.changed ? sha256_hex(output) : record.input.sha256);
    record.format = result.format;
    record.passes.assign(result.applied.begin(), result.applied.end());
    record.is_bad = result.is_bad();
    for (const Notice& notice : result.notices) {
      record.remarks.push_back(
          {std::string(notice.kind_name()), entry.name + notice.path.substr(result.path.size()), notice.message()});
    }
    return record;
  }

  void append(Record record) {
    record.settings = settings_;
    record.vouchers = vouchers_;
    journal_.append(std::move(record));
  }

  FileResult work_on(const Task& task) {
    const TreeEntry& entry = *task.entry;
    const std::string name = journal_name(entry.name);
    const auto found = records_.find(name);
    const Record* earlier = found == records_.end() ? nullptr : &found->second;
    FileResult result;
    result.path = mirror_.source().path(entry);
    result.named = true;
    Record record;
    bool resumed = false;
    result.attempt([&] {
      resumed = earlier != nullptr && resume(entry, *earlier);
      if (!resumed) record = mirror(entry, result);
    });
    record.name = name;
    record.error = result.error;
    const bool failed_as_before = earlier != nullptr && !record.error.empty() && earlier->error == record.error;
    if (!resumed && !failed_as_before) append(std::move(record));
    advance(task.size, resumed);
    if (!resumed) return result;
    if (!earlier->is_bad || earlier->remarks.empty()) return {};
    result.error = earlier->remarks[0].message;
    return result;
  }

  void advance(u64 size, bool resumed) {
    const std::scoped_lock lock(mutex_);
    ++progress_.files_done;
    progress_.bytes_done += size;
    progress_.files_resumed += resumed ? 1 : 0;
    progress_.bytes_resumed += resumed ? size : 0;
    sinks_.progress(progress_);
  }

  Mirror mirror_;
  JournalWriter journal_;
  Records records_;
  std::string settings_;
  std::string vouchers_;
  const BatchSinks& sinks_;
  std::vector<Task> tasks_;
  std::mutex mutex_;
  BatchProgress progress_;
};

}  // namespace

bool is_batch_input(const TreeEntry& entry) {
  return entry.kind == FileKind::regular && !is_inside(entry.name, journal_folder);
}

BatchProgress run_batch(const std::string& source, const std::string& destination, Shard shard, Policy policy,
                        const BatchSinks& sinks) {
  policy.name_passes = true;
  return Batch(source, destination, shard, policy, sinks).run();
}

}  // namespace canon
