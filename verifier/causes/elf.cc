// Why two ELF files differ. The rules run from the most fundamental cause to the least, and a lesser cause is named
// only when it leaves no change of code or data unexplained.
#include <fmt/core.h>

#include "support/text/text.h"
#include "verifier/causes/causes.h"
#include "verifier/causes/elf_code.h"
#include "verifier/causes/elf_rules.h"
#include "verifier/causes/strings.h"

namespace canon {
namespace {

struct SectionChanges {
  std::vector<std::string> only_a;
  std::vector<std::string> only_b;
  std::vector<std::pair<const elf::Section*, const elf::Section*>> changed;  // without the consequences
};

SectionChanges compare_sections(const ElfPair& pair) {
  const auto names = [](const elf::Reader& file) {
    std::vector<std::string_view> all;
    for (const elf::Section& section : file.sections()) all.push_back(section.name);
    return all;
  };
  SectionChanges changes;
  for (const auto& [i, j] : pair_by_name(names(pair.a.file), names(pair.b.file))) {
    const elf::Section* a = i == unpaired ? nullptr : &pair.a.file.section(i);
    const elf::Section* b = j == unpaired ? nullptr : &pair.b.file.section(j);
    if (a == nullptr)
      changes.only_b.emplace_back(pair.b.file.section(j).name);
    else if (b == nullptr)
      changes.only_a.emplace_back(a->name);
    else if (!is_consequence(*a) && pair.a.file.content(*a) != pair.b.file.content(*b))
      changes.changed.emplace_back(a, b);
  }
  return changes;
}

bool is_debug(const elf::Section& section) {
  return section.name.starts_with(".debug") || section.name.starts_with(".zdebug") || section.name == ".gdb_index";
}

StringChanges compare_strings(const ElfPair& pair, const SectionChanges& sections) {
  StringChanges strings;
  for (const auto& [a, b] : sections.changed) {
    const bool holds_text =
        (a->header.sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) == SHF_ALLOC || (a->header.sh_flags & SHF_STRINGS) != 0;
    if (holds_text && !is_debug(*a)) strings.add(pair.a.file.content(*a), pair.b.file.content(*b));
  }
  return strings;
}

std::optional<Finding> changed_code(const CodeChanges& code, const SectionChanges& sections) {
  constexpr size_t most = 50;
  if (code.functions.empty() && code.variables.empty()) return std::nullopt;
  std::vector<std::string> counts;
  if (!code.functions.empty()) counts.push_back(counted(code.functions.size(), "function"));
  if (!code.variables.empty()) counts.push_back(counted(code.variables.size(), "variable"));
  std::vector<std::string> names;
  for (const auto& [a, b] : sections.changed) {
    if (!is_debug(*a)) names.emplace_back(a->name);
  }
  Finding finding(Cause::content,
                  fmt::format("{} changed, in {}", join(counts, " and "), some_of(names, names.size())));
  for (const auto* changes : {&code.functions, &code.variables}) {
    for (const CodeChanges::Change& change : std::span(*changes).first(std::min(most, changes->size()))) {
      finding.note(fmt::format("{}: {}", shortened(demangled(change.name), 120), change.detail));
    }
  }
  return finding;
}

std::optional<Finding> changed_strings(const StringChanges& strings) {
  constexpr size_t most = 20;
  if (!strings.has_unexplained()) return std::nullopt;
  Finding finding(Cause::content, fmt::format("strings differ: {} only in A, {} only in B", strings.only_a.size(),
                                              strings.only_b.size()));
  const auto nth = [](const std::vector<std::string>& all, size_t i) {
    return i < all.size() ? std::string_view(all[i]) : "";
  };
  for (size_t i = 0; i < std::min(most, std::max(strings.only_a.size(), strings.only_b.size())); ++i)
    add_excerpts(finding, nth(strings.only_a, i), nth(strings.only_b, i));
  return finding;
}

std::optional<Finding> other_sections(const SectionChanges& sections) {
  if (sections.only_a.empty() && sections.only_b.empty()) return std::nullopt;
  Finding finding(Cause::content, "some sections are on one side only");
  finding.sides(some_of(sections.only_a, sections.only_a.size()), some_of(sections.only_b, sections.only_b.size()));
  return finding;
}

std::optional<Finding> link_order(const CodeChanges& code) {
  if (code.order_a.empty()) return std::nullopt;
  const auto listed = [](const std::vector<std::string>& names) {
    std::vector<std::string> readable;
    std::ranges::transform(names, std::back_inserter(readable), demangled);
    return some_of(readable, 0);
  };
  Finding finding(Cause::link_order, "the same functions come in another order", usual_fix(Cause::link_order));
  finding.sides(listed(code.order_a), listed(code.order_b));
  return finding;
}

std::optional<Finding> build_directory(const ElfPair& pair) {
  const auto first_own = [](const std::set<std::string>& all, const std::set<std::string>& others) {
    const auto found =
        std::ranges::find_if(all, [&](const std::string& directory) { return !others.contains(directory); });
    return found == all.end() ? "" : *found;
  };
  const std::set<std::string>& a = pair.a.debug.directories;
  const std::set<std::string>& b = pair.b.debug.directories;
  if (a.empty() || b.empty() || a == b) {
    StringChanges strings;
    strings.add(pair.a.debug.strings, pair.b.debug.strings);
    return strings.finding();
  }
  Finding finding(Cause::build_path, "the debug info names the build directory", usual_fix(Cause::build_path));
  add_excerpts(finding, first_own(a, b), first_own(b, a));
  finding.key = finding.summary;
  return finding;
}

Finding changed_bytes(const ElfPair& pair, const SectionChanges& sections) {
  if (sections.changed.empty()) {
    std::vector<Region> regions{{"the ELF header", 0, pair.a.file.header().e_ehsize}};
    for (const elf::Section& section : pair.a.file.sections()) {
      if (section.has_bytes())
        regions.push_back({std::string(section.name), section.header.sh_offset, section.header.sh_size});
    }
    const GElf_Ehdr& header = pair.a.file.header();
    regions.push_back({"the program headers", header.e_phoff, u64{header.e_phnum} * header.e_phentsize});
    regions.push_back({"the section headers", header.e_shoff, u64{header.e_shnum} * header.e_shentsize});
    regions.push_back({"the space between sections", 0, pair.a.file.file().size()});
    return explain_bytes(pair.a.file.file(), pair.b.file.file(), regions);
  }
  std::vector<std::string> names;
  names.reserve(sections.changed.size());
  for (const auto& [a, b] : sections.changed) names.emplace_back(a->name);
  const auto& [a, b] = sections.changed[0];
  Finding finding = explain_bytes(pair.a.file.content(*a), pair.b.file.content(*b), {{names[0], 0, UINT64_MAX}});
  finding.summary = fmt::format("{} changed: {}", counted(names.size(), "section"), some_of(names, names.size()));
  return finding;
}

}  // namespace

Finding explain_elf(const Blob& a, const Blob& b) {
  const ElfPair pair(a, b);
  if (pair.a.file.header().e_machine != pair.b.file.header().e_machine ||
      pair.a.file.word_size() != pair.b.file.word_size()) {
    return {Cause::toolchain, "they are built for different architectures", usual_fix(Cause::toolchain)};
  }
  for (const auto rule : {find_cpu_features, find_toolchain, find_dependencies, find_missing_symbols}) {
    if (std::optional<Finding> finding = rule(pair)) return *finding;
  }
  const SectionChanges sections = compare_sections(pair);
  const CodeChanges code = compare_code(pair.a.file, pair.a.symbols, pair.b.file, pair.b.symbols);
  const StringChanges strings = compare_strings(pair, sections);
  std::optional<Finding> finding;
  for (auto& next :
       std::array{changed_code(code, sections), changed_strings(strings), other_sections(sections), link_order(code),
                  build_directory(pair), explain_variable_text({strings.explained.begin(), strings.explained.end()})}) {
    if (next && finding && next->cause != finding->cause) finding->note("also, " + next->summary);
    if (next && !finding) finding = std::move(next);
  }
  return finding ? *finding : changed_bytes(pair, sections);
}

}  // namespace canon
