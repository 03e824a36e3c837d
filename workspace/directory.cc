#include "workspace/directory.h"

#include <fmt/core.h>

#include "normalizers/linked/pyc_source.h"
#include "normalizers/shared/build_id_paths.h"
#include "normalizers/shared/entries.h"
#include "normalizers/shared/owners.h"
#include "support/hard_links.h"
#include "support/os/transaction.h"
#include "support/text/path.h"

namespace canon {

void FileResult::take_from(Node& node) {
  changed = node.changed();
  format = node.format;
  bad_ = node.refusal() != nullptr && node.refusal()->kind != Notice::Kind::declined;
  notices = std::move(node.notices);
  applied = std::move(node.applied);
}

void FileResult::decline(const Refusal& why) {
  changed = false;
  applied.clear();
  notices = {{Notice::Kind::declined, Location(path), why.reason, why.hint, {}}};
}

void FileResult::attempt(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::bad_alloc&) {
    error = "out of memory";
  } catch (const std::exception& failure) {
    error = failure.what();
  }
  if (!error.empty()) changed = false;
}

FileResult about_killed_run(const std::string& path, std::string reason, std::string hint) {
  FileResult result;
  result.path = path;
  result.notices = {
      {Notice::Kind::stale, Location(path), std::move(reason), std::move(hint), {}, Notice::About::killed_run}};
  return result;
}

Directory::Directory(std::string root, Location location, Reach reach, std::vector<TreeEntry> entries,
                     const Policy& policy, Company company)
    : root_(std::move(root)),
      location_(std::move(location)),
      policy_(policy),
      reach_(reach),
      company_(company),
      touches_(policy.touch && reach == Reach::whole_tree),
      entries_(std::move(entries)),
      links_(*this, policy) {
  // Rewriting one file must not change what is known about the next.
  if (touches_ || policy.enables(umask_pass.name)) metadata();
  if (company == Company::alone) join(nullptr);
}

void Directory::join(const Scope* operands) {
  links_.set_outer(operands);
  if (!touches_ || !policy_.preserves_signed()) return;
  for (const auto& [source, caches] : find_bytecode_caches(*this)) {
    for (const size_t cache : caches) {
      if (auto reason = find_mtime_obstacle(links_.scope_of(cache), source, policy_))
        mtime_obstacles_.emplace(first_name_of(source), std::move(*reason));
    }
  }
}

std::string Directory::path(size_t entry) const { return join_path(root_, entries_[entry].name); }

const std::string& Directory::real_root() const {
  return real_root_.get([this] { return real_path(root_); });
}

std::string Directory::path_on_disk(size_t entry) const { return join_path(real_root(), name(entry)); }

bool Directory::overlaps(const Tree& other) const {
  const auto* directory = dynamic_cast<const Directory*>(&other);
  return directory != nullptr &&
         (is_inside(real_root(), directory->real_root()) || is_inside(directory->real_root(), real_root()));
}

// Only operands are rewritten in place. A copy does not keep the links that lead out of its source.
bool Directory::has_other_name(size_t entry, const std::function<bool(size_t)>& is_known) const {
  const nlink_t count = link_status_if_exists(path(entry)).value_or(FileStatus{}).st_nlink;
  nlink_t seen = 0;
  for (size_t i = 0; i < size() && count > 1; ++i) {
    if (first_name_of(i) != first_name_of(entry)) continue;
    if (!is_known(i)) return true;
    ++seen;
  }
  return count > 1 && company_ == Company::other_operands && seen < count;
}

std::optional<Tree::Mtimes> Directory::mtimes(size_t entry) const {
  return touches_ ? std::optional(Mtimes{status(entry).st_mtim.tv_sec, fixed_time(entry).tv_sec}) : std::nullopt;
}

std::string Directory::link_target(size_t entry) const {
  try {
    return entries_[entry].kind == FileKind::symlink ? read_link(path(entry)) : "";
  } catch (const Failure&) {
    return "";
  }
}

// Ship also heeds a list that a symlink brings in from outside. A verdict must not depend on what lies there.
std::optional<TreeFile> Directory::open(size_t entry) const {
  const bool is_regular = entries_[entry].kind == FileKind::regular;
  if (!is_regular &&
      (entries_[entry].kind != FileKind::symlink || !policy_.preserves_signed() || resolve(name(entry)) != entry ||
       !S_ISREG(status_if_exists(path(entry)).value_or(FileStatus{}).st_mode)))
    return std::nullopt;
  try {
    const InputFile file(path(entry));
    if (!touches_ || !is_regular || is_excluded(entry) || mtime_obstacle(entry) != nullptr)
      return TreeFile{file.content(), file.status().st_mtim.tv_sec, std::nullopt, false, is_regular};
    return TreeFile{file.content(), status(entry).st_mtim.tv_sec, fixed_time(entry).tv_sec};
  } catch (const Failure&) {
    return std::nullopt;
  }
}

bool Directory::is_unreadable(size_t entry) const {
  return !entries_[entry].error.empty() || (entries_[entry].kind == FileKind::regular && !open(entry));
}

const std::vector<std::string>& Directory::leftovers() const {
  return leftovers_.get([this] {
    std::vector<std::string> paths;
    if (std::ranges::none_of(entries_, [](const TreeEntry& entry) { return temporary_tag(entry.name).has_value(); }))
      return paths;
    for (size_t i = 0; i < size(); ++i) paths.push_back(path(i));
    return find_leftovers(paths);
  });
}

std::optional<FileResult> Directory::warn_of_leftovers() const {
  if (leftovers().empty()) return std::nullopt;
  return about_killed_run(
      leftovers()[0], "another run of canon was killed or is still at work, so lists and images may be half updated",
      "repeat the killed command, with the same paths, to finish its work");
}

Node Directory::canonicalize(size_t entry, const Blob& content, const NewBuildIds* new_build_ids) const {
  const Scope scope = links_.scope_of(entry);
  const Place place{location(entry), name(entry), &scope, new_build_ids};
  Node node = is_excluded(entry) ? leave_out(content, place, policy_) : canon::canonicalize(content, place, policy_);
  links_.plan().record(entry, node.input, node.output);
  return node;
}

std::string Directory::labelled(size_t entry, std::string_view text) const {
  return with_new_build_id(links_.plan().labelled(entry, text), links_.build_id_labels());
}

std::string Directory::renamed(size_t entry, std::string_view text) const {
  return with_new_build_id(links_.plan().renamed(entry, text), links_.build_id_labels());
}

bool Directory::only_follows_from_ids(size_t entry) const {
  if (links_.build_id_labels().empty() || !is_build_id_directory(name(entry), status(entry).st_mode)) return false;
  const auto is_labelled = [&](size_t file) { return labelled(file, name(file)) != name(file); };
  return is_plain_id_directory(entry) && std::ranges::all_of(entries_below(name(entry)), is_labelled);
}

bool Directory::is_plain_id_directory(size_t entry) const {
  const std::optional<size_t> parent = find(directory_of(name(entry)));
  return !entries_below(name(entry)).empty() && parent && metadata_of(entry) == metadata_of(*parent);
}

std::string Directory::find_id_obstacle(size_t entry) const {
  const auto& odd_ones = odd_id_directories_.get([this] {
    std::map<std::string_view, size_t> found;
    for (size_t i = 0; i < size(); ++i) {
      if (entries_[i].kind != FileKind::directory || !is_build_id_directory(name(i), S_IFDIR)) continue;
      bool is_plain = false;
      FileResult().attempt([&] { is_plain = is_plain_id_directory(i); });  // The walk reports what cannot be read.
      if (!is_plain) found.emplace(directory_of(name(i)), i);
    }
    return found;
  });
  const auto odd = odd_ones.find(directory_of(directory_of(name(entry))));
  if (odd == odd_ones.end()) return "";
  return describe_odd_id_directory(name(odd->second), entries_below(name(odd->second)).empty());
}

const Directory::Metadata& Directory::metadata() const {
  std::call_once(metadata_read_, [this] {
    OwnerRule<std::pair<uid_t, gid_t>> owners;
    metadata_.statuses.resize(size());
    for (size_t i = 0; i < size(); ++i) {
      const FileStatus& status = metadata_.statuses[i] = link_status_if_exists(path(i)).value_or(FileStatus{});
      metadata_.umask.observe(status.st_mode);
      if (status.st_mode == 0 || is_excluded(i)) continue;
      owners.observe(std::pair(status.st_uid, status.st_gid), status.st_mode);
    }
    metadata_.first_names = find_first_names(size(), [&](size_t i) {
      const FileStatus& status = metadata_.statuses[i];
      return S_ISREG(status.st_mode) && status.st_nlink > 1 && !is_excluded(i)
                 ? std::optional(std::pair(status.st_dev, status.st_ino))
                 : std::nullopt;
    });
    metadata_.owners_are_noise = owners.is_noise();
  });
  return metadata_;
}

EntryMetadata Directory::metadata_of(size_t entry) const {
  return naming_failures(path(entry), [&] {
    if (!entries_[entry].error.empty()) throw Failure(entries_[entry].error);
    const FileStatus& own = status(entry);
    return EntryMetadata{S_ISLNK(own.st_mode) ? S_IFLNK : fixed_mode(entry),
                         S_ISLNK(own.st_mode) ? read_link(path(entry)) : "",
                         kind_of(own) == FileKind::special ? own.st_rdev : 0,
                         std::string(first_name_of(entry) != entry ? name(first_name_of(entry)) : ""),
                         artifact_attributes(path(entry)),
                         owners_are_noise() ? "0:0" : fmt::format("{}:{}", own.st_uid, own.st_gid)};
  });
}

mode_t Directory::fixed_mode(size_t entry) const {
  const mode_t mode = status(entry).st_mode;
  return policy_.enables(umask_pass.name) && !is_excluded(entry) ? static_cast<mode_t>(metadata().umask.fix(mode))
                                                                 : mode;
}

timespec Directory::fixed_time(size_t entry) const {
  const Clock clock = policy_.clock();
  const timespec time = status(entry).st_mtim;
  const bool moves = touches_ && clock.replaces(time.tv_sec) && !is_excluded(entry) && mtime_obstacle(entry) == nullptr;
  return moves ? timespec{clock.epoch, 0} : time;
}

const std::string* Directory::mtime_obstacle(size_t entry) const {
  const auto found = mtime_obstacles_.empty() ? mtime_obstacles_.end() : mtime_obstacles_.find(first_name_of(entry));
  return found == mtime_obstacles_.end() ? nullptr : &found->second;
}

Attributes artifact_attributes(const std::string& path) {
  Attributes attributes = read_attributes(path);
  attributes.erase(selinux_label);
  return attributes;
}

}  // namespace canon
