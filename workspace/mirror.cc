#include "workspace/mirror.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <unordered_set>

#include "normalizers/shared/entries.h"
#include "support/os/atomic_file.h"
#include "support/os/parallel.h"
#include "support/os/transaction.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon {
namespace {

constexpr mode_t set_id_bits = S_ISUID | S_ISGID;

struct Metadata {
  const FileStatus& original;
  mode_t mode;
  timespec time;
  bool keeps_owner;  // Otherwise the copy belongs to whoever runs canon.
  Attributes attributes;
};

// Changing the owner clears setuid bits and capabilities, so it comes first.
void set_metadata(const Metadata& wanted, const std::string& path) {
  const FileStatus& original = wanted.original;
  FileStatus now = link_status(path);
  const uid_t owner = wanted.keeps_owner ? original.st_uid : now.st_uid;
  // Like `cp -a`, this keeps as much of the ownership as the user may.
  if ((now.st_uid != owner || now.st_gid != original.st_gid) &&
      (::lchown(path.c_str(), owner, original.st_gid) == 0 || ::lchown(path.c_str(), now.st_uid, original.st_gid) == 0))
    now = link_status(path);
  mode_t mode = wanted.mode;
  if (now.st_uid != original.st_uid) mode &= ~mode_t{S_ISUID};
  if (now.st_gid != original.st_gid) mode &= ~mode_t{S_ISGID};
  try_to_add_attributes(path, wanted.attributes);
  if (now.st_mode != mode || !wanted.attributes.empty()) set_mode(path, mode);
  if (now.st_mtim != wanted.time) set_time(path, wanted.time);
}

void write_copy(const InputFile& file, const std::string& from, const std::string& to, const Node& node,
                Metadata metadata, bool sync) {
  metadata.attributes = with_new_digests(read_attributes(file.descriptor()), node.input, node.output);
  metadata.attributes.erase(selinux_label);
  for (const char* signature : {"security.ima", "security.evm"}) {
    if (node.changed()) metadata.attributes.erase(signature);
  }
  // The old copy may be a hard link to the input, whose ctime then moves when the copy is replaced.
  const auto prepare = [&](const std::string& temporary) {
    if (!file.is_still_at(from)) throw InputChanged();
    set_metadata(metadata, temporary);
  };
  naming_failures(to, [&] { write_file(to, node.output, {0600, is_sparse(file.status()), sync, prepare}); });
}

std::string apart_from(const std::string& source, const std::string& destination) {
  const std::string from = real_path(source);
  const std::string to = real_path(destination);
  if (is_inside(to, from))
    throw Failure(fmt::format("the output {} is inside the input; choose another directory", destination));
  if (is_inside(from, to))
    throw Failure(fmt::format("the input is inside the output {}; choose another directory", destination));
  return source;
}

// Returns whether it is new.
bool make_directory(const std::string& path, mode_t mode) {
  if (::mkdir(path.c_str(), mode) == 0) return true;
  if (errno != EEXIST || !S_ISDIR(file_status(path).st_mode)) fail_with_errno("cannot create the directory " + path);
  return false;
}

// Takes away what the source does not allow. The owner keeps all access, so that canon can write there.
void restrict_to(const std::string& directory, mode_t allowed) {
  const mode_t mode = file_status(directory).st_mode;
  const mode_t excess = mode & ~allowed & (S_IRWXG | S_IRWXO);
  if (const mode_t wanted = (mode & ~excess) | S_IRWXU; wanted != mode) set_mode(directory + "/.", wanted);
}

void copy_symlink(const std::string& target, const std::string& to) {
  const auto is_there = [&] {
    return link_status_if_exists(to) && S_ISLNK(link_status(to).st_mode) && read_link(to) == target;
  };
  if (is_there()) return;
  ::unlink(to.c_str());
  if (::symlink(target.c_str(), to.c_str()) != 0 && (errno != EEXIST || !is_there()))
    fail_with_errno("cannot create " + to);
}

void copy_tree(const Mirror& mirror, const ResultSink& report) {
  mirror.copy_structure(report);
  const auto copy = [&](size_t target) {
    const Group* group = mirror.walk().group_of(target);
    if (group == nullptr) return mirror.copy({{target}}).results;
    std::vector<FileResult> results;
    for (const std::vector<Job>* jobs : {&group->jobs, &group->last}) {
      parallel_in_order(
          group->first_target == target ? jobs->size() : 0, [&](size_t i) { return mirror.copy((*jobs)[i]).results; },
          [&](std::vector<FileResult> some) { std::ranges::move(some, std::back_inserter(results)); });
    }
    return results;
  };
  parallel_in_order(mirror.files().size(), copy,
                    [&](const std::vector<FileResult>& results) { std::ranges::for_each(results, report); });
  mirror.finish(report);
  mirror.close_read_only_directories(report);
}

}  // namespace

Mirror::Mirror(const std::string& source, std::string destination, const Policy& policy, MirrorOptions options)
    : destination_(std::move(destination)),
      policy_(policy),
      options_(std::move(options)),
      source_(apart_from(source, destination_), Directory::Reach::whole_tree, policy) {
  list_files();
  make_root();
  if (policy.profile == Profile::compare && policy.enables(checksums_pass.name)) follow_lists();
  walk_.emplace(files_, std::vector<const Directory*>{&source_}, policy,
                Walk::Rules{[this](size_t target, const InputFile&) { return names_of(target); }, {}});
}

void Mirror::list_files() {
  const std::unordered_set<std::string> leftovers(source_.leftovers().begin(), source_.leftovers().end());
  for (size_t i = 0; i < source_.size(); ++i) {
    if (source_.entries()[i].kind != FileKind::regular || (policy_.drops_excluded() && source_.is_excluded(i)) ||
        leftovers.contains(source_.path(i)))
      continue;
    files_.push_back({source_.path(i), &source_, i});
    if (const size_t first = source_.first_name_of(i); first != i) further_names_[first].push_back(i);
  }
}

std::vector<size_t> Mirror::names_of(size_t target) const {
  const auto target_of = [&](size_t entry) {
    return static_cast<size_t>(std::ranges::lower_bound(files_, entry, {}, &Target::entry) - files_.begin());
  };
  const size_t first = source_.first_name_of(files_[target].entry);
  std::vector<size_t> names{target_of(first)};
  for (const size_t entry : further_names(first)) names.push_back(target_of(entry));
  return names;
}

const std::vector<size_t>& Mirror::further_names(size_t entry) const {
  static const std::vector<size_t> none;
  return further_names_.contains(entry) ? further_names_.at(entry) : none;
}

// A directory that the user already keeps other things in stays as it is.
void Mirror::make_root() const {
  const mode_t mode = file_status(source_.root()).st_mode;
  const std::string root = real_path(destination_);
  make_directories(openable_directory_of(root));
  if (make_directory(root, (mode & 0777U) | S_IRWXU) || link_status(root).st_uid != ::geteuid()) return;
  const bool is_mirror = !options_.attic.empty() && status_if_exists(std::string(directory_of(options_.attic)));
  if (is_mirror || list_directory(root).empty()) restrict_to(root, mode);
}

// Works out the new digests before the first list is written.
void Mirror::follow_lists() const {
  if (!source_.links().index().has_digests()) return;
  const auto rehearse = [&](size_t entry) {
    if (source_.entries()[entry].kind != FileKind::regular) return;
    FileResult().attempt([&] { source_.canonicalize(entry, read_file(source_.path(entry))); });
  };
  source_.links().visit_all(rehearse);
}

std::string Mirror::destination_of(std::string_view name) const { return join_path(destination_, name); }

// A directory such as .build-id/ab is made when the first file needs it.
bool Mirror::waits_for_its_name(size_t entry) const {
  const auto may_be_renamed = [&](size_t one) { return walk_->may_be_renamed({&source_, one}); };
  if (!is_build_id_directory(source_.name(entry), source_.status(entry).st_mode)) return may_be_renamed(entry);
  const std::span<const size_t> inside = source_.entries_below(source_.name(entry));
  return !inside.empty() && std::ranges::all_of(inside, may_be_renamed);
}

// Writing through an old symlink or into an old device could reach anything, so whatever has another type goes.
void Mirror::clear_the_way(size_t entry, const std::string& to) const {
  const std::optional<FileStatus> old = link_status_if_exists(to);
  if (!old || (old->st_mode & S_IFMT) == (source_.status(entry).st_mode & S_IFMT)) return;
  const std::string aside = fmt::format("{}/{}-{}", options_.attic, old->st_ino, shortened(base_name(to), 100));
  // A regular file may be the last copy of its data, unless another of its names is in the attic already.
  const bool is_kept = S_ISREG(old->st_mode) && (options_.attic.empty() || !link_status_if_exists(aside));
  if (is_kept)
    errno = EEXIST;
  else if ((S_ISDIR(old->st_mode) ? ::rmdir(to.c_str()) : ::unlink(to.c_str())) == 0 || errno == ENOENT)
    return;
  if ((is_kept || S_ISDIR(old->st_mode)) && !options_.attic.empty()) {
    make_directory(options_.attic, S_IRWXU);
    if (::rename(to.c_str(), aside.c_str()) == 0 || errno == ENOENT) return;
  }
  // Another shard may have put the right thing there meanwhile.
  const int error = errno;
  if (const auto now = link_status_if_exists(to); now && !same_inode(*now, *old)) return;
  errno = error;
  fail_with_errno("cannot replace " + to);
}

void Mirror::for_each_non_file(const ResultSink& report, const std::function<void(size_t)>& work) const {
  for (size_t i = 0; i < source_.size(); ++i) {
    if (source_.entries()[i].kind == FileKind::regular || (policy_.drops_excluded() && source_.is_excluded(i)) ||
        waits_for_its_name(i))
      continue;
    FileResult result;
    result.path = source_.path(i);
    result.attempt([&] { work(i); });
    if (!result.error.empty()) report(result);
  }
}

// Each directory starts out private, and gets its own mode only after it has its group.
void Mirror::create(size_t entry, const std::string& to, const std::string& link_target) const {
  const TreeEntry& listed = source_.entries()[entry];
  const FileStatus& status = source_.status(entry);
  clear_the_way(entry, to);
  if (listed.kind == FileKind::symlink) return copy_symlink(link_target, to);
  if (listed.kind == FileKind::special) {
    if (::mknod(to.c_str(), status.st_mode & (S_IFMT | S_IRWXU), status.st_rdev) != 0 && errno != EEXIST)
      fail_with_errno("cannot create " + to);
    return;
  }
  if (!make_directory(to, S_IRWXU)) {
    restrict_to(to, source_.fixed_mode(entry));
  } else if (options_.sync) {
    sync_directory(openable_directory_of(to));
  }
  if (!listed.error.empty()) throw Failure(listed.error);
}

void Mirror::copy_structure(const ResultSink& report) const {
  if (const std::optional<FileResult> warning = source_.warn_of_leftovers()) report(*warning);
  for_each_non_file(report, [&](size_t i) {
    create(i, destination_of(source_.name(i)),
           source_.entries()[i].kind == FileKind::symlink ? read_link(source_.path(i)) : "");
  });
}

void Mirror::write(const Work& work, std::string_view name) const {
  const size_t entry = files_[work.target].entry;
  clear_the_way(entry, destination_of(name));
  write_copy(
      *work.file, files_[work.target].path, destination_of(name), work.node,
      {work.file->status(), source_.fixed_mode(entry), source_.fixed_time(entry), !source_.owners_are_noise(), {}},
      options_.sync);
}

Mirror::Copied Mirror::copy(const Job& job, const std::function<void(const Work&)>& observe) const {
  std::mutex mutex;
  std::vector<Work> held;
  Walk::JobResult outcome = walk_->run(job, [&](Work& work) {
    const size_t entry = files_[work.target].entry;
    if (const std::string* obstacle = source_.mtime_obstacle(entry); obstacle != nullptr && !work.result.changed)
      work.result.decline({*obstacle, {}});
    if (observe) observe(work);
    if (std::ranges::none_of(work.names, [&](size_t name) { return waits_for_its_name(files_[name].entry); })) {
      write(work, source_.name(entry));
      return copy_hard_links(entry, {});
    }
    const std::scoped_lock lock(mutex);
    held.push_back(work);
  });
  Copied copied{std::move(outcome.results), {}};
  for (const NewName& renamed : outcome.names) {
    if (renamed.name != source_.name(renamed.old.entry)) copied.new_names[renamed.old.entry] = renamed.name;
  }
  if (outcome.names.size() == job.renamable.size())
    copied.results[0].attempt([&] { write_renamed(outcome.names, held, copied); });
  return copied;
}

void Mirror::write_renamed(const std::vector<NewName>& names, const std::vector<Work>& held,
                           const Copied& copied) const {
  std::map<std::string, size_t> directories;  // each with the one that it is modelled on
  for (const NewName& renamed : names) {
    const std::optional<size_t> parent = source_.find(directory_of(source_.name(renamed.old.entry)));
    const std::string new_parent = destination_of(directory_of(renamed.name));
    const bool is_needed =
        parent && (waits_for_its_name(*parent) || directory_of(renamed.name) != source_.name(*parent));
    if (is_needed && directories.try_emplace(new_parent, *parent).second) create(*parent, new_parent, "");
    if (source_.entries()[renamed.old.entry].kind == FileKind::regular) continue;
    create(renamed.old.entry, destination_of(renamed.name), renamed.link_target);
    copy_metadata(renamed.old.entry, destination_of(renamed.name));
  }
  for (const Work& work : held) {
    const size_t entry = files_[work.target].entry;
    write(work, copied.new_names.contains(entry) ? copied.new_names.at(entry) : source_.name(entry));
    copy_hard_links(entry, copied.new_names);
  }
  for (const auto& [path, model] : directories) copy_metadata(model, path);
  const std::scoped_lock lock(mutex_);
  new_directories_.merge(directories);
}

void Mirror::copy_hard_links(size_t entry, const std::map<size_t, std::string>& new_names) const {
  const auto path_of = [&](size_t name) {
    return destination_of(new_names.contains(name) ? new_names.at(name) : source_.name(name));
  };
  for (const size_t name : further_names(entry)) {
    const std::optional<FileStatus> old = link_status_if_exists(path_of(name));
    if (old && same_inode(*old, link_status(path_of(entry)))) continue;
    clear_the_way(name, path_of(name));
    write_hard_link(path_of(entry), path_of(name));
  }
}

bool Mirror::has_current_metadata(size_t entry, std::string_view name) const {
  const FileStatus copy = link_status(destination_of(name));
  // The mirror's file system may round mtimes.
  constexpr time_t coarsest_step = 2;
  return ((copy.st_mode ^ source_.fixed_mode(entry)) & 0777U) == 0 &&
         std::abs(copy.st_mtim.tv_sec - source_.fixed_time(entry).tv_sec) < coarsest_step;
}

void Mirror::copy_metadata(size_t entry, const std::string& to) const {
  const mode_t access = source_.entries()[entry].kind == FileKind::directory ? S_IRWXU : 0;
  set_metadata({source_.status(entry), source_.fixed_mode(entry) | access, source_.fixed_time(entry),
                !source_.owners_are_noise(), artifact_attributes(source_.path(entry))},
               to);
}

void Mirror::finish(const ResultSink& report) const {
  for_each_non_file(report, [&](size_t i) { copy_metadata(i, destination_of(source_.name(i))); });
}

void Mirror::close_read_only_directories(const ResultSink& report) const {
  const auto close = [&](size_t model, const std::string& path) {
    if (S_ISDIR(source_.fixed_mode(model)) && (source_.fixed_mode(model) & S_IWUSR) == 0)
      set_mode(path, link_status(path).st_mode & ~mode_t{S_IWUSR});
  };
  for_each_non_file(report, [&](size_t i) { close(i, destination_of(source_.name(i))); });
  for (const auto& [path, model] : new_directories_) close(model, path);
}

void normalize_to(const std::string& input, const std::string& output, const Policy& policy, bool sync,
                  const ResultSink& report) {
  FileResult named;
  named.path = input;
  named.attempt([&] {
    named.named = kind_of(file_status(input)) != FileKind::directory;
    if (!named.named) return copy_tree(Mirror(input, output, policy, {sync, ""}), report);
    const InputFile file(input);
    const FileStatus& status = file.status();
    const std::optional<FileStatus> existing = status_if_exists(output);
    std::string to = existing && S_ISDIR(existing->st_mode) ? join_path(output, base_name(input)) : output;
    if (!existing || S_ISREG(existing->st_mode) || S_ISDIR(existing->st_mode)) to = real_path(to);
    if (to == real_path(input)) throw Failure("-o names the input itself (leave -o out to work in place)");
    Node node = canonicalize(file.content(), {Location(input), base_name(input)}, policy);
    named.take_from(node);
    if (!named.is_bad())
      write_copy(file, input, to, node,
                 {status, status.st_mode, status.st_mtim, (status.st_mode & set_id_bits) != 0, {}}, sync);
  });
  report(named);
}

}  // namespace canon
