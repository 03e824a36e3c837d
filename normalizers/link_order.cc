#include "normalizers/link_order.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "formats/elf/reader.h"
#include "support/text.h"

namespace canon {
namespace {

using Strength = Definition::Strength;

bool is_initializer(const elf::Section& section) {
  const u32 type = section.header.sh_type;
  if (section.header.sh_size == 0) return false;
  if (type == SHT_INIT_ARRAY || type == SHT_FINI_ARRAY || type == SHT_PREINIT_ARRAY) return true;
  return is_one_of(section.name.substr(0, section.name.find('.', 1)),
                   {".ctors", ".dtors", ".init", ".fini", ".init_array", ".fini_array"});
}

bool is_identifier(std::string_view name) {
  return !name.empty() && !is_digit(name[0]) &&
         std::ranges::all_of(name, [](char c) { return is_letter(c) || is_digit(c) || c == '_'; });
}

std::vector<bool> comdat_sections(const elf::Reader& object) {
  std::vector<bool> comdat(object.sections().size());
  for (const elf::Section& section : object.sections()) {
    if (section.name.starts_with(".gnu.linkonce.")) comdat[section.index] = true;
    if (section.header.sh_type != SHT_GROUP) continue;
    Cursor words(object.bytes(section), object.order());
    if ((words.next<u32>() & GRP_COMDAT) == 0) continue;
    while (!words.done()) comdat[object.section(words.next<u32>()).index] = true;
  }
  return comdat;
}

using Bodies = std::map<std::string, std::optional<std::string>, std::less<>>;

// The bytes and relocations of each global definition. None when they do not show what it does.
Bodies read_bodies(const Blob& member) {
  const elf::Reader object(member);
  const std::vector<elf::Symbol> symbols = object.symbols(*object.find_type(SHT_SYMTAB));
  std::map<u64, std::vector<GElf_Rela>> relocations;
  for (const elf::Section& section : object.sections()) {
    if (section.header.sh_type != SHT_RELA && section.header.sh_type != SHT_REL) continue;
    std::ranges::sort(relocations[section.header.sh_info] = object.relocations(section), {}, &GElf_Rela::r_offset);
  }
  const auto body_of = [&](const elf::Symbol& symbol) -> std::optional<std::string> {
    const u64 start =
        symbol.entry.st_value & (object.header().e_machine == EM_ARM && symbol.type() == STT_FUNC ? ~u64{1} : ~u64{0});
    const u64 size = symbol.entry.st_size;
    std::string body = fmt::format("{} {} {} ", symbol.type(), symbol.entry.st_other, size);
    if (symbol.entry.st_shndx == SHN_ABS) return body + std::to_string(start);
    const elf::Section& section = object.section(symbol.section);
    if (size == 0 || !fits(start, size, section.header.sh_size)) return std::nullopt;
    if (section.has_bytes()) body += object.bytes(section).substr(start, size);
    const std::vector<GElf_Rela>& all = relocations[symbol.section];
    for (auto at = std::ranges::lower_bound(all, start, {}, &GElf_Rela::r_offset);
         at != all.end() && at->r_offset - start < size; ++at) {
      const u64 target = GELF_R_SYM(at->r_info);
      if (target >= symbols.size() || symbols[target].is_local()) return std::nullopt;
      body += fmt::format(" {} {} {} {}", at->r_offset - start, GELF_R_TYPE(at->r_info), symbols[target].name,
                          at->r_addend);
    }
    return body;
  };
  Bodies bodies;
  for (const elf::Symbol& symbol : symbols) {
    if (!symbol.is_local() && symbol.is_defined()) bodies.emplace(symbol.name, body_of(symbol));
  }
  return bodies;
}

struct Claim {
  size_t hash;
  const Definition* definition;
  const ar::Member* member;
};

std::string both(const ar::Member& a, const ar::Member& b) {
  return fmt::format("{} and {}", std::min(a.name, b.name), std::max(a.name, b.name));
}

class ConflictFinder {
 public:
  // COMDAT copies count as alike: that is C++'s one-definition rule.
  bool conflict(const Claim& a, const Claim& b) {
    const auto is_weak = [](const Claim& claim) {
      return claim.definition->strength == Strength::weak || claim.definition->strength == Strength::comdat;
    };
    if (a.member == b.member) return false;
    if (!is_weak(a) || !is_weak(b)) return true;
    if (a.definition->strength == Strength::comdat && b.definition->strength == Strength::comdat) return false;
    return !body(a) || body(a) != body(b);
  }

 private:
  const std::optional<std::string>& body(const Claim& claim) {
    auto [entry, is_new] = bodies_.try_emplace(claim.member);
    if (is_new && !claim.member->data.empty()) entry->second = read_bodies(claim.member->data);
    return entry->second[std::string(claim.definition->name)];
  }
  std::map<const ar::Member*, Bodies> bodies_;
};

std::optional<std::string> find_rival_definitions(const ar::Archive& archive, const std::vector<ObjectFacts>& facts) {
  std::vector<const ar::Member*> by_id(facts.size());
  std::vector<Claim> claims;
  const auto claim = [&](const Definition& definition, const ar::Member* member) {
    claims.push_back({std::hash<std::string_view>{}(definition.name), &definition, member});
  };
  for (const ar::Member& member : archive.members) {
    if (member.role != ar::Role::file) continue;
    by_id[member.id] = &member;
    for (const Definition& definition : facts[member.id].definitions) claim(definition, &member);
  }
  std::vector<Definition> indexed;
  if (archive.index) {
    indexed.reserve(archive.index->entries.size());
    for (const ar::IndexEntry& entry : archive.index->entries) {
      if (!facts[entry.member_id].symbols_known)
        claim(indexed.emplace_back(entry.symbol, Strength::unknown), by_id[entry.member_id]);
    }
  }
  // Within one name the strongest comes first, so comparing each with the first finds any conflict.
  std::ranges::sort(claims, [](const Claim& a, const Claim& b) {
    if (a.hash != b.hash) return a.hash < b.hash;
    return std::tie(a.definition->name, a.definition->strength, a.member->name) <
           std::tie(b.definition->name, b.definition->strength, b.member->name);
  });
  ConflictFinder finder;
  for (size_t first = 0, i = 1; i < claims.size(); ++i) {
    if (claims[i].hash != claims[first].hash || claims[i].definition->name != claims[first].definition->name) {
      first = i;
    } else if (finder.conflict(claims[first], claims[i])) {
      return fmt::format("{} both define {}", both(*claims[first].member, *claims[i].member),
                         claims[i].definition->name);
    }
  }
  return std::nullopt;
}

}  // namespace

ObjectFacts inspect_object(const Blob& member) {
  ObjectFacts facts;
  const std::string head = member.head(EI_NIDENT + 2);
  facts.is_import_stub = head.starts_with(std::string_view("\0\0\xFF\xFF\0\0", 6));
  if (elf::type_of(head) != ET_REL) return facts;
  const elf::Reader object(member);
  facts.symbols_known = true;
  for (const elf::Section& section : object.sections()) {
    if (section.name.starts_with(".gnu.lto_")) facts.symbols_known = false;
    if ((section.header.sh_flags & SHF_ALLOC) == 0) continue;
    facts.has_initializers = facts.has_initializers || is_initializer(section);
    if (is_identifier(section.name)) facts.array_sections.emplace_back(section.name);
  }
  const elf::Section* table = object.find_type(SHT_SYMTAB);
  if (table == nullptr) return facts;
  const std::vector<bool> comdat = comdat_sections(object);
  facts.names = object.content(object.section(table->header.sh_link));
  if (!member.in_memory()) facts.names = Blob(facts.names.str());
  for (const elf::Symbol& symbol : object.symbols(*table)) {
    if (symbol.is_local() || !symbol.is_defined() || symbol.name.starts_with("__gnu_lto_")) continue;
    Strength strength = symbol.binding() == STB_WEAK ? Strength::weak : Strength::strong;
    if (comdat[object.section(symbol.section).index]) strength = Strength::comdat;
    facts.definitions.push_back({facts.names.view().substr(symbol.entry.st_name, symbol.name.size()), strength});
  }
  return facts;
}

std::optional<std::string> find_order_hazard(const ar::Archive& archive, const std::vector<ObjectFacts>& facts) {
  std::vector<const ar::Member*> members;
  for (const ar::Member& member : archive.members) {
    if (member.role == ar::Role::file) members.push_back(&member);
  }
  std::ranges::sort(members, {}, &ar::Member::name);
  const ar::Member* initializing = nullptr;
  std::map<std::string_view, const ar::Member*> arrays;
  for (const ar::Member* member : members) {
    const ObjectFacts& object = facts[member->id];
    if (object.is_import_stub) return "it is a Windows import library, whose tables follow member order";
    if (object.has_initializers && initializing != nullptr) {
      return both(*initializing, *member) + " both have initializers, which run in member order";
    }
    if (object.has_initializers) initializing = member;
    for (const std::string& name : object.array_sections) {
      const ar::Member* first = arrays.try_emplace(name, member).first->second;
      if (first != member)
        return fmt::format("{} both add to the section {}, in member order", both(*first, *member), name);
    }
  }
  if (const auto rivals = find_rival_definitions(archive, facts)) return *rivals + ", and the first one wins";
  return std::nullopt;
}

}  // namespace canon
