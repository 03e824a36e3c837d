#include "cli/commands/batch_status.h"

#include <fmt/core.h>

#include "cli/framework/output.h"
#include "support/text/json.h"
#include "support/text/path.h"
#include "support/text/text.h"
#include "workspace/batch.h"

namespace canon::cli {
namespace {

struct Count {
  u64 files = 0;
  u64 changed = 0;
};

struct Summary {
  Count all;
  u64 bytes = 0;
  std::optional<u64> pending;
  std::map<std::string, Count> formats;
  std::map<std::string, u64> passes;
  std::map<std::string, u64> notices;           // by kind
  std::map<std::string, std::string> failures;  // by path

  void add(const Record& record) {
    if (!record.error.empty()) {
      failures[record.name] = record.error;
      return;
    }
    for (Count* count : {&all, &formats[record.format.empty() ? "other" : record.format]}) {
      ++count->files;
      if (record.input.sha256 != record.output.sha256) ++count->changed;
    }
    bytes += record.input.size;
    for (const std::string& pass : record.passes) ++passes[pass];
    for (const Record::Remark& remark : record.remarks) ++notices[remark.kind];
    if (record.is_bad && !record.remarks.empty()) failures[record.name] = record.remarks[0].message;
  }
};

// No file is read, so that a status takes no longer than listing the two trees.
bool is_as_recorded(const std::string& path, const FileFingerprint& recorded) {
  const std::optional<FileStatus> status = link_status_if_exists(path);
  return status && FileFingerprint::of(*status, "").looks_like(recorded);
}

u64 count_pending(const std::string& source, const std::string& destination, const Records& records) {
  const auto is_pending = [&](const TreeEntry& entry) {
    if (!is_batch_input(entry)) return false;
    const auto found = records.find(journal_name(entry.name));
    if (found == records.end()) return true;
    const Record& record = found->second;
    if (!record.error.empty()) return false;  // It counts as failed.
    return !is_as_recorded(join_path(source, entry.name), record.input) ||
           !is_as_recorded(join_path(destination, record.output_name.empty() ? entry.name : record.output_name),
                           record.output);
  };
  return static_cast<u64>(
      std::ranges::count_if(naming_failures(source, [&] { return list_tree(source); }), is_pending));
}

Json to_json(const Summary& summary) {
  Json formats = Json::object();
  for (const auto& [name, count] : summary.formats)
    formats[name] = {{"files", count.files}, {"changed", count.changed}};
  Json failures = Json::array();
  for (const auto& [path, reason] : summary.failures) failures.push_back({{"path", path}, {"reason", reason}});
  return {{"schema", 1},
          {"files", summary.all.files},
          {"changed", summary.all.changed},
          {"bytes", summary.bytes},
          {"pending", summary.pending ? Json(*summary.pending) : Json()},
          {"formats", formats},
          {"passes", summary.passes},
          {"notices", summary.notices},
          {"failures", failures}};
}

void print_summary(const Summary& summary, bool verbose) {
  print(fmt::format("{} mirrored ({}), {} changed, {} failed{}\n", counted(summary.all.files, "file"),
                    human_size(summary.bytes), summary.all.changed, summary.failures.size(),
                    summary.pending ? fmt::format(", {} not yet done", *summary.pending) : ""));
  if (!summary.formats.empty()) print(fmt::format("\n{:22} {:>9} {:>9}\n", "format", "files", "changed"));
  for (const auto& [name, count] : summary.formats) {
    print(fmt::format("{:22} {:9} {:9}\n", printable(name), count.files, count.changed));
  }
  const auto print_counts = [](const char* what, const char* unit, const std::map<std::string, u64>& counts) {
    if (!counts.empty()) print(fmt::format("\n{:22} {:>9}\n", what, unit));
    for (const auto& [name, count] : counts) print(fmt::format("{:22} {:9}\n", printable(name), count));
  };
  print_counts("pass", "files", summary.passes);
  print_counts("left alone as", "count", summary.notices);
  if (!summary.failures.empty()) print("\nfailures\n");
  size_t shown = 0;
  for (const auto& [path, reason] : summary.failures) {
    if (!verbose && shown == 20)
      return print(fmt::format("  and {} more (-v shows them)\n", summary.failures.size() - shown));
    print(fmt::format("  {}: {}\n", printable(path), printable(reason)));
    ++shown;
  }
}

}  // namespace

Status show_batch_status(const Arguments& arguments) {
  const Records records = read_journals(arguments.operands.back()).records;
  Summary summary;
  for (const auto& [name, record] : records) summary.add(record);
  if (arguments.operands.size() > 1)
    summary.pending = count_pending(arguments.operands[0], arguments.operands[1], records);
  if (arguments.has(json_option)) {
    print(to_text(to_json(summary)));
  } else {
    print_summary(summary, arguments.has(verbose_option));
  }
  return Status::done;
}

}  // namespace canon::cli
