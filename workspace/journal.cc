#include "workspace/journal.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <chrono>

#include "formats/codecs/stream.h"
#include "support/os/atomic_file.h"
#include "support/os/parallel.h"
#include "support/text/json.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon {
namespace {

i64 nanoseconds(timespec time) {
  constexpr i64 billion = 1000000000;
  constexpr i64 latest = INT64_MAX / billion - 1;
  return std::clamp<i64>(time.tv_sec, -latest, latest) * billion + time.tv_nsec;
}

Json to_json(const FileFingerprint& stamp) {
  return {{"sha256", stamp.sha256},
          {"size", stamp.size},
          {"mode", stamp.mode},
          {"mtime", stamp.modified},
          {"ctime", stamp.changed}};
}

FileFingerprint stamp_from(const Json& json) {
  return {json.at("sha256"), json.at("size"), json.at("mode"), json.at("mtime"), json.at("ctime")};
}

Json to_json(const Record& record, i64 written) {
  Json remarks = Json::array();
  for (const Record::Remark& remark : record.remarks) {
    remarks.push_back(
        {{"kind", remark.kind}, {"path", json_text(remark.path)}, {"message", json_text(remark.message)}});
  }
  Json json{{"path", record.name}, {"written", written}};
  if (!record.error.empty()) {
    json["error"] = json_text(record.error);
    return json;
  }
  json.update({{"input", to_json(record.input)},
               {"output", to_json(record.output)},
               {"format", record.format},
               {"passes", record.passes},
               {"notices", remarks},
               {"bad", record.is_bad}});
  if (!record.output_name.empty()) json["as"] = record.output_name;
  if (!record.group.empty()) json["group"] = record.group;
  if (!record.depends.empty()) json["depends"] = record.depends;
  return json;
}

Record record_from(const Json& json) {
  Record record;
  record.name = json.at("path");
  record.written = json.at("written");
  record.error = json.value("error", "");
  if (!record.error.empty()) return record;
  record.input = stamp_from(json.at("input"));
  record.output = stamp_from(json.at("output"));
  record.format = json.at("format");
  record.passes = json.at("passes").get<std::vector<std::string>>();
  record.output_name = json.value("as", "");
  record.group = json.value("group", "");
  record.depends = json.value("depends", "");
  record.is_bad = json.at("bad");
  for (const Json& remark : json.at("notices")) {
    record.remarks.push_back({remark.at("kind"), remark.at("path"), remark.at("message")});
  }
  return record;
}

// What follows the last newline is torn, or still being written.
void for_each_line(const Blob& file, const std::function<void(std::string_view)>& visit) {
  std::string line;
  file.stream([&](std::string_view chunk) {
    for (size_t end = 0; (end = chunk.find('\n')) != std::string_view::npos; chunk.remove_prefix(end + 1)) {
      visit(line.append(chunk.substr(0, end)));
      line.clear();
    }
    line.append(chunk);
  });
}

struct Line {
  std::string text;
  std::shared_ptr<const RunSettings> settings = {};  // if it starts a run
  std::optional<Record> record = {};
};

void parse(Line& line) {
  const auto is_plausible = [](int depth, Json::parse_event_t /*event*/, const Json& value) {
    return depth < 8 && !value.is_number_float();
  };
  try {
    const Json json = Json::parse(line.text, is_plausible);
    if (!json.contains("journal")) {
      line.record = record_from(json);
      return;
    }
    line.settings = std::make_shared<RunSettings>();  // If the rest is damaged, the run's records match no settings.
    if (json.at("journal") > journal_version) throw Failure("a later version of canon wrote this journal");
    line.settings = std::make_shared<RunSettings>(RunSettings{to_text(json.at("settings"), -1), json.at("vouchers")});
  } catch (const Json::exception&) {
    return;
  }
}

// Gives the lines that parse, in order.
void read_journal(const Blob& file, const std::function<void(Line&)>& visit) {
  constexpr size_t lines_at_once = 2048;
  std::shared_ptr<const RunSettings> run = std::make_shared<RunSettings>();
  std::vector<Line> lines;
  const auto work_through = [&] {
    parallel_for(lines.size(), [&](size_t i) { parse(lines[i]); });
    for (Line& line : lines) {
      if (line.settings) run = line.settings;
      if (line.record) line.record->run = run;
      if (line.settings || line.record) visit(line);
    }
    lines.clear();
  };
  for_each_line(file, [&](std::string_view text) {
    lines.push_back({std::string(text)});
    if (lines.size() == lines_at_once) work_through();
  });
  work_through();
}

std::string journal_path(const std::string& destination, Shard shard) {
  return fmt::format("{}/shard-{}-of-{}.jsonl", join_path(destination, journal_directory), shard.index, shard.count);
}

void for_each_journal(const std::string& destination, const std::function<void(const std::string&)>& visit) {
  const std::string directory = join_path(destination, journal_directory);
  for (const TreeEntry& entry : naming_failures(directory, [&] { return list_directory(directory); })) {
    const std::string path = join_path(directory, entry.name);
    try {
      if (has_extension(path, ".jsonl")) naming_failures(path, [&] { visit(path); });
    } catch (const Failure&) {
      if (link_status_if_exists(path)) throw;  // Otherwise another shard has just compacted it away.
    }
  }
}

// It keeps each line as it is, with any fields that a later version may have added.
void compact_journal(const std::string& path, const Records& latest) {
  const Descriptor lock(::open(path.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW));  // NFS locks only what is writable.
  if (!lock.is_open() || !lock_at(lock, path, LOCK_EX | LOCK_NB)) return;
  Spool kept;
  std::string settings;  // until a record needs it
  bool has_dropped = false;
  read_journal(read_file(path), [&](const Line& line) {
    const auto found = line.record ? latest.find(line.record->name) : latest.end();
    if (line.settings)
      settings = line.text + "\n";
    else if (found != latest.end() && line.record->written < found->second.written)
      has_dropped = true;
    else
      kept.write(std::exchange(settings, "") + line.text + "\n");
  });
  if (!has_dropped) return;
  if (kept.size() == 0 && ::unlink(path.c_str()) == 0) return;
  const mode_t mode = lock.status().st_mode;
  write_file(path, kept.finish(),
             {0600, false, true, [&](const std::string& temporary) { set_mode(temporary, mode); }});
}

}  // namespace

bool is_batch_input(const TreeEntry& entry) {
  return entry.kind == FileKind::regular && !is_inside(entry.name, journal_directory);
}

bool Shard::holds(std::string_view name) const {
  return count == 1 || load<u64>(digest(Hash::sha256, Blob(std::string(name))), 0, big) % count == index;
}

FileFingerprint FileFingerprint::of(const FileStatus& status, std::string sha256) {
  return {std::move(sha256), static_cast<u64>(status.st_size), status.st_mode, nanoseconds(status.st_mtim),
          nanoseconds(status.st_ctim)};
}

std::string journal_name(std::string_view name) { return valid_utf8(replace_all(name, "\\", "\\\\")); }

std::string settings_of(const FormOptions& form_options) {
  // This line stops compiling when an option is added, so that none can be left out of the journal.
  const auto& [form, profile, passes, epoch, clamp, touch, repair, level, honor_checksum_files, update_checksums,
               keep_layers, excludes, excluded_files, build_root, path_map] = form_options;
  const auto or_null = [](const auto& value) { return value ? Json(*value) : Json(); };
  std::vector<std::string> globs;
  globs.reserve(excludes.size());
  for (const PathPattern& pattern : excludes) globs.push_back(pattern.as_given());
  Json options{{"profile", profile == Profile::compare ? "compare" : "ship"},
               {"passes", json_list(passes)},
               {"epoch", or_null(epoch)},
               {"clamp", clamp},
               {"touch", touch},
               {"level", or_null(level)},
               {"repair", repair},
               {"ignore-checksums", !honor_checksum_files},
               {"exclude", json_list(globs)},
               {"build-root", json_text(passes.contains("pyc.build-root") ? build_root : "")}};
  // Journals from before these options existed have to match.
  if (update_checksums) options["update-checksums"] = true;
  if (keep_layers > 0) options["keep-layers"] = keep_layers;
  if (!path_map.empty()) options["map-path"] = json_list(path_map.arguments());
  return to_text({{"form", form}, {"codecs", codec_versions(since_form_2.contains(form))}, {"options", options}}, -1);
}

Journals read_journals(const std::string& destination) {
  Journals all;
  for_each_journal(destination, [&](const std::string& path) {
    read_journal(read_file(path), [&](Line& line) {
      if (!line.record) return;
      const auto [latest, is_new] = all.records.try_emplace(line.record->name);
      all.outdated += is_new ? 0 : 1;
      if (is_new || line.record->written >= latest->second.written) latest->second = std::move(*line.record);
    });
  });
  return all;
}

// On some shared file systems a lock holds only on one machine, so the run's other shards see to their own journals.
void compact_journals(const std::string& destination, Shard shard) {
  const Records latest = read_journals(destination).records;
  for_each_journal(destination, [&](const std::string& path) {
    if (path == journal_path(destination, shard) || !path.ends_with(fmt::format("-of-{}.jsonl", shard.count)))
      compact_journal(path, latest);
  });
}

JournalWriter::JournalWriter(const std::string& destination, Shard shard, bool is_private)
    : path_(journal_path(destination, shard)) {
  naming_failures(path_, [&] {
    const std::string directory(directory_of(path_));
    make_directories(directory);
    if (is_private && (file_status(directory).st_mode & (S_IRWXG | S_IRWXO)) != 0) set_mode(directory, S_IRWXU);
    do {  // A compaction may replace the file while this process waits for it.
      file_ = Descriptor(::open(path_.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0666));
      if (!file_.is_open()) fail_with_errno("cannot write");
    } while (!lock_at(file_, path_, LOCK_EX));
  });
}

void JournalWriter::append(const Record& record) {
  const i64 now = std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  std::string lines = to_text(to_json(record, now), -1);
  const std::scoped_lock lock(mutex_);
  naming_failures(path_, [&] {
    if (!std::exchange(started_, false)) {
      const Json start{{"journal", journal_version},
                       {"settings", Json::parse(record.run->options)},
                       {"vouchers", record.run->lists_fingerprint}};
      std::string last(1, '\n');
      if (const auto size = static_cast<u64>(file_.status().st_size); size > 0) file_.read_at(size - 1, last);
      lines = fmt::format("{}{}{}", last == "\n" ? "" : "\n", to_text(start, -1), lines);
    }
    file_.write(Blob(std::move(lines)));
    started_ = true;  // After a failed write, the next one starts afresh.
  });
}

void JournalWriter::close() {
  naming_failures(path_, [&] {
    if (::fsync(file_.number()) != 0) fail_with_errno("cannot write");
    sync_directory(std::string(directory_of(path_)));
  });
  file_ = Descriptor();
}

}  // namespace canon
