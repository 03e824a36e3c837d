#include "support/os/transaction.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <map>
#include <set>
#include <unordered_set>

#include "support/os/atomic_file.h"
#include "support/os/attributes.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon {
namespace {

using Step = Transaction::Step;

constexpr u64 plan_tag = UINT64_MAX;
constexpr std::string_view plan_start = "canon plan 1";
constexpr std::string_view plan_end = "end";

void perform(const Step& step) {
  if (step.kind == Step::Kind::mtime) return set_time(step.path, {static_cast<time_t>(step.after), 0});
  if (step.kind == Step::Kind::mode) return set_mode(step.path, static_cast<mode_t>(step.after));
  if (::rename(temporary_name(step.path, step.before).c_str(), step.path.c_str()) != 0)
    fail_with_errno("cannot replace " + step.path);
}

// A step applies only to the very file that it was planned for, so a plan from elsewhere changes nothing.
bool is_pending(const Step& step) {
  const std::optional<FileStatus> status = link_status_if_exists(step.path);
  if (!status || status->st_ino != step.inode) return false;
  if (step.kind == Step::Kind::mtime) return static_cast<u64>(status->st_mtim.tv_sec) == step.before;
  if (step.kind == Step::Kind::mode) return status->st_mode == step.before;
  const std::optional<FileStatus> temporary = link_status_if_exists(temporary_name(step.path, step.before));
  return temporary && temporary->st_ino == step.after;
}

// Records end in NUL, the one byte that no path holds. Paths are relative, so that the tree may be moved.
std::string write_plan(const std::vector<Step>& steps) {
  std::map<std::string, std::filesystem::path> real_directories;
  const auto real_directory_of = [&](const std::string& path) -> const std::filesystem::path& {
    const auto [known, is_new] = real_directories.try_emplace(openable_directory_of(path));
    if (is_new) known->second = real_path(known->first);
    return known->second;
  };
  std::string text = std::string(plan_start) + '\0';
  for (const Step& step : steps) {
    const std::string directory = real_directory_of(step.path).lexically_relative(real_directory_of(steps[0].path));
    text += fmt::format("{} {} {} {} {}", static_cast<int>(step.kind), step.inode, step.before, step.after,
                        join_path(directory, base_name(step.path)));
    text += '\0';
  }
  return text.append(plan_end);
}

// An incomplete plan has no steps: its run was killed before it changed anything.
std::vector<Step> read_plan(const std::string& path) {
  const std::string text = read_file(path).head(gib);
  const std::vector<std::string_view> records = split(text, '\0');
  if (records.size() < 2 || records.back() != plan_end) return {};
  std::vector<Step> steps;
  for (std::string_view record : std::span(records).subspan(1, records.size() - 2)) {
    std::array<u64, 4> numbers{};
    for (u64& number : numbers) number = parse_number(take_until(record, ' ')).value_or(UINT64_MAX);
    if (numbers[0] > static_cast<u64>(Step::Kind::mode)) return {};
    steps.push_back({static_cast<Step::Kind>(numbers[0]), join_path(directory_of(path), record), numbers[1], numbers[2],
                     numbers[3]});
  }
  return steps;
}

void complete_plan(const std::string& path) {
  const Descriptor lock = lock_leftover(path);
  // Another user's plan must not get this user's rights.
  if (!lock.is_open() || lock.status().st_uid != ::geteuid()) return;
  const std::vector<Step> steps = read_plan(path);
  // If the first step never happened, the files are as they were. They may have been edited since.
  if (!steps.empty() && !is_pending(steps[0])) {
    for (const Step& step : steps) {
      if (is_pending(step)) perform(step);
    }
  }
  ::unlink(path.c_str());
}

}  // namespace

Transaction::~Transaction() {
  for (const std::string& link : links_) ::unlink(link.c_str());
}

void Transaction::replace(const InputFile& original, std::span<const std::string> names, const Blob& content) {
  const FileStatus& status = original.status();
  const TemporaryFile& temporary = temporaries_.emplace_back(temporary_name(names[0]), 0600);
  const int file = temporary.file().number();
  temporary.fill(content, is_sparse(status));
  // Writing and chown both clear setuid bits and capabilities, so those come afterwards.
  if (::fchown(file, status.st_uid, status.st_gid) != 0) fail_with_errno("cannot keep the owner");
  set_attributes(temporary.file(), read_attributes(original.descriptor()));
  if (::fchmod(file, status.st_mode & 07777U) != 0) fail_with_errno("cannot set the mode");
  const std::array times{status.st_atim, status.st_mtim};
  if (::futimens(file, times.data()) != 0) fail_with_errno("cannot set the time");
  temporary.flush(sync_);
  for (const std::string& name : names) {
    const u64 tag = &name == names.data() ? 0 : status.st_ino;
    if (tag != 0) {
      const std::string link = temporary_name(name, tag);
      ::unlink(link.c_str());
      if (::link(temporary.path().c_str(), link.c_str()) != 0) fail_with_errno("cannot keep the hard link " + name);
      links_.push_back(link);
    }
    steps_.push_back({Step::Kind::rename, name, status.st_ino, tag, 0});
    originals_.emplace_back(name, original);
  }
}

void Transaction::set_mtime(const std::string& path, const FileStatus& status, i64 seconds) {
  steps_.push_back(
      {Step::Kind::mtime, path, status.st_ino, static_cast<u64>(status.st_mtim.tv_sec), static_cast<u64>(seconds)});
}

void Transaction::set_mode(const std::string& path, const FileStatus& status, mode_t mode) {
  steps_.push_back({Step::Kind::mode, path, status.st_ino, status.st_mode, mode});
}

void Transaction::commit() {
  if (steps_.empty()) return;
  std::optional<TemporaryFile> plan;
  if (steps_.size() > 1) {
    for (Step& step : steps_) {
      if (step.kind == Step::Kind::rename) step.after = link_status(temporary_name(step.path, step.before)).st_ino;
    }
    plan.emplace(temporary_name(steps_[0].path, plan_tag), 0600);
    plan->fill(Blob(write_plan(steps_)));
    plan->flush(sync_);
    if (sync_) sync_directory(openable_directory_of(plan->path()));
  }
  for (const auto& [name, original] : originals_) {
    if (!original.is_still_at(name)) throw InputChanged();
  }
  perform(steps_[0]);
  // From here on there is no way back. If a step fails, the next run needs the temporary files and the plan.
  for (TemporaryFile& temporary : temporaries_) temporary.release();
  links_.clear();
  try {
    for (const Step& step : std::span(steps_).subspan(1)) perform(step);
  } catch (const Failure& failure) {
    plan->release();
    throw Failure(std::string(failure.what()) + " (run canon again to finish)");
  }
  std::set<std::string> directories;
  for (const Step& step : std::span(steps_).first(sync_ ? steps_.size() : 0)) {
    if (directories.insert(openable_directory_of(step.path)).second) sync_directory(openable_directory_of(step.path));
  }
}

std::vector<std::string> find_leftovers(std::span<const std::string> paths) {
  std::vector<std::string> found;
  std::ranges::copy_if(paths, std::back_inserter(found),
                       [](const std::string& path) { return temporary_tag(path).has_value(); });
  if (found.empty()) return found;
  const auto without_tag = [](std::string_view name) {
    constexpr size_t tag_and_suffix = 20;
    return std::string(name.substr(0, name.size() - tag_and_suffix));
  };
  std::unordered_set<std::string> possible;
  for (const std::string& path : paths) possible.insert(without_tag(temporary_name(path)));
  std::erase_if(found, [&](const std::string& path) {
    const std::optional<FileStatus> status = link_status_if_exists(path);
    return !status || !S_ISREG(status->st_mode) || !possible.contains(without_tag(path));
  });
  return found;
}

void recover(std::span<const std::string> leftovers) {
  for (const std::string& path : leftovers) {
    if (temporary_tag(path) == plan_tag) naming_failures(path, [&] { complete_plan(path); });
  }
  std::map<std::pair<dev_t, ino_t>, std::vector<const std::string*>> names;
  for (const std::string& path : leftovers) {
    const std::optional<FileStatus> status = link_status_if_exists(path);
    if (status && temporary_tag(path) != plan_tag) names[{status->st_dev, status->st_ino}].push_back(&path);
  }
  for (const auto& [inode, paths] : names) {
    const Descriptor lock = lock_leftover(*paths[0]);
    // A further hard link whose first name was replaced waits for a plan that lies outside the paths given.
    if (!lock.is_open() || (temporary_tag(*paths[0]) != 0U && lock.status().st_nlink > paths.size())) continue;
    for (const std::string* path : paths) ::unlink(path->c_str());
  }
}

}  // namespace canon
