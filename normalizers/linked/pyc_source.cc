#include "normalizers/linked/pyc_source.h"

#include <fmt/core.h>

#include "formats/binary/pyc.h"
#include "support/text/path.h"

namespace canon {

bool is_bytecode_name(std::string_view name) { return has_extension(name, ".pyc") || has_extension(name, ".pyo"); }

std::optional<size_t> find_source(const Tree& tree, std::string_view cache_name) {
  return tree.resolve(pyc::source_of(cache_name).name);
}

std::map<size_t, std::vector<size_t>> find_bytecode_caches(const Tree& tree) {
  std::map<size_t, std::vector<size_t>> caches;
  for (size_t i = 0; i < tree.size(); ++i) {
    if (!is_bytecode_name(tree.name(i))) continue;
    if (const std::optional<size_t> source = find_source(tree, tree.name(i))) caches[*source].push_back(i);
  }
  return caches;
}

// A zip's own time is rounded to two seconds, in a zone that it does not name.
bool is_source_time(u32 recorded, const TreeFile& source) {
  constexpr i64 quarter_hour = 900;
  constexpr i64 widest_zone = 56 * quarter_hour;
  const i64 gap = std::abs(i64{recorded} - static_cast<u32>(source.time.value_or(0)));
  return gap == 0 || (source.time_is_local && gap <= widest_zone + 1 && (gap + 1) % quarter_hour <= 2);
}

std::optional<std::string> find_mtime_obstacle(const Scope& cache, size_t source, const Policy& policy) {
  const Tree& tree = cache.links->tree();
  const std::optional<TreeFile> source_file = tree.open(source);
  if (!source_file || !source_file->new_time || source_file->new_time == source_file->time) return std::nullopt;
  const std::optional<TreeFile> file = tree.open(cache.entry);
  const std::string head = file ? file->content.head(16) : "";
  const std::optional<u32> recorded = pyc::source_time(head);
  if (!recorded) return std::nullopt;
  const bool is_current = is_source_time(*recorded, *source_file);
  if (is_current == (*recorded == static_cast<u32>(*source_file->new_time))) return std::nullopt;

  const std::string_view name = tree.name(cache.entry);
  const bool is_wanted = (policy.enables("pyc.mtime") || policy.enables("pyc.zero-mtime")) &&
                         !policy.is_excluded(tree.location(cache.entry)) &&
                         (!tree.is_on_disk() || !policy.format_filter || policy.format_filter("pyc", name));
  // The user may choose to let a cache go stale, which only costs time. Loading a stale one runs the wrong code.
  if (!is_wanted && is_current) return std::nullopt;
  if (is_wanted && file->can_change && pyc::is_known_version(head) &&
      !(policy.honor_checksum_files && find_protection(cache, {name, file->content, file->content, true})))
    return std::nullopt;
  return fmt::format("a new mtime for {} would make Python {} {}, which canon cannot rewrite", tree.name(source),
                     is_current ? "ignore" : "load the stale", name);
}

}  // namespace canon
