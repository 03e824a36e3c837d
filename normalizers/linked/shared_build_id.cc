// Working out the new build-ids of a family.
//
// Every ELF file with the id is normalized once with zeros for the id and for the debuglink's CRC. The new id is a hash
// of those results, so it covers the debug info too, as the linker's did. With the id in it, the debug file has its
// final bytes, and so its new CRC. dwz's shared file needs nothing: its id is a hash of its own sections, which no pass
// edits.
#include "formats/binary/elf/debug_links.h"
#include "normalizers/engine/registry.h"
#include "normalizers/linked/debug_families.h"
#include "normalizers/shared/build_id_paths.h"
#include "support/os/parallel.h"
#include "support/text/text.h"

namespace canon {
namespace {

struct ElfFile {
  size_t holder;  // in the family: the file itself, or its package
  std::string path;
  Blob content;
  std::string id;
  bool is_debug;
  std::optional<u32> linked_crc;
  bool can_change;
};

void add_if_elf(size_t holder, std::string_view path, const Blob& content, bool can_change,
                std::vector<ElfFile>& found) {
  const unsigned type = elf::type_of(content.head(sizeof(Elf32_Ehdr)));
  std::string id = type == ET_EXEC || type == ET_DYN ? build_id_of(content) : "";
  constexpr size_t shortest_id = 16;
  if (id.size() < shortest_id) return;
  const elf::Reader file(content);
  const auto link = if_readable([&] { return elf::find_debug_link(file); });
  found.push_back({holder, std::string(path), content, std::move(id), elf::is_debug_file(file),
                   link && *link ? std::optional((*link)->crc) : std::nullopt, can_change && link});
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
      for (ElfFile& file : *files) by_id_[file.id].push_back(std::move(file));
    }
  }

  const std::map<std::string, std::vector<ElfFile>>& by_id() const { return by_id_; }

  // `why_not` stays empty when the files' own messages tell, or there is nothing to tell.
  std::optional<NewBuildId> new_id_for(const std::string& id, std::string& why_not) const {
    const std::vector<ElfFile>& files = by_id_.at(id);
    if (std::ranges::none_of(files, &ElfFile::is_debug) || std::ranges::all_of(files, &ElfFile::is_debug) ||
        !std::ranges::all_of(files, &ElfFile::can_change))
      return std::nullopt;
    std::map<const ElfFile*, u32> old_crcs;
    NewBuildId new_id{std::string(id.size(), '0'), {}};
    for (const ElfFile& file : files) {
      if (file.is_debug) new_id.debuglink_crcs[old_crcs[&file] = crc32_of(file.content)] = 0;
      new_id.renames_debuglink = new_id.renames_debuglink || (file.is_debug && build_id_in_path(file.path) == id);
    }
    why_not = find_obstacle(id, files, new_id);
    if (!why_not.empty()) return std::nullopt;
    const NewBuildIds zeros{{id, new_id}};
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
      add_if_elf(holder, name, content, can_change, found);
      return found;
    }
    SizeBudget budget(policy_.max_size, policy_.max_members);
    const std::unique_ptr<Document> package = handler->read(content, {policy_, name}, budget);
    can_change = can_change && !package->find_refusal(policy_);
    Edits no_edits;
    for (const Part& part : package->parts({policy_, no_edits, policy_.clock(), name}).list) {
      if (part.content != nullptr && part.use != Part::Use::alias)
        add_if_elf(holder, part.name, *part.content, can_change && part.can_change(policy_), found);
    }
    return found;
  }

  std::string find_obstacle(const std::string& id, const std::vector<ElfFile>& files, const NewBuildId& new_id) const {
    if (!family_.obstacle.empty()) return family_.obstacle;
    for (const ElfFile& file : files) {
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

}  // namespace

std::vector<Node> normalize_family(const DebugFamily& family, const Policy& policy,
                                   const std::function<Node(size_t file, const NewBuildIds&)>& normalize) {
  const Survey survey(family, policy);
  std::vector<const std::string*> ids;
  for (const auto& [id, files] : survey.by_id()) ids.push_back(&id);
  std::vector<std::optional<NewBuildId>> planned(ids.size());
  std::vector<std::string> reasons(ids.size());
  parallel_for(ids.size(), [&](size_t i) { planned[i] = survey.new_id_for(*ids[i], reasons[i]); });
  NewBuildIds new_ids;
  for (size_t i = 0; i < ids.size(); ++i) {
    if (planned[i]) new_ids.emplace(*ids[i], std::move(*planned[i]));
  }
  std::vector<Node> nodes(family.files.size());
  do {
    parallel_for(nodes.size(), [&](size_t file) { nodes[file] = normalize(file, new_ids); });
  } while (withdraw_missed_ids(new_ids, survey, nodes));
  for (size_t i = 0; i < ids.size(); ++i) {
    if (reasons[i].empty()) continue;
    const ElfFile& program = *std::ranges::find(survey.by_id().at(*ids[i]), false, &ElfFile::is_debug);
    const Scope& holder = family.files[program.holder];
    nodes[program.holder].add_own_notice({Notice::Kind::declined,
                                          holder.links->tree().location(holder.entry),
                                          fmt::format("{} keeps its build-id, because {}", program.path, reasons[i]),
                                          {},
                                          shared_id_pass.name});
  }
  return nodes;
}

}  // namespace canon
