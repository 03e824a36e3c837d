#include "normalizers/shared/entries.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <unordered_set>

#include "support/text/path.h"
#include "support/text/text.h"

namespace canon {
namespace {

constexpr std::string_view build_id_directory = ".build-id/";

// Installers of these formats read the archive as a stream, and expect the manifest first.
bool must_lead(std::string_view path) {
  return has_extension(path, ".ovf") ||
         is_one_of(path, {"+COMPACT_MANIFEST", "+MANIFEST", "+CONTENTS", "sw-description", "debian-binary"});
}

std::optional<Refusal> find_hazard(const std::vector<SortKey>& entries, const std::vector<size_t>& by_name) {
  if (!entries.empty() && must_lead(entries[0].path)) return Refusal{entries[0].path + " has to stay first", {}};
  const std::string* last_non_directory = nullptr;
  for (const size_t index : by_name) {
    const SortKey& entry = entries[index];
    if (has_component(entry.path, ".."))
      return Refusal{entry.path + " leads out of its directory, so order may matter", {}};
    if (last_non_directory != nullptr && entry.path != *last_non_directory &&
        is_inside(entry.path, *last_non_directory)) {
      return Refusal{fmt::format("{} is reached through {}, so order matters", entry.path, *last_non_directory), {}};
    }
    if (!S_ISDIR(entry.mode)) last_non_directory = &entry.path;
  }
  return std::nullopt;
}

// What follows ".build-id/" and two hex digits.
std::optional<std::string_view> after_build_id_directory(std::string_view path) {
  const size_t at = path.find(build_id_directory);
  if (at == std::string_view::npos || (at > 0 && path[at - 1] != '/')) return std::nullopt;
  const std::string_view rest = path.substr(at + build_id_directory.size());
  if (rest.size() < 2 || !is_hex_digit(rest[0]) || !is_hex_digit(rest[1]) || (rest.size() > 2 && rest[2] != '/'))
    return std::nullopt;
  return rest.substr(2);
}

}  // namespace

Ordering order_entries(const std::vector<SortKey>& entries) {
  Ordering ordering;
  std::vector<size_t>& order = ordering.order;
  order = in_tree_order(entries.size(), [&](size_t i) -> std::string_view { return entries[i].path; });
  ordering.hazard = find_hazard(entries, order);
  for (size_t i = 1; i < order.size(); ++i) {
    const SortKey& previous = entries[order[i - 1]];
    if (previous.path != entries[order[i]].path) continue;
    ordering.repeats_names = true;
    if (previous.rank != entries[order[i]].rank)
      ordering.hazard = Refusal{previous.path + " occurs twice, so order matters", {}};
  }
  if (std::ranges::adjacent_find(entries, std::not_equal_to(), &SortKey::rank) != entries.end())
    std::ranges::stable_sort(order, {}, [&](size_t index) { return entries[index].rank; });
  return ordering;
}

std::optional<Refusal> find_late_directory(const std::vector<SortKey>& entries) {
  std::unordered_set<std::string_view> needed;
  for (const SortKey& entry : entries) {
    if (needed.contains(entry.path)) return Refusal{"the directory " + entry.path + " comes after a file in it", {}};
    needed.insert(directory_of(entry.path));
  }
  return std::nullopt;
}

Field type_field(u64 mode, std::string_view path) {
  const auto name = [mode] {
    switch (mode & S_IFMT) {
      case S_IFREG: return "file";
      case S_IFDIR: return "directory";
      case S_IFLNK: return "symlink";
      case S_IFCHR: return "character device";
      case S_IFBLK: return "block device";
      case S_IFIFO: return "pipe";
      case S_IFSOCK: return "socket";
      default: return "entry";
    }
  };
  Field field = plain_field("type", name());
  if (is_build_id_directory(path, mode) || is_build_id_link(path, mode)) {
    field.pass = build_id_pass.name;
    field.derived = true;
  }
  return field;
}

bool is_build_id_directory(std::string_view path, u64 mode) {
  return S_ISDIR(mode) && after_build_id_directory(path) == "";
}

bool is_build_id_link(std::string_view path, u64 mode) { return S_ISLNK(mode) && without_build_id(path) != path; }

std::string without_build_id(std::string_view path) {
  const std::string_view rest = after_build_id_directory(path).value_or("");
  constexpr size_t shortest_id = 8;
  const size_t end = std::min(rest.find_first_not_of("0123456789abcdef", 1), rest.size());
  if (end < shortest_id || contains(rest.substr(1), "/")) return std::string(path);
  return fmt::format("{}id{}", path.substr(0, path.size() - rest.size() - 2), rest.substr(end));
}

void rename_build_id_links(std::vector<BuildIdLink>& links) {
  for (BuildIdLink& link : links) {
    link.path = without_build_id(link.path);
    link.target = without_build_id(link.target);
  }
  std::ranges::stable_sort(links, {}, [](const BuildIdLink& link) { return std::tie(link.target, link.path); });
  for (size_t i = 0; i < links.size(); ++i) links[i].path += fmt::format(".{}", i);
}

}  // namespace canon
