#include "workspace/batch.h"

#include <fmt/core.h>

#include "normalizers/linked/pyc_source.h"
#include "support/os/atomic_file.h"
#include "support/os/parallel.h"
#include "support/os/transaction.h"
#include "support/text/path.h"
#include "support/text/text.h"
#include "workspace/mirror.h"

namespace canon {
namespace {

// The recorded stamp, if the file still has the recorded content. A copy or a restore changes only its ctime.
std::optional<FileFingerprint> fingerprint_if_unchanged(const std::string& path, const FileFingerprint& recorded) {
  const std::optional<FileStatus> status = status_if_exists(path);
  if (!status) return std::nullopt;
  const FileFingerprint now = FileFingerprint::of(*status, recorded.sha256);
  if (now.size != recorded.size || now.mode != recorded.mode || now.modified != recorded.modified) return std::nullopt;
  return now == recorded || sha256_hex(read_file(path)) == recorded.sha256 ? std::optional(now) : std::nullopt;
}

bool is_as_recorded(const Directory& source, size_t entry, const Record& record) {
  return record.error.empty() && FileFingerprint::of(source.status(entry), record.input.sha256) == record.input;
}

// Looking for lists of digests reads much of SRC, so the last result is used while no file has changed.
std::string fingerprint_of_lists(const Mirror& mirror, const Records& records, const Policy& policy) {
  if (!policy.honor_checksum_files) return sha256_hex({});
  const Directory& source = mirror.source();
  std::set<std::string> known;
  size_t unchanged = 0;
  size_t files = 0;
  for (size_t i = 0; i < source.size(); ++i) {
    if (!is_batch_input(source.entries()[i])) continue;
    ++files;
    const auto found = records.find(journal_name(source.name(i)));
    if (found == records.end() || !is_as_recorded(source, i, found->second)) break;
    ++unchanged;
    known.insert(found->second.lists_fingerprint);
  }
  return unchanged == files && files == records.size() && known.size() == 1 ? *known.begin()
                                                                            : source.links().fingerprint();
}

bool has_private_directory(const Directory& source) {
  for (size_t i = 0; i < source.size(); ++i) {
    if (S_ISDIR(source.status(i).st_mode) && (source.status(i).st_mode & S_IROTH) == 0) return true;
  }
  return false;
}

// A temporary file of a mirror may stand for a target that is not there yet, so SRC tells which names are canon's.
void clear_old_temporaries(const Mirror& mirror, const std::string& destination) {
  std::vector<std::string> paths;
  for (const TreeEntry& entry : list_tree(destination)) {
    if (temporary_tag(entry.name)) paths.push_back(join_path(destination, entry.name));
  }
  if (paths.empty()) return;
  for (const auto& [entry, further_names] : mirror.files()) {
    if (!temporary_tag(mirror.source().name(entry))) paths.push_back(mirror.destination_of(entry));
  }
  recover(find_leftovers(paths));
}

class Batch {
 public:
  Batch(const std::string& source, const std::string& destination, Shard shard, const Policy& policy,
        const BatchSinks& sinks)
      : mirror_(naming_failures(source,
                                [&] {
                                  return Mirror(source, destination, policy,
                                                {true, fmt::format("{}/{}/replaced", destination, journal_directory)});
                                })),
        source_(mirror_.source()),
        journal_(destination, shard, has_private_directory(source_)),
        records_(read_journals(destination)),
        settings_(settings_of(policy)),
        lists_fingerprint_(fingerprint_of_lists(mirror_, records_, policy)),
        sinks_(sinks) {
    // All names of a hard-linked file go to the shard of the first.
    for (const auto& [entry, further_names] : mirror_.files()) {
      if (!is_batch_input(source_.entries()[entry]) || !shard.holds(source_.name(entry))) continue;
      tasks_.push_back(entry);
      progress_.files += 1 + further_names.size();
      progress_.bytes += static_cast<u64>(source_.status(entry).st_size);
    }
    for (const auto& [python_source, caches] : find_bytecode_caches(source_)) {
      for (const size_t cache : caches) python_source_of_[cache] = python_source;
    }
    clear_old_temporaries(mirror_, destination);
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
  // A new or changed list may now hold the input's digest, or have stopped doing so.
  bool is_affected_by_lists(size_t entry, const Record& record) const {
    if (source_.links().follows_others(entry)) return true;
    if (record.lists_fingerprint == lists_fingerprint_ || record.format.empty()) return false;
    if (record.input.sha256 == record.output.sha256 || !record.remarks.empty()) return !record.remarks.empty();
    const Blob content = read_file(source_.path(entry));
    return find_protection({&source_.links(), entry}, {source_.name(entry), content, content, true}).has_value();
  }

  // What a copy depends on besides the input's bytes, mode and mtime. It is empty for most files.
  std::string dependencies_of(size_t entry) const {
    std::string text;
    if (const auto found = python_source_of_.find(entry); found != python_source_of_.end()) {
      const FileStatus& status = source_.status(found->second);
      text = fmt::format("source {} {} {};", status.st_size, status.st_mtim.tv_sec,
                         source_.fixed_time(found->second).tv_sec);
    }
    if (!source_.owners_are_noise())
      text += fmt::format("owner {} {};", source_.status(entry).st_uid, source_.status(entry).st_gid);
    for (const auto& [name, value] : artifact_attributes(source_.path(entry)))
      text += fmt::format("attribute {} {};", name, hex(value));
    for (const size_t name : mirror_.files().at(entry)) text += fmt::format("link {};", source_.name(name));
    return text.empty() ? "" : sha256_hex(Blob(std::move(text)));
  }

  // The record with today's stamps, if the copy is still right.
  std::optional<Record> resume(size_t entry, const Record& record) const {
    if (!record.error.empty() || record.settings != settings_ || record.depends != dependencies_of(entry))
      return std::nullopt;
    const std::optional<FileFingerprint> input = fingerprint_if_unchanged(source_.path(entry), record.input);
    const auto output = input ? fingerprint_if_unchanged(mirror_.destination_of(entry), record.output) : std::nullopt;
    if (!input || !output || is_affected_by_lists(entry, record) || !mirror_.has_current_metadata(entry))
      return std::nullopt;
    Record refreshed = record;
    refreshed.input = *input;
    return refreshed;
  }

  Record mirror(size_t entry, FileResult& result) const {
    const InputFile file(result.path);
    Record record;
    record.input = FileFingerprint::of(file.status(), sha256_hex(file.content()));
    const Blob output = mirror_.copy_file(entry, file, result);
    record.output.sha256 = result.changed ? sha256_hex(output) : record.input.sha256;
    record.depends = dependencies_of(entry);
    record.format = result.format;
    record.passes.assign(result.applied.begin(), result.applied.end());
    record.is_bad = result.is_bad();
    for (const Notice& notice : result.notices) {
      const Location below_source = notice.location.moved_to(Location(std::string(source_.name(entry))));
      record.remarks.push_back({std::string(notice.kind_name()), below_source.text(), notice.message()});
    }
    return record;
  }

  const Record* earlier_record(size_t entry) const {
    const auto found = records_.find(journal_name(source_.name(entry)));
    return found == records_.end() ? nullptr : &found->second;
  }

  // It writes nothing when the journal says the same already.
  void append(size_t entry, Record record, bool resumed) {
    record.name = journal_name(source_.name(entry));
    record.settings = settings_;
    record.lists_fingerprint = lists_fingerprint_;
    const Record* earlier = earlier_record(entry);
    const bool is_known =
        earlier != nullptr && earlier->error == record.error &&
        (!record.error.empty() || (resumed && earlier->input == record.input && earlier->output == record.output &&
                                   earlier->lists_fingerprint == lists_fingerprint_));
    if (!is_known) journal_.append(std::move(record));
  }

  FileResult work_on(size_t entry) {
    const std::vector<size_t>& further_names = mirror_.files().at(entry);
    const Record* earlier = earlier_record(entry);
    FileResult result;
    result.path = source_.path(entry);
    result.named = true;
    Record record;
    bool resumed = false;
    result.attempt([&] {
      const std::optional<Record> refreshed = earlier != nullptr ? resume(entry, *earlier) : std::nullopt;
      record = refreshed ? *refreshed : mirror(entry, result);
      for (const size_t name : further_names) mirror_.copy_hard_link(name);
      record.output = FileFingerprint::of(file_status(mirror_.destination_of(entry)), record.output.sha256);
      resumed = refreshed.has_value();
    });
    record.error = result.error;
    append(entry, record, resumed);
    for (const size_t name : further_names) append(name, record, resumed);
    advance(1 + further_names.size(), static_cast<u64>(source_.status(entry).st_size), resumed);
    if (!resumed) return result;
    if (!record.is_bad || record.remarks.empty()) return {};
    result.error = record.remarks[0].message;
    return result;
  }

  void advance(u64 files, u64 size, bool resumed) {
    const std::scoped_lock lock(mutex_);
    progress_.files_done += files;
    progress_.bytes_done += size;
    progress_.files_resumed += resumed ? files : 0;
    progress_.bytes_resumed += resumed ? size : 0;
    sinks_.progress(progress_);
  }

  Mirror mirror_;
  const Directory& source_;
  JournalWriter journal_;
  Records records_;
  std::string settings_;
  std::string lists_fingerprint_;
  const BatchSinks& sinks_;
  std::vector<size_t> tasks_;
  std::map<size_t, size_t> python_source_of_;
  std::mutex mutex_;
  BatchProgress progress_;
};

}  // namespace

bool is_batch_input(const TreeEntry& entry) {
  return entry.kind == FileKind::regular && !is_inside(entry.name, journal_directory);
}

BatchProgress run_batch(const std::string& source, const std::string& destination, Shard shard, Policy policy,
                        const BatchSinks& sinks) {
  policy.record_applied_passes = true;
  return Batch(source, destination, shard, policy, sinks).run();
}

}  // namespace canon
