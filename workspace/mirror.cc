#include "workspace/mirror.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <unordered_set>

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
  metadata.attributes = read_attributes(file.descriptor());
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
  if (excess != 0) set_mode(directory + "/.", mode & ~excess);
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
  const std::vector<std::pair<size_t, std::vector<size_t>>> files(mirror.files().begin(), mirror.files().end());
  const auto copy = [&](size_t i) {
    FileResult result;
    result.path = mirror.source().path(files[i].first);
    result.attempt([&] {
      mirror.copy_file(files[i].first, InputFile(result.path), result);
      for (const size_t name : files[i].second) mirror.copy_hard_link(name);
    });
    return result;
  };
  parallel_in_order(files.size(), copy, report);
  mirror.finish(report);
}

}  // namespace

Mirror::Mirror(const std::string& source, std::string destination, const Policy& policy, MirrorOptions options)
    : destination_(std::move(destination)),
      policy_(policy),
      options_(std::move(options)),
      source_(apart_from(source, destination_), Directory::Reach::whole_tree, policy) {
  const std::vector<std::string> found = source_.find_leftovers();
  const std::unordered_set<std::string> leftovers(found.begin(), found.end());
  for (size_t i = 0; i < source_.size(); ++i) {
    if (source_.entries()[i].kind != FileKind::regular || (policy.drops_excluded() && source_.is_excluded(i)) ||
        leftovers.contains(source_.path(i)))
      continue;
    const size_t first = source_.first_name_of(i);
    if (first != i && files_.contains(first)) {
      files_[first].push_back(i);
    } else {
      files_[i];
    }
  }
  make_root();
  if (policy.profile == Profile::compare && policy.enables(checksums_pass.name)) follow_lists();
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
  parallel_for(source_.size(), rehearse);
  source_.links().update_lists(rehearse);
}

std::string Mirror::destination_of(size_t entry) const { return join_path(destination_, source_.name(entry)); }

// Writing through an old symlink or into an old device could reach anything, so whatever has another type goes.
void Mirror::clear_the_way(size_t entry) const {
  const std::string to = destination_of(entry);
  const std::optional<FileStatus> old = link_status_if_exists(to);
  if (!old || (old->st_mode & S_IFMT) == (source_.status(entry).st_mode & S_IFMT)) return;
  if ((S_ISDIR(old->st_mode) ? ::rmdir(to.c_str()) : ::unlink(to.c_str())) == 0 || errno == ENOENT) return;
  if (S_ISDIR(old->st_mode) && !options_.attic.empty()) {
    make_directory(options_.attic, S_IRWXU);
    const std::string aside = fmt::format("{}/{}-{}", options_.attic, old->st_ino, shortened(base_name(to), 100));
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
    if (source_.entries()[i].kind == FileKind::regular || (policy_.drops_excluded() && source_.is_excluded(i)))
      continue;
    FileResult result;
    result.path = source_.path(i);
    result.attempt([&] { work(i); });
    if (!result.error.empty()) report(result);
  }
}

// Each directory starts out private, and gets its own mode only after it has its group.
void Mirror::copy_structure(const ResultSink& report) const {
  for_each_non_file(report, [&](size_t i) {
    const TreeEntry& entry = source_.entries()[i];
    const FileStatus& status = source_.status(i);
    const std::string to = destination_of(i);
    clear_the_way(i);
    if (entry.kind == FileKind::symlink) return copy_symlink(read_link(source_.path(i)), to);
    if (entry.kind == FileKind::special) {
      if (::mknod(to.c_str(), status.st_mode & (S_IFMT | S_IRWXU), status.st_rdev) != 0 && errno != EEXIST)
        fail_with_errno("cannot create " + to);
      return;
    }
    if (!make_directory(to, S_IRWXU)) {
      restrict_to(to, source_.fixed_mode(i));
    } else if (options_.sync) {
      sync_directory(openable_directory_of(to));
    }
    if (!entry.error.empty()) throw Failure(entry.error);
  });
}

Blob Mirror::copy_file(size_t entry, const InputFile& file, FileResult& result) const {
  Node node = source_.canonicalize(entry, file.content());
  result.take_from(node);
  for (const size_t name : files_.at(entry)) {
    const Change change{source_.name(name), node.input, node.output, true};
    const auto reason = result.changed && policy_.honor_checksum_files
                            ? find_protection({&source_.links(), name}, change)
                            : std::nullopt;
    if (!reason) continue;
    result.decline({fmt::format("the hard link {} has to stay as it is: {}", source_.path(name), *reason), {}});
    node.output = node.input;
  }
  if (const std::string* obstacle = source_.mtime_obstacle(entry); obstacle != nullptr && !result.changed)
    result.decline({*obstacle, {}});
  clear_the_way(entry);
  write_copy(file, result.path, destination_of(entry), node,
             {file.status(), source_.fixed_mode(entry), source_.fixed_time(entry), !source_.owners_are_noise(), {}},
             options_.sync);
  return node.output;
}

void Mirror::copy_hard_link(size_t entry) const {
  const std::string first = destination_of(source_.first_name_of(entry));
  const std::optional<FileStatus> old = link_status_if_exists(destination_of(entry));
  if (old && same_inode(*old, link_status(first))) return;
  clear_the_way(entry);
  write_hard_link(first, destination_of(entry));
}

bool Mirror::has_current_metadata(size_t entry) const {
  const FileStatus copy = link_status(destination_of(entry));
  // The mirror's file system may round mtimes.
  constexpr time_t coarsest_step = 2;
  return ((copy.st_mode ^ source_.fixed_mode(entry)) & 0777U) == 0 &&
         std::abs(copy.st_mtim.tv_sec - source_.fixed_time(entry).tv_sec) < coarsest_step;
}

// Directories stay writable for their owner, so that a later run or another shard can add to them.
void Mirror::finish(const ResultSink& report) const {
  for_each_non_file(report, [&](size_t i) {
    const mode_t access = source_.entries()[i].kind == FileKind::directory ? S_IRWXU : 0;
    set_metadata({source_.status(i), source_.fixed_mode(i) | access, source_.fixed_time(i), !source_.owners_are_noise(),
                  artifact_attributes(source_.path(i))},
                 destination_of(i));
  });
}

void normalize_to(const std::string& input, const std::string& output, const Policy& policy, bool sync,
                  const ResultSink& report) {
  FileResult named;
  named.path = input;
  named.named = true;
  named.attempt([&] {
    if (kind_of(file_status(input)) == FileKind::directory)
      return copy_tree(Mirror(input, output, policy, {sync, ""}), report);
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
