// Working out the new build-ids of a family.
//
// Every ELF file with the id is normalized once with zeros for the id and for the debuglink's CRC. The new id is a hash
// of those results, so it covers the debug info too, as the linker's did. With the id in it, the debug file has its
// final bytes, and so its new CRC. Only --map-path edits dwz's shared file. That file gets its new id first, since
// the others hold it, and it changes only if all of them do.
#include "formats/binary/elf/debug_links.h"
#include "normalizers/binary/elf/debug_paths.h"
#include "normalizers/engine/registry.h"
#include "normalizers/linked/debug_families.h"
#include "support/os/parallel.h"
#include "support/text/text.h"

namespace canon {
namespace {

struct ElfFile : LinkedElf {
  size_t holder;  // in the family: the file itself, or its package
  std::string path;
  Blob content;
  std::optional<u32> linked_crc;
  bool can_change;
  std::string obstacle = {};  // why its package cannot take new ids
};

void add_if_elf(size_t holder, std::string_view path, const Blob& content, bool can_change, const Policy& policy,
                std::vector<ElfFile>& found) {
  constexpr size_t shortest_id = 16;
  const std::optional<LinkedElf> linked = as_linked_elf(content, policy);
  if (!linked || (linked->id.size() < shortest_id && linked->shared_id.empty())) return;
  const elf::Reader file(content);
  const auto link = if_readable([&] { return elf::find_debug_link(file); });
  found.push_back({*linked, holder, std::string(path), content,
                   link && *link ? std::optional((*link)->crc) : std::nullopt,
                   can_change && link && linked->id.size() >= shortest_id});
}

class Survey {
 public:
  Survey(const DebugFamily& family, Policy policy) : family_(family), policy_(std::move(policy)) {
    policy_.format_filter = {};
    policy_.record_applied_passes = policy_.keep_nodes = false;
    const size_t count = family.files.size();
    std::vector<Blob> contents(count);
    std::vector<int> can_change(count);
    parallel_for(count, [&](size_t i) { can_change[i] = open(i, contents[i]) ? 1 : 0; });
    if (std::ranges::count(can_change, 1) == 0) return;
    std::vector<std::optional<std::vector<ElfFile>>> found(count);
    parallel_for(count,
                 [&](size_t i) { found[i] = if_readable([&] { return list(i, contents[i], can_change[i] != 0); }); });
    // A package that cannot be read may hold any of the ids.
    if (!std::ranges::all_of(found, [](const auto& files) { return files.has_value(); })) return;
    for (std::optional<std::vector<ElfFile>>& files : found) {
      for (ElfFile& file : *files) {
        if (!file.shared_id.empty()) sharers_[file.shared_id].insert(file.id);
        by_id_[file.id].push_back(std::move(file));
      }
    }
  }

  const std::map<std::string, std::vector<ElfFile>>& by_id() const { return by_id_; }

  // By the id of a shared file: that id, and those of the files that use it.
  const std::map<std::string, std::set<std::string>>& sharers() const { return sharers_; }

  std::optional<NewBuildId> new_id_for_shared(const std::string& id, std::string& why_not) const {
    const auto found = by_id_.find(id);
    if (found == by_id_.end()) return std::nullopt;
    const ElfFile& shared = found->second[0];
    const auto is_copy = [&](const ElfFile& file) {
      return file.can_change && file.is_shared && file.content == shared.content;
    };
    if (!std::ranges::all_of(found->second, is_copy)) return std::nullopt;
    std::vector<Blob> users;
    for (const std::string& user : sharers_.at(id)) {
      for (const ElfFile& file : by_id_.at(user)) {
        if (!file.is_shared) users.push_back(file.content);
      }
    }
    NewBuildId new_id{std::string(id.size(), '0'), {}};
    try {
      new_id.shared_strings = elf::plan_shared_strings(shared.content, users, policy_.path_map);
    } catch (const Unsupported& obstacle) {
      why_not = obstacle.what();
    } catch (const Malformed& fault) {
      why_not = fault.what();
    }
    if (new_id.shared_strings) why_not = find_obstacle(id, found->second, new_id);
    if (!new_id.shared_strings || !why_not.empty()) return std::nullopt;
    const NewBuildIds zeros{{id, new_id}};
    const Node node = canonicalize(shared.content, {Location(shared.path), shared.path, nullptr, &zeros}, policy_);
    new_id.id = hex(digest(Hash::sha512, node.output));
    new_id.id.resize(id.size(), '0');
    return node.files_with_new_ids > 0 ? std::optional(new_id) : std::nullopt;
  }

  // `why_not` stays empty when the files' own messages tell, or there is nothing to tell.
  std::optional<NewBuildId> new_id_for(const std::string& id, const NewBuildIds& shared_files,
                                       std::string& why_not) const {
    const std::vector<ElfFile>& files = by_id_.at(id);
    const auto follows_shared_file = [&](const ElfFile& file) {
      return shared_files.contains(file.shared_id) && !file.is_shared && elf::has_dwarf(elf::Reader(file.content));
    };
    if ((std::ranges::none_of(files, &ElfFile::is_debug) && !std::ranges::all_of(files, follows_shared_file)) ||
        std::ranges::all_of(files, &ElfFile::is_debug) || !std::ranges::all_of(files, &ElfFile::can_change))
      return std::nullopt;
    std::map<const ElfFile*, u32> old_crcs;
    NewBuildId new_id{std::string(id.size(), '0'), {}};
    for (const ElfFile& file : files) {
      if (file.is_debug) new_id.debuglink_crcs[old_crcs[&file] = crc32_of(file.content)] = 0;
      new_id.renames_debuglink = new_id.renames_debuglink || (file.is_debug && build_id_in_path(file.path) == id);
    }
    why_not = find_obstacle(id, files, new_id);
    if (!why_not.empty()) return std::nullopt;
    NewBuildIds zeros = shared_files;
    zeros.emplace(id, new_id);
    std::vector<Blob> blanks;
    std::set<std::string> digests;
    for (const ElfFile& file : files) {
      const Node node = canonicalize(file.content, {Location(file.path), file.path, nullptr, &zeros}, policy_);
      if (node.files_with_new_ids == 0) return std::nullopt;
      blanks.push_back(node.output);
      digests.insert(digest(Hash::sha256, node.output));
    }
    new_id.id = hex(digest(Hash::sha512, Blob(join(digests, ""))));
    new_id.id.resize(id.size(), '0');
    for (size_t i = 0; i < files.size(); ++i) {
      if (!files[i].is_debug) continue;
      const u64 offset = elf::Reader(blanks[i]).build_id()->offset;
      new_id.debuglink_crcs[old_crcs.at(&files[i])] = crc32_of(blanks[i].patched(offset, from_hex(new_id.id)));
    }
    return new_id;
  }

 private:
  // Unpacking and compressing a package twice is costly, so this finds out early when it has to stay.
  bool open(size_t holder, Blob& content) const {
    const Scope& file = family_.files[holder];
    const Tree& tree = file.links->tree();
    const TreeFile opened = tree.open(file.entry).value_or(TreeFile{{}, {}, {}, false, false});
    content = opened.content;
    return opened.can_change && !policy_.is_excluded(tree.location(file.entry)) &&
           !file.links->plan().holds_back(file.entry) &&
           !(policy_.honor_checksum_files &&
             find_protection(file, {tree.name(file.entry), content, content, true, true}));
  }

  std::vector<ElfFile> list(size_t holder, const Blob& content, bool can_change) const {
    const Scope& file = family_.files[holder];
    const std::string_view name = file.links->tree().name(file.entry);
    std::vector<ElfFile> found;
    const Handler* handler = find_handler(content, name, policy_.form);
    require(handler != nullptr, "the file has changed");
    if (!handler->is_container) {
      add_if_elf(holder, name, content, can_change, policy_, found);
      return found;
    }
    SizeBudget budget = policy_.budget();
    const std::unique_ptr<Document> package = handler->read(content, {policy_, name}, budget);
    can_change = can_change && !package->find_refusal(policy_);
    Edits no_edits;
    const Parts parts = package->parts({policy_, no_edits, policy_.clock(), name});
    for (const Part& part : parts.list) {
      if (part.content != nullptr && part.use != Part::Use::alias)
        add_if_elf(holder, part.name, *part.content, can_change && part.can_change(policy_), policy_, found);
    }
    if (const std::optional<Refusal> obstacle = parts.find_id_obstacle()) {
      for (ElfFile& elf : found) elf.obstacle = fmt::format("in {}, {}", name, obstacle->reason);
    }
    return found;
  }

  std::string find_obstacle(const std::string& id, const std::vector<ElfFile>& files, const NewBuildId& new_id) const {
    if (!family_.obstacle.empty()) return family_.obstacle;
    for (const ElfFile& file : files) {
      if (!file.obstacle.empty()) return file.obstacle;
      if (file.linked_crc && (file.is_debug || !new_id.debuglink_crcs.contains(*file.linked_crc)))
        return fmt::format("the CRC in the .gnu_debuglink of {} is not that of the debug file", file.path);
      const auto mention =
          policy_.honor_checksum_files ? find_mention_of_id(family_.files[file.holder], from_hex(id)) : std::nullopt;
      if (mention) return *mention + " mentions it";
    }
    return "";
  }

  const DebugFamily& family_;
  Policy policy_;
  std::map<std::string, std::vector<ElfFile>> by_id_;
  std::map<std::string, std::set<std::string>> sharers_;
};

// Returns whether it has withdrawn any. If a package missed some of its files, all ids of that package go.
bool withdraw_missed_ids(NewBuildIds& new_ids, const Survey& survey, const std::vector<Node>& nodes) {
  std::vector<size_t> expected(nodes.size());
  for (const auto& [id, new_id] : new_ids) {
    for (const ElfFile& file : survey.by_id().at(id)) ++expected[file.holder];
  }
  const auto withdraw = [&](const auto& has_missed) {
    return std::erase_if(new_ids, [&](const auto& entry) {
             return std::ranges::any_of(survey.by_id().at(entry.first),
                                        [&](const ElfFile& file) { return has_missed(file, entry.second); });
           }) > 0;
  };
  return withdraw([&](const ElfFile& file, const NewBuildId& new_id) {
           const BuildIdChanges& changes = nodes[file.holder].changed_build_ids;
           return !changes.contains(file.id) || changes.at(file.id) != new_id.id;
         }) ||
         withdraw([&](const ElfFile& file, const NewBuildId&) {
           return nodes[file.holder].files_with_new_ids < expected[file.holder];
         });
}

// A shared file and its users get new ids together, or none of them does. Returns the shared files that were dropped.
std::vector<std::string> withdraw_partial_groups(NewBuildIds& new_ids, const NewBuildIds& shared_files,
                                                 const Survey& survey) {
  std::vector<std::string> dropped;
  for (const auto& [shared, plan] : shared_files) {
    const std::set<std::string>& ids = survey.sharers().at(shared);
    if (std::ranges::all_of(ids, [&](const std::string& id) { return new_ids.contains(id); })) continue;
    for (const std::string& id : ids) new_ids.erase(id);
    dropped.push_back(shared);
  }
  return dropped;
}

struct IdPlan {
  NewBuildIds shared_files;
  NewBuildIds all;
  std::map<std::string, std::string> reasons;  // why an id stays
};

IdPlan plan_ids(const Survey& survey) {
  IdPlan plan;
  for (const auto& [id, users] : survey.sharers()) {
    if (auto new_id = survey.new_id_for_shared(id, plan.reasons[id])) plan.shared_files.emplace(id, std::move(*new_id));
  }
  std::vector<const std::string*> ids;
  for (const auto& [id, files] : survey.by_id()) {
    if (!files[0].is_shared) ids.push_back(&plan.reasons.try_emplace(id).first->first);
  }
  for (bool is_final = false; !is_final;) {
    std::vector<std::optional<NewBuildId>> planned(ids.size());
    parallel_for(ids.size(), [&](size_t i) {
      planned[i] = survey.new_id_for(*ids[i], plan.shared_files, plan.reasons.at(*ids[i]));
    });
    plan.all = plan.shared_files;
    for (size_t i = 0; i < ids.size(); ++i) {
      if (planned[i]) plan.all.emplace(*ids[i], std::move(*planned[i]));
    }
    is_final = true;
    for (const std::string& shared : withdraw_partial_groups(plan.all, plan.shared_files, survey)) {
      plan.shared_files.erase(shared);
      plan.reasons[shared] = "a file that uses it cannot change, or lacks its program or its debug file";
      is_final = false;
    }
  }
  return plan;
}

}  // namespace

std::vector<Node> normalize_family(const DebugFamily& family, const Policy& policy,
                                   const std::function<Node(size_t file, const NewBuildIds&)>& normalize) {
  const Survey survey(family, policy);
  IdPlan plan = plan_ids(survey);
  NewBuildIds& new_ids = plan.all;
  std::vector<Node> nodes(family.files.size());
  do {
    withdraw_partial_groups(new_ids, plan.shared_files, survey);
    parallel_for(nodes.size(), [&](size_t file) { nodes[file] = normalize(file, new_ids); });
  } while (withdraw_missed_ids(new_ids, survey, nodes));
  for (const auto& [id, reason] : plan.reasons) {
    if (reason.empty()) continue;
    const ElfFile& program = *std::ranges::find(survey.by_id().at(id), false, &ElfFile::is_debug);
    const Scope& holder = family.files[program.holder];
    nodes[program.holder].add_own_notice(
        {Notice::Kind::declined,
         holder.links->tree().location(holder.entry),
         fmt::format("{} keeps its {}, because {}", program.path, program.is_shared ? "paths" : "build-id", reason),
         {},
         (program.is_shared ? map_path_pass : shared_id_pass).name});
  }
  return nodes;
}

}  // namespace canon
