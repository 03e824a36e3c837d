#include "normalizers/linked/root_file_system.h"

#include <deque>

#include "formats/archive/tar/tar.h"
#include "formats/binary/pyc.h"
#include "formats/package/whiteouts.h"
#include "normalizers/linked/plan_state.h"
#include "normalizers/linked/pyc_source.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon {

std::vector<LayerEntry> list_layer(size_t layer, const Blob& blob, const Policy& policy) {
  const auto read = [&] {
    std::vector<LayerEntry> entries;
    SizeBudget budget = policy.budget();
    for (const tar::Entry& entry : tar::read_maybe_unterminated(payload_of(blob, policy.max_size), budget).entries) {
      constexpr u64 header_size = 16;
      const std::string head = is_bytecode_name(entry.name) ? entry.data.head(header_size) : "";
      const std::optional<u32> source_time = pyc::source_time(head);
      entries.push_back({layer, clean_path(entry.name), entry.type, entry.link, entry.data.size(), entry.time,
                         source_time, source_time && pyc::is_known_version(head)});
    }
    return entries;
  };
  return if_readable(read).value_or(std::vector<LayerEntry>());
}

std::string RootFileSystem::real_path(std::string_view path, bool follows_last) const {
  constexpr int most_links = 40;
  std::deque<std::string_view> rest;
  const auto prepend = [&](std::string_view more) {
    const std::vector<std::string_view> names = split(more, '/');
    rest.insert(rest.begin(), names.begin(), names.end());
  };
  prepend(path);
  std::string done;
  for (int links = 0; !rest.empty();) {
    const std::string_view name = rest.front();
    rest.pop_front();
    if (name == "..") done = std::string(directory_of(done));
    if (is_one_of(name, {"", ".", ".."})) continue;
    std::string next = join_path(done, name);
    const auto found = files_.find(next);
    const bool is_link = found != files_.end() && found->second.inode->type == tar::symlink;
    if (is_link && (follows_last || !rest.empty()) && ++links <= most_links) {
      if (found->second.inode->link.starts_with('/')) done.clear();
      prepend(found->second.inode->link);
    } else {
      done = std::move(next);
    }
  }
  return done;
}

void RootFileSystem::remove_below(const std::string& directory, std::optional<size_t> except_layer) {
  const std::string prefix = directory.empty() ? "" : directory + "/";
  for (auto file = files_.lower_bound(prefix); file != files_.end() && file->first.starts_with(prefix);)
    file = file->second.entry->layer == except_layer ? std::next(file) : files_.erase(file);
}

void RootFileSystem::unpack(const std::vector<LayerEntry>& layer) {
  for (const LayerEntry& entry : layer) {
    const std::string path = real_path(entry.name, false);
    const std::string directory(directory_of(path));
    const std::string_view name = base_name(path);
    if (name == opaque_whiteout) {
      remove_below(directory, entry.layer);
    } else if (name.starts_with(whiteout_prefix)) {
      const std::string hidden = join_path(directory, name.substr(whiteout_prefix.size()));
      files_.erase(hidden);
      remove_below(hidden);
    } else if (!path.empty()) {
      const auto target = entry.type == tar::hard_link ? files_.find(real_path(entry.link, false)) : files_.end();
      const File file{&entry, target != files_.end() ? target->second.inode : &entry};
      if (entry.type != tar::directory) remove_below(path);
      files_[path] = file;
    }
  }
}

const LayerEntry* RootFileSystem::open(std::string_view path) const {
  const auto found = files_.find(real_path(path, true));
  return found != files_.end() && found->second.inode->type == tar::regular ? found->second.inode : nullptr;
}

}  // namespace canon
