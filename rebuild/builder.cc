#include "rebuild/builder.h"

#include <chrono>
#include <filesystem>
#include <thread>

#include "rebuild/copy.h"
#include "support/os/atomic_file.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon {
namespace {

std::string checked_source(const std::string& path) {
  return naming_failures(path, [&] {
    if (!is_directory(path)) throw Failure("the source has to be a directory");
    return real_path(path);
  });
}

std::string empty_directory(const std::string& path) {
  return naming_failures(path, [&] {
    make_directories(path);
    if (!list_directory(path).empty()) throw Failure("--keep needs a directory that is new or empty");
    return real_path(path);
  });
}

std::vector<std::string> last_lines(const std::string& path) {
  constexpr size_t most = 25;
  const Blob log = read_file(path);
  const std::string end = log.from(log.size() - std::min<u64>(log.size(), 16 * kib)).str();
  const std::vector<std::string_view> lines = split_lines(end);
  std::vector<std::string> last;
  for (const std::string_view line : std::span(lines).last(std::min(most, lines.size())))
    last.emplace_back(without_line_ending(line));
  return last;
}

// In the copy, a symlink has to reach the copy of what it reached, or the same file outside the source.
std::string target_in_copy(const std::string& link, const std::string& source) {
  std::string target = read_link(link);
  const std::filesystem::path directory = directory_of(link);
  const std::filesystem::path reached = (directory / target).lexically_normal();
  const bool is_absolute = target.starts_with('/');
  if (is_inside(reached.native(), source)) return is_absolute ? reached.lexically_relative(directory).native() : target;
  std::error_code error;
  return !is_absolute && std::filesystem::exists(reached, error) ? reached.native() : target;
}

// A time that is later than the ctime of each file so far, and not later than that of any file to come.
timespec next_file_time() {
  std::this_thread::sleep_for(2 * longest_tick);
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return now;
}

// All get one time, so that make finds nothing outdated.
void touch_all(const std::string& directory) {
  const timespec now = next_file_time();
  for (const TreeEntry& entry : list_tree(directory)) set_time(join_path(directory, entry.name), now);
}

bool is_left_by_a_build(std::string_view path) {
  const std::string_view name = base_name(path);
  return is_one_of(name, {"CMakeCache.txt", "build.ninja", "config.status", ".rustc_info.json"}) ||
         ((name.ends_with(".o") || name.ends_with(".class")) && !contains(path, "test"));
}

}  // namespace

Builder::Builder(BuildRequest request)
    : request_(std::move(request)),
      source_(checked_source(request_.source)),
      artifacts_(request_.artifacts, source_),
      results_(request_.keep ? empty_directory(*request_.keep) : join_path(work_.path(), "results")),
      conditions_({work_.path(), source_, std::time(nullptr)}, request_.variations) {
  if (is_inside(source_, results_)) throw Failure("--keep needs another directory than the source");
}

std::set<std::string> Builder::build_directories() const {
  return {conditions_.setup({}, {}).process.directory, conditions_.setup(conditions_.varied(), {}).process.directory};
}

std::string Builder::describe(VariationSet on) const {
  if (on.none()) return "no variation";
  return on == conditions_.varied() && on.count() > 3 ? fmt::format("all {} variations", on.count())
                                                      : join(names_of(on), ", ");
}

void Builder::copy_source(const Setup& setup) const {
  std::vector<std::string> old_outputs;
  const auto is_wanted = [&](const std::string& path, const FileStatus& status) {
    if (path == work_.path() || path == results_ || kind_of(status) == FileKind::special) return false;
    const std::string name = clean_path(path.substr(source_.size()));
    if (is_left_by_a_build(name)) old_outputs.push_back(name);
    return true;
  };
  const auto mode_of = [&](mode_t mode) -> mode_t {
    if (S_ISDIR(mode)) mode |= S_IRWXU;  // The source may be read-only, but the build has to write.
    if (!setup.process.umask) return mode;
    const bool is_shared = setup.is_group_writable && (mode & S_IWUSR) != 0 && (mode & S_IRGRP) != 0;
    return (mode & ~*setup.process.umask) | (is_shared ? S_IWGRP : 0);
  };
  make_directories(std::string(directory_of(setup.process.directory)));
  TreeCopier({is_wanted, mode_of, [&](const std::string& link) { return target_in_copy(link, source_); }})
      .copy(source_, setup.process.directory);
  if (builds_ == 1 && !old_outputs.empty()) {
    request_.say(
        fmt::format("warning: the source holds files from an earlier build, such as {}. canon cannot check "
                    "what the build reuses; start from a clean checkout",
                    old_outputs[0]));
  }
}

void Builder::fail(VariationSet on, const std::string& what, const std::string& log) const {
  std::string message = fmt::format("build {} {}. It ran with {}", builds_, what,
                                    on.none() ? "no variation" : "these variations: " + join(names_of(on), ", "));
  if (on.any())
    message += " (--vary=-NAME leaves one out)";
  else if (conditions_.varied().any())
    message += " on (with --vary none, the clock, the zone and the locale also stay yours)";
  message += request_.keep ? ". Its log is " + log : ". --keep DIR saves its whole log";
  throw BuildFailure(message, last_lines(log));
}

std::string Builder::build(VariationSet on) {
  request_.say(fmt::format("build {}: {}", ++builds_, describe(on)));
  const std::string results = join_path(results_, std::to_string(builds_));
  make_directories(results);
  write_file(join_path(results, "variations"), Blob(on.none() ? "" : join(names_of(on), "\n") + "\n"));
  copy_source(conditions_.setup(on, request_.command));
  timespec start = next_file_time();
  // The build's clock starts with this call, so it comes after the copying.
  Setup setup = conditions_.setup(on, request_.command);
  Process& process = setup.process;
  if (setup.is_fresh_checkout) {
    touch_all(process.directory);
    start = next_file_time();
  }
  process.log = join_path(results, "log");
  if (const std::optional<std::string> end = run_process(process)) fail(on, "failed with " + *end, process.log);
  conditions_.note_programs_of(request_.command[0], process.directory);

  std::string target = join_path(results, "artifacts");
  const Artifacts::Collected found = artifacts_.collect(process.directory, start, target);
  // In a later build, an artifact that is missing is a difference.
  if (builds_ == 1 && !found.unmatched.empty())
    fail(on, fmt::format("made nothing that matches --artifacts '{}'", found.unmatched[0]), process.log);
  const std::string old_files = some_of(found.old_files, found.old_files.size());
  if (builds_ == 1 && found.new_files == 0) {
    fail(on, old_files.empty() ? "made no artifact" : "made no artifact; the source already holds " + old_files,
         process.log);
  }
  if (builds_ == 1 && !old_files.empty())
    request_.say("warning: these artifacts came with the source, and the build did not make them again: " + old_files);
  remove_tree(std::string(directory_of(process.directory)));
  return target;
}

}  // namespace canon
