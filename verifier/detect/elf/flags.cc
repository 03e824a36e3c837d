// The tables of two ELF files differ wherever anything has moved. These are the values in them that are no addresses.
#include <map>

#include "verifier/detect/detect.h"
#include "verifier/detect/elf/rules.h"
#include "verifier/detect/elf/sets.h"

namespace canon {
namespace {

Words flags_of(const elf::Reader& file) {
  const GElf_Ehdr& header = file.header();
  Words words{fmt::format("file type {}", header.e_type), fmt::format("processor flags {:#x}", header.e_flags),
              fmt::format("OS ABI {}", header.e_ident[EI_OSABI])};
  for (const GElf_Phdr& segment : file.segments()) {
    const std::string name =
        segment.p_type == PT_GNU_STACK ? "stack" : fmt::format("segment of type {:#x}", segment.p_type);
    words.insert(fmt::format("{} with the permissions {}{}{}", name, (segment.p_flags & PF_R) != 0 ? 'r' : '-',
                             (segment.p_flags & PF_W) != 0 ? 'w' : '-', (segment.p_flags & PF_X) != 0 ? 'x' : '-'));
  }
  for (const GElf_Dyn& entry : file.dynamic_entries()) {
    if (entry.d_tag == DT_FLAGS || entry.d_tag == DT_FLAGS_1)
      words.insert(fmt::format("{} {:#x}", entry.d_tag == DT_FLAGS ? "DT_FLAGS" : "DT_FLAGS_1", entry.d_un.d_val));
  }
  return words;
}

void add_flags_of_sections(const ElfPair& pair, Words& a, Words& b) {
  const auto describe = [](const elf::Section& section) {
    return fmt::format("{} with the flags {:#x}", section.name, section.header.sh_flags);
  };
  for (const auto& [x, y] : pair.sections) {
    if (x->header.sh_flags == y->header.sh_flags || kind_of(*x) == SectionKind::debug) continue;
    a.insert(describe(*x));
    b.insert(describe(*y));
  }
}

void add_flags_of_symbols(const ElfPair& pair, Words& a, Words& b) {
  const auto describe = [](const elf::Symbol& symbol) {
    return fmt::format("{} with the binding {} and the visibility {}", symbol.name, symbol.binding(),
                       GELF_ST_VISIBILITY(symbol.entry.st_other));
  };
  const auto key = [](const elf::Symbol* symbol) { return std::pair(symbol->binding(), symbol->entry.st_other); };
  std::map<std::string_view, const elf::Symbol*> in_b;
  for (const elf::Symbol& symbol : pair.b.symbols) {
    if (!symbol.is_local()) in_b.emplace(symbol.name, &symbol);
  }
  std::set<std::string_view> seen;
  for (const elf::Symbol& symbol : pair.a.symbols) {
    const auto other = symbol.is_local() || !seen.insert(symbol.name).second ? in_b.end() : in_b.find(symbol.name);
    if (other == in_b.end() || key(&symbol) == key(other->second)) continue;
    a.insert(describe(symbol));
    b.insert(describe(*other->second));
  }
}

// In an object file, a call has the same bytes whichever function it calls. Only its relocation differs.
Findings other_references(const ElfPair& pair) {
  if (pair.a.file.header().e_type != ET_REL) return {};
  const auto names = [](const ElfSide& side, const elf::Section& table) {
    std::vector<std::string_view> all;
    for (const GElf_Rela& relocation : side.file.relocations(table)) {
      const u64 index = GELF_R_SYM(relocation.r_info);
      if (index < side.symbols.size() && !side.symbols[index].is_local())
        all.push_back(stable_name(side.symbols[index].name));
    }
    return all;
  };
  for (const auto& [a, b] : pair.sections) {
    const bool is_table =
        (a->header.sh_type == SHT_RELA || a->header.sh_type == SHT_REL) && a->header.sh_type == b->header.sh_type;
    if (!is_table || kind_of(*a) == SectionKind::debug) continue;
    const auto x = names(pair.a, *a);
    const auto y = names(pair.b, *b);
    const auto [p, q] = std::ranges::mismatch(x, y);
    if (p == x.end() && q == y.end()) continue;
    Finding finding("elf.references", Cause::content, fmt::format("{} refers to other symbols", a->name));
    finding.sides(p == x.end() ? "" : demangled(*p), q == y.end() ? "" : demangled(*q));
    return {finding};
  }
  return {};
}

}  // namespace

Findings find_other_flags(const ElfPair& pair) {
  Words a = flags_of(pair.a.file);
  Words b = flags_of(pair.b.file);
  add_flags_of_sections(pair, a, b);
  add_flags_of_symbols(pair, a, b);
  Findings findings = if_differing(
      {"elf.headers", Cause::content, "the flags of the ELF file, or of a segment, section or symbol, differ"}, a, b);
  append(findings, other_references(pair));
  if (pair.a.own_sections.empty() && pair.b.own_sections.empty()) return findings;
  Finding& finding = findings.emplace_back("elf.sections", Cause::content, "some sections are on one side only");
  finding.sides(some_of(pair.a.own_sections, pair.a.own_sections.size()),
                some_of(pair.b.own_sections, pair.b.own_sections.size()));
  return findings;
}

}  // namespace canon
