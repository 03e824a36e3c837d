#include "normalizers/shared/build_id_paths.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <set>
#include <unordered_map>

#include "formats/binary/elf/reader.h"
#include "formats/codecs/stream.h"
#include "normalizers/shared/entries.h"
#include "support/text/path.h"
#include "support/text/regex.h"
#include "support/text/text.h"

namespace canon {
namespace {

constexpr size_t shortest_id = 8;

struct IdPath {
  std::string before;  // up to and including ".build-id/"
  std::string id;      // empty when the path names none
  std::string after;   // such as ".debug" or ".1"
};

IdPath split_at_id(std::string_view path) {
  static const Regex pattern(R"((?s)((?:.*/)?\.build-id/)([0-9a-fA-F]{2}/[0-9a-f]{6,})([^/]*))");
  const auto match = mentions_build_id_directory(path) ? pattern.match(path) : std::nullopt;
  if (!match) return {std::string(path), "", ""};
  return {std::string((*match)[1]), replace_all((*match)[2], "/", ""), std::string((*match)[3])};
}

// The clean path that a symlink points to.
std::string destination_of(const PackagedFile& link) {
  std::vector<std::string_view> components;
  const std::string joined =
      link.target.starts_with('/') ? link.target : join_path(directory_of(link.path), link.target);
  for (const std::string_view component : split(joined, '/')) {
    if (component != ".." && component != "." && !component.empty()) components.push_back(component);
    if (component == ".." && !components.empty()) components.pop_back();
  }
  return join(components, "/");
}

class FileIndex {
 public:
  explicit FileIndex(const std::vector<PackagedFile>& files) {
    for (const PackagedFile& file : files) by_path_[file.path] = &file;
  }

  const PackagedFile* find(std::string_view path) const {
    const auto found = by_path_.find(path);
    return found == by_path_.end() ? nullptr : found->second;
  }

  // A link that leaves the package contradicts nothing. Nor does a compressed file, such as a kernel module.
  bool contradicts(const PackagedFile& named, const std::string& id) const {
    constexpr int most_links = 8;
    const PackagedFile* file = &named;
    for (int links = 0; file != nullptr && S_ISLNK(file->mode) && links < most_links; ++links) {
      const std::string destination = destination_of(*file);
      if (const std::string next_id = split_at_id(destination).id; !next_id.empty() && next_id != id) return true;
      file = find(destination);
    }
    return file != nullptr && file->build_id != id && detect_codec(file->content.head(kib)) == Codec::none;
  }

  bool is_like_its_parent(const PackagedFile& directory, const PackagedFile& file_inside) const {
    const PackagedFile* parent = find(directory_of(directory.path));
    if (parent == nullptr) return directory.mode == (S_IFDIR | 0755U) && directory.owner == file_inside.owner;
    return directory.mode == parent->mode && directory.owner == parent->owner;
  }

 private:
  std::unordered_map<std::string_view, const PackagedFile*> by_path_;
};

}  // namespace

std::string build_id_of(const Blob& content) {
  if (!elf::has_magic(content.head(SELFMAG))) return "";
  try {
    const elf::Reader file(content);
    const std::string_view id = file.build_id().value_or(elf::Note{}).value;
    return all_zero(id) ? "" : hex(id);
  } catch (const Malformed&) {
    return "";  // The engine reports the damage when it gets to that file.
  }
}

bool mentions_build_id_directory(std::string_view path) { return contains(path, ".build-id/"); }

std::string describe_odd_id_directory(std::string_view path, bool is_empty) {
  return fmt::format("the directory {} {}", path,
                     is_empty ? "is empty" : "differs from .build-id in its mode, owner or attributes");
}

std::optional<Refusal> find_odd_id_directory(const std::vector<PackagedFile>& files) {
  const FileIndex index(files);
  std::map<std::string_view, const PackagedFile*> first_inside;
  std::set<std::string_view> with_directories;  // each .build-id that has an entry, or holds a directory that has one
  for (const PackagedFile& file : files) {
    if (mentions_build_id_directory(file.path)) first_inside.emplace(directory_of(file.path), &file);
    if (is_build_id_directory(file.path, file.mode)) with_directories.insert(directory_of(file.path));
    if (base_name(file.path) == ".build-id") with_directories.insert(file.path);
  }
  for (const auto& [directory, file] : first_inside) {
    if (is_build_id_directory(directory, S_IFDIR) && index.find(directory) == nullptr &&
        with_directories.contains(directory_of(directory)))
      return Refusal{fmt::format("the directory {} has no entry of its own", directory), {}};
  }
  for (const PackagedFile& file : files) {
    if (!is_build_id_directory(file.path, file.mode)) continue;
    const bool is_empty = !first_inside.contains(file.path);
    if (is_empty || !index.is_like_its_parent(file, *first_inside.at(file.path)))
      return Refusal{describe_odd_id_directory(file.path, is_empty), {}};
  }
  return std::nullopt;
}

std::optional<Refusal> find_false_build_id(const std::vector<PackagedFile>& files,
                                           const std::vector<std::string>& listed) {
  const FileIndex index(files);
  std::set<std::string> known;
  for (const PackagedFile& file : files) {
    const std::string id = split_at_id(file.path).id;
    if (!id.empty() && index.contradicts(file, id))
      return Refusal{fmt::format("{} is not named by the build-id of its file", file.path), {}};
    if (const PackagedFile* directory = id.empty() ? nullptr : index.find(directory_of(file.path));
        directory != nullptr && directory > &file)
      return Refusal{fmt::format("the directory {} comes after a file in it", directory->path), {}};
    known.insert({id, file.build_id});
  }
  for (const std::string& id : listed) {
    if (id.size() >= shortest_id && std::ranges::all_of(id, is_hex_digit) && !known.contains(id))
      return Refusal{fmt::format("the package lists the build-id {}, which none of its files has", id), {}};
  }
  return find_odd_id_directory(files);
}

// The ids are numbered in the order of the files that have them. A file that is named by its id goes by its content.
BuildIdLabels::BuildIdLabels(const std::vector<PackagedFile>& files) {
  using Key = std::tuple<std::string, u64, Blob, u64, std::string>;
  std::vector<std::pair<Key, std::string>> owners;
  for (const PackagedFile& file : files) {
    if (file.build_id.empty()) continue;
    const IdPath path = split_at_id(file.path);
    owners.emplace_back(Key{path.before + path.after, file.content.size(), file.content, file.mode, file.owner},
                        file.build_id);
  }
  std::ranges::sort(owners);
  for (const auto& [key, id] : owners) labels_.try_emplace(id, fmt::format("id-{}", labels_.size()));
  for (const PackagedFile& file : files) {
    if (!mentions_build_id_directory(file.path)) continue;
    bool& emptied = emptied_.try_emplace(std::string(directory_of(file.path)), true).first->second;
    emptied = emptied && in_path(file.path) != file.path;
  }
}

std::string BuildIdLabels::of_id(const std::string& id) const { return labels_.contains(id) ? labels_.at(id) : id; }

std::string BuildIdLabels::in_path(std::string_view path) const {
  const IdPath parts = split_at_id(path);
  return labels_.contains(parts.id) ? parts.before + labels_.at(parts.id) + parts.after : std::string(path);
}

}  // namespace canon
