// Finding the families of a tree.
#include "normalizers/linked/debug_families.h"

#include "formats/binary/elf/debug_links.h"
#include "normalizers/binary/elf/debug_paths.h"
#include "normalizers/engine/registry.h"
#include "normalizers/shared/build_id_paths.h"
#include "normalizers/shared/entries.h"
#include "support/os/file.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon {
namespace {

std::string_view extension_of(std::string_view name) { return name.substr(without_extension(name).size()); }

bool is_named_like_a_debug_file(std::string_view name) {
  return is_one_of(extension_of(name), {".debug", ".dbg", ".dbgsym", ".sym", ".dwz"}) || contains(name, "lib/debug/") ||
         contains(name, ".debug/");
}

bool is_named_like_a_package(std::string_view name) {
  return is_one_of(extension_of(name), {".deb", ".ddeb", ".udeb", ".rpm"});
}

bool is_named_like_a_debug_package(std::string_view name) {
  return is_named_like_a_package(name) &&
         (contains(base_name(name), "dbg") || contains(base_name(name), "debug") || name.ends_with(".ddeb"));
}

bool is_named_like_an_archive(std::string_view name) {
  return is_named_like_a_package(name) || extension_of(without_extension(name)) == ".tar" ||
         is_one_of(extension_of(name), {".tar", ".tgz", ".zip", ".whl", ".conda", ".AppImage"});
}

void for_each_entry(const std::vector<Links*>& trees, const auto& visit) {
  for (Links* links : trees) {
    for (size_t entry = 0; entry < links->tree().size(); ++entry)
      visit(links->scope_of(entry), links->tree().name(entry));
  }
}

bool has_name(const std::vector<Links*>& trees, bool (*matches)(std::string_view)) {
  bool found = false;
  for_each_entry(trees, [&](const Scope&, std::string_view name) { found = found || matches(name); });
  return found;
}

Blob content_of(const Scope& file) {
  const Tree& tree = file.links->tree();
  const bool is_visited = tree.visited_name_of(file.entry) == file.entry && tree.link_target(file.entry).empty();
  return is_visited ? tree.open(file.entry).value_or(TreeFile{}).content : Blob();
}

using Directory = std::pair<const Links*, std::string_view>;
Directory directory_of_file(const Scope& file) {
  return {file.links, directory_of(file.links->tree().name(file.entry))};
}

struct Candidate {
  Scope file;
  bool is_debug;
};

bool has_both_kinds(const std::vector<Candidate>& files) {
  return std::ranges::any_of(files, &Candidate::is_debug) && !std::ranges::all_of(files, &Candidate::is_debug);
}

DebugFamily family_of(const std::vector<Candidate>& files) {
  DebugFamily family;
  for (const Candidate& candidate : files) family.files.push_back(candidate.file);
  return family;
}

Facts facts_of_package(const Blob& content, const Handler* handler) {
  if (handler == nullptr || handler->facts == nullptr) return {};
  return if_readable([&] { return handler->facts(content); }).value_or(Facts());
}

// An archive of builds may hold many rebuilds of one version. They stay apart if each directory is complete.
void add_package_families(const std::vector<Links*>& trees, const Policy& policy, std::vector<DebugFamily>& families) {
  std::map<std::string, std::vector<Candidate>> builds;
  for_each_entry(trees, [&](const Scope& file, std::string_view name) {
    const Blob content = is_named_like_a_package(name) ? content_of(file) : Blob();
    const Handler* handler = content.empty() ? nullptr : find_handler(content, name, policy.form);
    if (handler == nullptr) return;
    if (file.links->tree().is_on_disk() && policy.format_filter && !policy.format_filter(handler->name, name)) return;
    Facts facts = facts_of_package(content, handler);
    if (!facts[build_fact].empty()) builds[facts[build_fact]].push_back({file, !facts[debug_package_fact].empty()});
  });
  for (const auto& [build, packages] : builds) {
    std::vector<std::vector<Candidate>> by_directory;
    std::map<Directory, size_t> places;
    for (const Candidate& package : packages) {
      const auto [place, is_new] = places.try_emplace(directory_of_file(package.file), by_directory.size());
      (is_new ? by_directory.emplace_back() : by_directory[place->second]).push_back(package);
    }
    if (!std::ranges::all_of(by_directory, has_both_kinds)) by_directory = {packages};
    for (const std::vector<Candidate>& files : by_directory) {
      if (has_both_kinds(files)) families.push_back(family_of(files));
    }
  }
}

void add_paths(DebugFamily& family, const std::string& id, const std::vector<Links*>& trees) {
  for (Links* links : trees) {
    const Tree& tree = links->tree();
    const auto [first, last] = links->build_id_paths().equal_range(id);
    for (auto path = first; path != last; ++path) {
      const size_t entry = path->second;
      if (family.paths.empty() || family.paths.back().links != links || family.paths.back().entry != entry)
        family.paths.push_back(links->scope_of(entry));
      const bool is_true =
          !tree.link_target(entry).empty() || build_id_of(tree.open(entry).value_or(TreeFile{}).content) == id;
      if (!is_true || !tree.can_rename() || links->plan().group_of(entry) != nullptr)
        family.obstacle = fmt::format("canon cannot rename {}", tree.name(entry));
      if (links->policy().is_excluded(tree.location(entry)))
        family.obstacle = fmt::format("{} depends on it, and is excluded", tree.name(entry));
      if (family.obstacle.empty()) family.obstacle = tree.find_id_obstacle(entry);
    }
  }
}

// The user may have named only a part of a tree. Its .build-id directories lie above the debug file, or where a link
// leads.
std::optional<std::string> find_path_out_of_reach(const DebugFamily& family, const std::string& id,
                                                  const std::vector<Candidate>& files) {
  const auto on_disk = [](const Scope& file) { return file.links->tree().path_on_disk(file.entry); };
  std::vector<std::string> places;
  for (const Candidate& candidate : files) {
    const std::string own = on_disk(candidate.file);
    for (std::string_view above = directory_of(own); above.size() > 1; above = directory_of(above)) {
      for (const char* extension : {"", ".debug"})
        places.push_back(fmt::format("{}/.build-id/{}/{}{}", above, id.substr(0, 2), id.substr(2), extension));
    }
  }
  for (const Scope& link : family.paths) {
    const std::string target = link.links->tree().link_target(link.entry);
    if (link.links->tree().is_on_disk() && build_id_in_path(target) == id)
      places.push_back(target.starts_with('/') ? target : join_path(directory_of(on_disk(link)), target));
  }
  for (const std::string& place : places) {
    if (!link_status_if_exists(place)) continue;
    std::string path = join_path(real_path(openable_directory_of(place)), base_name(place));
    if (std::ranges::find(family.paths, path, on_disk) == family.paths.end()) return path;
  }
  return std::nullopt;
}

using ReasonsByHex = std::map<std::string, std::string>;

// canon cannot rename the paths of other schemes than .build-id, such as debuginfod's, nor the links to them.
void note_other_schemes(std::string_view name, std::string_view link_target, ReasonsByHex& reasons) {
  const auto tokens_in = [&](std::string_view path) {
    const bool can_follow =
        (mentions_build_id_directory(name) || mentions_build_id_directory(path)) && !build_id_in_path(path).empty();
    return hex_tokens_in(can_follow ? "" : path);
  };
  for (const std::string_view token : tokens_in(name)) reasons.emplace(token, fmt::format("{} is named by it", name));
  if (link_target.empty()) return;
  std::vector<std::string_view> tokens = tokens_in(link_target);
  const std::string destination = clean_path(link_target);
  if (is_build_id_directory(destination, S_IFDIR)) tokens.push_back(base_name(destination));
  for (const std::string_view token : tokens)
    reasons.emplace(token, fmt::format("the symlink {} depends on it, and canon cannot update such a target", name));
}

// Why a path keeps the id. Empty when none does.
std::string find_fixed_path(const DebugFamily& family, const std::string& id, const std::vector<Candidate>& files,
                            const ReasonsByHex& reasons) {
  if (const std::optional<std::string> path = find_path_out_of_reach(family, id, files))
    return fmt::format("{} is named by it, and is renamed only if you name a directory above .build-id", *path);
  for (const std::string& token : {id, id.substr(2), id.substr(0, 2)}) {
    if (reasons.contains(token)) return reasons.at(token);
  }
  return "";
}

void add_loose_families(const std::vector<Links*>& trees, std::vector<DebugFamily>& families) {
  std::map<std::string, std::vector<Candidate>> by_id;
  std::map<std::string, std::string> shared_ids;
  std::map<Directory, std::string_view> archives;
  ReasonsByHex reasons;
  for_each_entry(trees, [&](const Scope& file, std::string_view name) {
    if (is_named_like_an_archive(name)) archives.emplace(directory_of_file(file), name);
    note_other_schemes(name, file.links->tree().link_target(file.entry), reasons);
    const std::optional<LinkedElf> elf = as_linked_elf(content_of(file), file.links->policy());
    if (!elf) return;
    by_id[elf->id].push_back({file, elf->is_debug});
    if (contains(directory_of(file.links->tree().path_on_disk(file.entry)), elf->id))
      reasons.emplace(elf->id, "its directory is named by it");
    if (!elf->shared_id.empty()) shared_ids.emplace(elf->id, elf->shared_id);
  });
  std::map<std::string, std::vector<std::string>> groups;
  for (const auto& [id, files] : by_id) {
    const bool has_shared_file = shared_ids.contains(id) && by_id.contains(shared_ids[id]);
    if (has_shared_file || has_both_kinds(files)) groups[has_shared_file ? shared_ids[id] : id].push_back(id);
  }
  for (const auto& [key, ids] : groups) {
    DebugFamily& family = families.emplace_back();
    for (const std::string& id : ids) {
      for (const Candidate& candidate : by_id[id]) family.files.push_back(candidate.file);
      add_paths(family, id, trees);
      if (std::string reason = find_fixed_path(family, id, by_id[id], reasons); !reason.empty())
        family.obstacle = std::move(reason);
    }
    for (const Scope& file : family.files) {
      if (const auto archive = archives.find(directory_of_file(file)); archive != archives.end())
        family.obstacle = fmt::format("{} may hold a further copy of the file", archive->second);
    }
  }
}

}  // namespace

std::optional<LinkedElf> as_linked_elf(const Blob& content, const Policy& policy) {
  const unsigned type = elf::type_of(content.head(sizeof(Elf32_Ehdr)));
  const bool is_linked = type == ET_EXEC || type == ET_DYN;
  const std::string id = is_linked || (type == ET_REL && policy.maps_paths()) ? build_id_of(content) : "";
  if (id.empty()) return std::nullopt;
  const elf::Reader file(content);
  if (!is_linked) return elf::is_shared_debug_file(file) ? std::optional(LinkedElf{id, id, false, true}) : std::nullopt;
  return LinkedElf{id, policy.maps_paths() ? hex(elf::shared_file_id(file).value) : "", elf::is_debug_file(file),
                   false};
}

const elf::SharedStrings* Links::shared_strings(std::string_view hex_id) {
  const NewBuildIds& plans = shared_files_.get([this] {
    std::map<std::string, Blob> shared_files;
    std::map<std::string, std::vector<Blob>> users;
    for_each_entry({this}, [&](const Scope& file, std::string_view) {
      const Blob content = content_of(file);
      const std::optional<LinkedElf> elf = as_linked_elf(content, policy_);
      if (!elf || elf->shared_id.empty()) return;
      if (!elf->is_shared) return users[elf->shared_id].push_back(content);
      // Two files with one id and other bytes cannot both follow one plan.
      if (shared_files.try_emplace(elf->id, content).first->second != content) shared_files[elf->id] = {};
    });
    NewBuildIds all;
    for (const auto& shared : shared_files) {
      const auto plan = [&] { return elf::plan_shared_strings(shared.second, users[shared.first], policy_.path_map); };
      all[shared.first].shared_strings = if_readable(plan).value_or(nullptr);
    }
    return all;
  });
  const auto found = plans.find(hex_id);
  return found == plans.end() ? nullptr : found->second.shared_strings.get();
}

const std::set<std::string, std::less<>>& Links::debug_file_ids() {
  return debug_file_ids_.get([this] {
    std::set<std::string, std::less<>> ids;
    for_each_entry({this}, [&](const Scope& file, std::string_view name) {
      if (policy_.excludes_anything() && policy_.is_excluded(tree_.location(file.entry))) return;
      if (is_named_like_a_debug_file(name)) ids.insert(build_id_of(content_of(file)));
      if (!is_named_like_a_debug_package(name)) return;
      const Blob content = content_of(file);
      Facts facts = facts_of_package(content, find_handler(content, name, policy_.form));
      for (const std::string_view id : split(facts[debug_package_fact], ' ')) ids.emplace(id);
    });
    ids.erase("");
    return ids;
  });
}

std::vector<DebugFamily> find_debug_families(const std::vector<Links*>& trees, const Policy& policy) {
  std::vector<DebugFamily> families;
  if (!policy.runs(shared_id_pass) || policy.enables(build_id_pass.name)) return families;
  if (has_name(trees, is_named_like_a_debug_package)) add_package_families(trees, policy, families);
  if (has_name(trees, is_named_like_a_debug_file)) add_loose_families(trees, families);
  return families;
}

}  // namespace canon
