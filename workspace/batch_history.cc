#include "workspace/batch_history.h"

#include <fmt/core.h>
#include <unistd.h>

#include "normalizers/linked/pyc_source.h"
#include "support/os/atomic_file.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon {
namespace {

constexpr const char* held_back_mark = "held back ";

// The recorded fingerprint, if the file still has the recorded content.
std::optional<FileFingerprint> fingerprint_if_unchanged(const std::string& path, const FileFingerprint& recorded) {
  const std::optional<FileStatus> status = status_if_exists(path);
  if (!status) return std::nullopt;
  const FileFingerprint now = FileFingerprint::of(*status, recorded.sha256);
  if (!now.looks_like(recorded)) return std::nullopt;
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
    known.insert(found->second.run->lists_fingerprint);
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

}  // namespace

BatchHistory::BatchHistory(const Mirror& mirror, std::string destination, Shard shard, const Policy& policy)
    : mirror_(mirror),
      source_(mirror.source()),
      destination_(std::move(destination)),
      shard_(shard),
      journal_(destination_, shard, has_private_directory(source_)) {
  read_again();
  run_ =
      std::make_shared<RunSettings>(RunSettings{settings_of(policy), fingerprint_of_lists(mirror_, records_, policy)});
  for (const auto& [python_source, caches] : find_bytecode_caches(source_)) {
    for (const size_t cache : caches) python_source_of_[cache] = python_source;
  }
  for (const Plan::Group* group : source_.links().plan().groups()) {
    if (!is_settled(*group)) unsettled_.insert(group);
  }
}

void BatchHistory::read_again() {
  records_.clear();
  Journals all = read_journals(destination_);
  records_ = std::move(all.records);
  outdated_ = all.outdated;
}

void BatchHistory::close() {
  journal_.close();
  if (outdated_ <= records_.size() / 4) return;
  records_.clear();
  compact_journals(destination_, shard_);
}

std::string BatchHistory::depends_of(size_t entry, const std::string& of_job, bool is_held_back) const {
  return (is_held_back ? held_back_mark : "") + dependencies_of(entry, of_job);
}

// Whether an earlier run did all of the group as it is now, the lists last. Its digests then need no new check.
bool BatchHistory::is_settled(const Plan::Group& group) const {
  std::array<i64, 2> latest{};  // of the files, and of the lists
  for (const size_t entry : group.files) {
    const Record* record = earlier_record(entry);
    if (source_.entries()[entry].kind != FileKind::regular) continue;
    if (record == nullptr || !is_as_recorded(source_, entry, *record)) return false;
    i64& written = latest.at(source_.links().plan().is_list(entry) ? 1 : 0);
    written = std::max(written, record->written);
  }
  return latest[0] <= latest[1];
}

// A new or changed list may now hold the input's digest, or have stopped doing so.
bool BatchHistory::is_affected_by_lists(size_t entry, const Record& record) const {
  if (source_.links().follows_others(entry)) return true;
  if (record.run->lists_fingerprint == lists_fingerprint() || record.format.empty()) return false;
  if (record.input.sha256 == record.output.sha256 || !record.remarks.empty()) return !record.remarks.empty();
  const Blob content = read_file(source_.path(entry));
  const bool has_new_id = std::ranges::count(record.passes, shared_id_pass.name) > 0;
  return find_protection(source_.links().scope_of(entry), {source_.name(entry), content, content, true, has_new_id})
      .has_value();
}

// What a copy depends on besides the input's bytes, mode and mtime. It is empty for most files.
std::string BatchHistory::dependencies_of(size_t entry, std::string text) const {
  if (const auto found = python_source_of_.find(entry); found != python_source_of_.end()) {
    const FileStatus& status = source_.status(found->second);
    text += fmt::format("source {} {} {};", status.st_size, status.st_mtim.tv_sec,
                        source_.fixed_time(found->second).tv_sec);
  }
  if (!source_.owners_are_noise())
    text += fmt::format("owner {} {};", source_.status(entry).st_uid, source_.status(entry).st_gid);
  for (const auto& [name, value] : artifact_attributes(source_.path(entry)))
    text += fmt::format("attribute {} {};", name, hex(value));
  for (const size_t name : mirror_.further_names(entry)) text += fmt::format("link {};", source_.name(name));
  return text.empty() ? "" : sha256_hex(Blob(std::move(text)));
}

// Only hex digits change in a name, so the journal's escapes do not matter to its other bytes. A name that the
// journal could not hold, or that is not the entry's with other digits, is not used.
std::string BatchHistory::output_name(size_t entry, const Record& record) const {
  const std::string_view name = source_.name(entry);
  const auto is_alike = [](char a, char b) { return a == b || (is_hex_digit(a) && is_hex_digit(b)); };
  return std::ranges::equal(name, record.output_name, is_alike) ? record.output_name : std::string(name);
}

std::optional<Record> BatchHistory::resume(size_t entry, const std::string& depends) const {
  const Record* record = earlier_record(entry);
  if (record == nullptr || !record->error.empty() || record->run->options != run_->options) return std::nullopt;
  // A file that was held back for a false digest in its group stays so only while that group does.
  const bool was_held_back = record->depends == held_back_mark + dependencies_of(entry, depends);
  if (was_held_back ? !source_.links().plan().holds_back(entry) : record->depends != dependencies_of(entry, depends))
    return std::nullopt;
  const Plan& plan = source_.links().plan();
  if (record->input.sha256 != record->output.sha256 && unsettled_.contains(plan.group_of(entry)) &&
      !plan.follows(entry))
    return std::nullopt;
  const std::string name = output_name(entry, *record);
  const std::optional<FileFingerprint> input = fingerprint_if_unchanged(source_.path(entry), record->input);
  const auto output = input ? fingerprint_if_unchanged(mirror_.destination_of(name), record->output) : std::nullopt;
  if (!input || !output || is_affected_by_lists(entry, *record) || !mirror_.has_current_metadata(entry, name))
    return std::nullopt;
  Record refreshed = *record;
  refreshed.input = *input;
  return refreshed;
}

const Record* BatchHistory::earlier_record(size_t entry) const {
  const auto found = records_.find(journal_name(source_.name(entry)));
  return found == records_.end() ? nullptr : &found->second;
}

void BatchHistory::append(size_t entry, Record record, bool resumed) {
  record.name = journal_name(source_.name(entry));
  record.run = run_;
  const Record* earlier = earlier_record(entry);
  const bool is_known =
      earlier != nullptr && earlier->error == record.error &&
      (!record.error.empty() || (resumed && earlier->input == record.input && earlier->output == record.output &&
                                 earlier->run->lists_fingerprint == lists_fingerprint()));
  if (is_known) return;
  journal_.append(record);
  if (earlier != nullptr) ++outdated_;
}

void BatchHistory::remove_old_names(const Job& job, const std::map<size_t, std::string>& new_names) const {
  std::set<std::string, std::less<>> current;
  for (const DirectoryEntry& named : job.renamable)
    current.emplace(new_names.contains(named.entry) ? new_names.at(named.entry) : source_.name(named.entry));
  for (const DirectoryEntry& named : job.renamable) {
    const Record* earlier = earlier_record(named.entry);
    if (earlier == nullptr || !earlier->error.empty() || current.contains(output_name(named.entry, *earlier))) continue;
    const std::string old = mirror_.destination_of(output_name(named.entry, *earlier));
    if (fingerprint_if_unchanged(old, earlier->output)) ::unlink(old.c_str());
  }
}

}  // namespace canon
