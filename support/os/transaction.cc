#include "support/os/transaction.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <map>
#include <set>
#include <tuple>
#include <unordered_set>

#include "support/digest.h"
#include "support/os/atomic_file.h"
#include "support/os/attributes.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon {
namespace {

using Step = Transaction::Step;

constexpr u64 plan_tag = UINT64_MAX;
constexpr std::string_view plan_start = "canon plan 2";
constexpr std::string_view plan_end = "end";

// An inode number does not prove that a file is the same: a build may write into the file, or get the number again.
class ContentDigests {
 public:
  // Of a file's bytes or a symlink's target. Empty for anything else. The names of one file share one read.
  std::string of(const std::string& path) {
    const FileStatus status = link_status_if_exists(path).value_or(FileStatus{});
    if (S_ISLNK(status.st_mode)) return shortened_digest(Blob(read_link(path)));
    if (!S_ISREG(status.st_mode)) return "";
    const auto [known, is_new] = by_inode_.try_emplace({status.st_dev, status.st_ino});
    if (is_new) known->second = shortened_digest(read_file(path));
    return known->second;
  }

 private:
  // No known hash has 48 digits, so canon does not take a plan for a checksum list.
  static std::string shortened_digest(const Blob& content) { return sha256_hex(content).substr(0, 48); }

  std::map<std::pair<dev_t, ino_t>, std::string> by_inode_;
};

// A directory that is empty already may be one that a killed run did not finish.
void make_directory_like(const std::string& path, const std::string& model) {
  if (::mkdir(path.c_str(), S_IRWXU) != 0 && (errno != EEXIST || !list_directory(path).empty())) return;
  const FileStatus status = file_status(model);
  std::ignore = ::chown(path.c_str(), status.st_uid, status.st_gid);  // Only root can keep another user's ownership.
  try_to_set_attributes(path, read_attributes(model));
  set_mode(path, status.st_mode);
}

void remove_old_directory_if_empty(const Step& move) { ::rmdir(openable_directory_of(move.path).c_str()); }

void move_entry(const Step& step) {
  static std::mutex mutex;  // One thread may empty the directory that another is about to move a file into.
  const std::scoped_lock lock(mutex);
  const FileStatus old = link_status(step.path);
  make_directory_like(openable_directory_of(step.new_path), openable_directory_of(step.path));
  std::string moved = step.path;
  if (!step.link_target.empty()) {
    moved = temporary_name(step.path);
    ::unlink(moved.c_str());
    if (::symlink(step.link_target.c_str(), moved.c_str()) != 0) fail_with_errno("cannot replace " + step.path);
    std::ignore = ::lchown(moved.c_str(), old.st_uid, old.st_gid);
    set_time(moved, old.st_mtim);
  }
  if (::rename(moved.c_str(), step.new_path.c_str()) != 0) fail_with_errno("cannot rename " + step.path);
  if (step.path != step.new_path) ::unlink(step.path.c_str());
  remove_old_directory_if_empty(step);
}

void perform(const Step& step) {
  if (step.kind == Step::Kind::move) return move_entry(step);
  if (step.kind == Step::Kind::mtime) return set_time(step.path, {static_cast<time_t>(step.after), 0});
  if (step.kind == Step::Kind::mode) return set_mode(step.path, static_cast<mode_t>(step.after));
  if (::rename(temporary_name(step.path, step.before).c_str(), step.path.c_str()) != 0)
    fail_with_errno("cannot replace " + step.path);
}

// A temporary file has the metadata that the original had. Renaming it must not undo a later chmod, chown or setcap.
bool has_metadata_of(const std::string& temporary, const std::string& original) {
  const FileStatus own = link_status(temporary);
  const FileStatus model = link_status(original);
  return own.st_mode == model.st_mode && own.st_uid == model.st_uid && own.st_gid == model.st_gid &&
         read_attributes(temporary) ==
             with_new_digests(read_attributes(original), read_file(original), read_file(temporary));
}

// A step applies only to the very file that it was planned for, so a plan from elsewhere changes nothing.
bool is_pending(const Step& step, ContentDigests& digests) {
  const std::optional<FileStatus> status = link_status_if_exists(step.path);
  if (!status || status->st_ino != step.inode) return false;
  if (step.kind == Step::Kind::mtime) return static_cast<u64>(status->st_mtim.tv_sec) == step.before;
  if (step.kind == Step::Kind::mode) return status->st_mode == step.before;
  if (digests.of(step.path) != step.old_digest) return false;
  if (step.kind == Step::Kind::move) return true;
  const std::string temporary = temporary_name(step.path, step.before);
  return digests.of(temporary) == step.new_digest && link_status(temporary).st_ino == step.after &&
         has_metadata_of(temporary, step.path);
}

// A file to be replaced that has changed since the plan was written. That includes one with a new hard link, which the
// plan would split off.
std::optional<std::string> find_outdated(const std::vector<Step>& steps, ContentDigests& digests) {
  std::map<u64, std::vector<const Step*>> pending_by_inode;
  for (const Step& step : steps) {
    if (step.kind != Step::Kind::rename || !link_status_if_exists(step.path)) continue;
    if (is_pending(step, digests))
      pending_by_inode[step.inode].push_back(&step);
    else if (digests.of(step.path) != step.new_digest)
      return step.path;
  }
  for (const auto& [inode, names] : pending_by_inode) {
    if (link_status(names[0]->path).st_nlink > names.size()) return names[0]->path;
  }
  return std::nullopt;
}

// Records end in NUL, the one byte that no path holds. Paths are relative, so that the tree may be moved.
std::string write_plan(const std::vector<Step>& steps) {
  std::map<std::string, std::filesystem::path> real_directories;
  const auto real_directory_of = [&](const std::string& path) -> const std::filesystem::path& {
    const auto [known, is_new] = real_directories.try_emplace(openable_directory_of(path));
    if (is_new) known->second = real_path(known->first);
    return known->second;
  };
  const auto relative = [&](const std::string& path) {
    return join_path(real_directory_of(path).lexically_relative(real_directory_of(steps[0].path)).string(),
                     base_name(path));
  };
  std::string text = std::string(plan_start) + '\0';
  for (const Step& step : steps) {
    text += fmt::format("{} {} {} {} {} {} {}", static_cast<int>(step.kind), step.inode, step.before, step.after,
                        step.old_digest, step.new_digest, relative(step.path));
    text += '\0';
    if (step.kind == Step::Kind::move) text += relative(step.new_path) + '\0' + "to " + step.link_target + '\0';
  }
  return text.append(plan_end);
}

// An incomplete plan has no steps: its run was killed before it changed anything.
std::vector<Step> read_plan(const std::string& path) {
  const std::string text = read_file(path).head(gib);
  const std::vector<std::string_view> records = split(text, '\0');
  if (records.size() < 2 || records[0] != plan_start || records.back() != plan_end) return {};
  std::vector<Step> steps;
  for (size_t i = 1; i + 1 < records.size(); ++i) {
    std::string_view record = records[i];
    std::array<u64, 4> numbers{};
    for (u64& number : numbers) number = parse_number(take_until(record, ' ')).value_or(UINT64_MAX);
    if (numbers[0] > static_cast<u64>(Step::Kind::move)) return {};
    Step& step = steps.emplace_back(Step{static_cast<Step::Kind>(numbers[0]), "", numbers[1], numbers[2], numbers[3]});
    step.old_digest = take_until(record, ' ');
    step.new_digest = take_until(record, ' ');
    step.path = join_path(directory_of(path), record);
    if (step.kind != Step::Kind::move) continue;
    if (i + 3 >= records.size()) return {};
    step.new_path = join_path(directory_of(path), records[++i]);
    record = records[++i];
    take_until(record, ' ');
    step.link_target = record;
  }
  return steps;
}

// The next run finds a plan by the name of the first step's file, so that file must not move.
void prepare_plan(std::vector<Step>& steps) {
  ContentDigests digests;
  std::map<std::string, std::string> temporaries;
  for (Step& step : steps) {
    if (step.kind != Step::Kind::rename) continue;
    const std::string& temporary = temporaries[step.path] = temporary_name(step.path, step.before);
    step.after = link_status(temporary).st_ino;
    step.old_digest = digests.of(step.path);
    step.new_digest = digests.of(temporary);
  }
  std::set<std::string> moved;
  for (Step& step : steps) {
    if (step.kind != Step::Kind::move) continue;
    moved.insert(step.path);
    const auto replaced = temporaries.find(step.path);
    if (replaced != temporaries.end()) step.inode = link_status(replaced->second).st_ino;
    step.old_digest = digests.of(replaced != temporaries.end() ? replaced->second : step.path);
  }
  std::ranges::stable_sort(steps, {},
                           [&](const Step& step) { return std::pair(step.kind, moved.contains(step.path)); });
}

// The sweep in `recover` would spare those of deleted files, and hard links to a file that was replaced.
void remove_temporaries(const std::vector<Step>& steps) {
  for (const Step& step : steps) {
    const std::string temporary = temporary_name(step.path, step.before);
    const std::optional<FileStatus> status = link_status_if_exists(temporary);
    if (step.kind == Step::Kind::rename && status && status->st_ino == step.after) ::unlink(temporary.c_str());
  }
}

// Performs the remaining steps. If a file is outdated, it performs none and returns that file, since a build may have
// made new lists of the other files too.
std::optional<std::string> complete_steps(const std::vector<Step>& steps) {
  ContentDigests digests;
  // If the first step never happened, the files are as they were. They may have been edited since.
  if (steps.empty() || is_pending(steps[0], digests)) return std::nullopt;
  if (std::optional<std::string> outdated = find_outdated(steps, digests)) return outdated;
  for (const Step& step : steps) {
    if (is_pending(step, digests))
      perform(step);
    else if (step.kind == Step::Kind::move && link_status_if_exists(step.new_path))
      remove_old_directory_if_empty(step);
  }
  return std::nullopt;
}

// A plan is known by its content too, since a clean build may have deleted the file that it is named after.
bool is_plan(const std::string& path) {
  try {
    return temporary_tag(path) == plan_tag && !read_plan(path).empty();
  } catch (const Failure&) {
    return false;  // It is another user's, or its run has just ended.
  }
}

std::optional<std::string> complete_plan(const std::string& path) {
  const Descriptor lock = lock_leftover(path);
  // Another user's plan must not get this user's rights.
  if (!lock.is_open() || lock.status().st_uid != ::geteuid()) return std::nullopt;
  const std::vector<Step> steps = read_plan(path);
  std::optional<std::string> outdated = complete_steps(steps);
  remove_temporaries(steps);
  ::unlink(path.c_str());
  return outdated;
}

}  // namespace

Transaction::~Transaction() {
  for (const std::string& link : links_) ::unlink(link.c_str());
}

void Transaction::replace(const InputFile& original, std::span<const std::string> names, const Blob& content) {
  const FileStatus& status = original.status();
  std::list<TemporaryFile> own;
  const TemporaryFile& temporary = own.emplace_back(temporary_name(names[0]), 0600);
  const int file = temporary.file().number();
  temporary.fill(content, is_sparse(status));
  // Writing and chown both clear setuid bits and capabilities, so those come afterwards.
  const FileStatus fresh = temporary.file().status();
  const bool has_owner = fresh.st_uid == status.st_uid && fresh.st_gid == status.st_gid;
  if (!has_owner && ::fchown(file, status.st_uid, status.st_gid) != 0)
    fail_with_errno("cannot keep the owner and group in place (-o writes a copy instead)");
  set_attributes(temporary.file(),
                 with_new_digests(read_attributes(original.descriptor()), original.content(), content));
  if (::fchmod(file, status.st_mode & 07777U) != 0) fail_with_errno("cannot set the mode");
  const std::array times{status.st_atim, status.st_mtim};
  if (::futimens(file, times.data()) != 0) fail_with_errno("cannot set the time");
  temporary.flush(sync_);
  const std::scoped_lock lock(mutex_);
  temporaries_.splice(temporaries_.end(), own);
  // Another canon that has just replaced the first name still needs its links. commit() will report the change.
  if (names.size() > 1 && !original.is_still_at(names[0])) names = names.first(1);
  for (const std::string& name : names) {
    const u64 tag = &name == names.data() ? 0 : status.st_ino;
    if (tag != 0) {
      const std::string link = temporary_name(name, tag);
      ::unlink(link.c_str());
      if (::link(temporary.path().c_str(), link.c_str()) != 0) fail_with_errno("cannot keep the hard link " + name);
      links_.push_back(link);
    }
    steps_.push_back({Step::Kind::rename, name, status.st_ino, tag, 0});
    originals_.emplace_back(name, status);
  }
}

void Transaction::move(const std::string& path, const std::string& new_path, const std::string& link_target) {
  steps_.push_back({Step::Kind::move, path, link_status(path).st_ino, 0, 0, new_path, link_target});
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
    prepare_plan(steps_);
    plan.emplace(temporary_name(steps_[0].path, plan_tag), 0600);
    plan->fill(Blob(write_plan(steps_)));
    plan->flush(sync_);
    if (sync_) sync_directory(openable_directory_of(plan->path()));
  }
  for (const auto& [name, original] : originals_) {
    if (!is_unchanged(name, original)) throw InputChanged();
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
    for (const std::string& path : {step.path, step.new_path}) {
      const std::string directory = openable_directory_of(path);
      if (!path.empty() && directories.insert(directory).second && status_if_exists(directory))
        sync_directory(directory);
    }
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
    // One that has gone since the listing was a running canon's.
    return status && (!S_ISREG(status->st_mode) || (!possible.contains(without_tag(path)) && !is_plan(path)));
  });
  return found;
}

std::vector<std::string> recover(std::span<const std::string> leftovers) {
  std::vector<std::string> outdated;
  for (const std::string& path : leftovers) {
    if (temporary_tag(path) != plan_tag) continue;
    if (auto file = naming_failures(path, [&] { return complete_plan(path); })) outdated.push_back(std::move(*file));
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
  return outdated;
}

}  // namespace canon
