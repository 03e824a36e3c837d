#include "normalizers/mirror.h"

#include <unistd.h>

#include <cerrno>

#include "support/atomic_file.h"
#include "support/parallel.h"
#include "support/path.h"

namespace canon {
namespace {

// The copy belongs to whoever runs canon, who must not end up with another's setuid file.
mode_t mode_for_copy(mode_t mode, const FileStatus& original) {
  if (original.st_uid != ::geteuid()) mode &= ~mode_t{S_ISUID};
  if (original.st_gid != ::getegid()) mode &= ~mode_t{S_ISGID};
  return mode;
}

std::string apart_from(const std::string& source, const std::string& destination) {
  const std::string from = real_path(source);
  const std::string to = real_path(destination);
  if (is_inside(from, to) || is_inside(to, from))
    throw Failure("it and " + destination + " must lie outside each other");
  return source;
}

// Writing through an old symlink could reach the source, or anything else.
void remove_if_symlink(const std::string& path) {
  FileStatus status{};
  if (::lstat(path.c_str(), &status) == 0 && S_ISLNK(status.st_mode) && ::unlink(path.c_str()) != 0 &&
      errno != ENOENT) {
    fail_with_errno("cannot replace " + path);
  }
}

void copy_symlink(const std::string& from, const std::string& to) {
  const std::string target = read_link(from);
  const auto is_there = [&] {
    FileStatus status{};
    return ::lstat(to.c_str(), &status) == 0 && S_ISLNK(status.st_mode) && read_link(to) == target;
  };
  if (is_there()) return;
  ::unlink(to.c_str());
  if (::symlink(target.c_str(), to.c_str()) != 0 && (errno != EEXIST || !is_there()))
    fail_with_errno("cannot create " + to);
}

void write_copy(const InputFile& file, const std::string& from, const std::string& to, const Blob& content,
                const WriteOptions& options) {
  naming_failures(to, [&] { write_file(to, content, options); });
  if (!file.is_still_at(from)) throw InputChanged();
}

}  // namespace

Mirror::Mirror(const std::string& source, std::string destination, const Policy& policy, bool sync)
    : destination_(std::move(destination)),
      policy_(policy),
      sync_(sync),
      source_(apart_from(source, destination_), Folder::Reach::whole_tree, policy) {
  make_folders(destination_);
}

std::string Mirror::destination_of(const TreeEntry& entry) const { return join_path(destination_, entry.name); }

void Mirror::for_each_non_file(const ResultSink& report,
                               const std::function<void(const TreeEntry&, const FileStatus&)>& work) const {
  for (const TreeEntry& entry : source_.entries()) {
    if (entry.kind == FileKind::regular || (policy_.drop_excluded && source_.is_excluded(entry))) continue;
    FileResult result;
    result.path = source_.path(entry);
    result.attempt([&] { work(entry, link_status(result.path)); });
    if (!result.error.empty()) report(result);
  }
}

void Mirror::copy_structure(const ResultSink& report) const {
  for_each_non_file(report, [&](const TreeEntry& entry, const FileStatus& status) {
    const std::string to = destination_of(entry);
    if (entry.kind == FileKind::symlink) return copy_symlink(source_.path(entry), to);
    remove_if_symlink(to);
    if (entry.kind == FileKind::special) {
      if (::mknod(to.c_str(), status.st_mode, status.st_rdev) != 0 && errno != EEXIST)
        fail_with_errno("cannot create " + to);
      return;
    }
    const bool is_new = !status_if_exists(to);
    make_folders(to);
    if (sync_ && is_new) sync_folder(openable_folder_of(to));
    if (!entry.error.empty()) throw Failure(entry.error);
  });
}

Blob Mirror::copy_file(const TreeEntry& entry, const InputFile& file, FileResult& result) const {
  const bool excluded = source_.is_excluded(entry);
  if (excluded && policy_.drop_excluded) return {};
  Blob output = file.content();
  if (!excluded) {
    Trace trace = canonicalize(file.content(), {result.path, entry.name, source_.siblings()}, policy_);
    result.take_from(trace);
    output = trace.output;
  }
  const FileStatus& status = file.status();
  const mode_t mode = mode_for_copy(excluded ? status.st_mode : source_.fixed_mode(status), status);
  const std::string to = destination_of(entry);
  remove_if_symlink(to);
  write_copy(file, result.path, to, output, {mode, excluded ? status.st_mtim : source_.fixed_time(status), sync_});
  return output;
}

// Folders stay writable for their owner, so that a later run or another shard can add to them.
void Mirror::finish(const ResultSink& report) const {
  for_each_non_file(report, [&](const TreeEntry& entry, const FileStatus& status) {
    const std::string to = destination_of(entry);
    const FileStatus now = link_status(to);
    const mode_t mode = source_.fixed_mode(status) | S_IRWXU;
    if (entry.kind == FileKind::folder && now.st_mode != mode) set_mode(to, mode);
    if (now.st_mtim != source_.fixed_time(status)) set_time(to, source_.fixed_time(status));
  });
}

void normalize_to(const std::string& input, const std::string& output, const Policy& policy, bool sync,
                  const ResultSink& report) {
  FileResult named;
  named.path = input;
  named.named = true;
  named.attempt([&] {
    if (kind_of(file_status(input)) == FileKind::folder) {
      const Mirror mirror(input, output, policy, sync);
      const std::vector<TreeEntry>& entries = mirror.source().entries();
      mirror.copy_structure(report);
      parallel_in_order(
          entries.size(),
          [&](size_t i) {
            FileResult result;
            result.path = mirror.source().path(entries[i]);
            if (entries[i].kind == FileKind::regular)
              result.attempt([&] { mirror.copy_file(entries[i], InputFile(result.path), result); });
            return result;
          },
          report);
      return mirror.finish(report);
    }
    const InputFile file(input);
    const std::optional<FileStatus> existing = status_if_exists(output);
    std::string to = existing && S_ISDIR(existing->st_mode) ? join_path(output, base_name(input)) : output;
    if (!existing || S_ISREG(existing->st_mode) || S_ISDIR(existing->st_mode)) to = real_path(to);
    if (to == real_path(input)) throw Failure("-o names the input itself (leave -o out to work in place)");
    Trace trace = canonicalize(file.content(), {input, base_name(input), nullptr}, policy);
    named.take_from(trace);
    if (!named.is_bad())
      write_copy(file, input, to, trace.output,
                 {mode_for_copy(file.status().st_mode, file.status()), file.status().st_mtim, sync});
  });
  report(named);
}

}  // namespace canon
