// Why two ELF files differ. The rules first read how each file was built, and then compare its data, code and debug
// info. What is left are the tables and headers. They are put down to the findings only if one of those moves things.
#include <unordered_set>

#include "formats/binary/elf/debug_links.h"
#include "support/digest.h"
#include "support/text/text.h"
#include "verifier/detect/detect.h"
#include "verifier/detect/elf/rules.h"
#include "verifier/detect/strings.h"

namespace canon {
namespace {

Findings find_lto_suffix(const ElfPair& pair) {
  const auto found =
      std::ranges::find_if(pair.sections, [](const SectionPair& one) { return one.a->name != one.b->name; });
  if (found == pair.sections.end()) return {};
  Finding finding("elf.lto-suffix", Cause::random, "the names of the LTO sections end in a random number");
  finding.excerpts(found->a->name, found->b->name);
  finding.group.emplace();
  return {finding};
}

Findings find_go_build_id(const ElfPair& pair) {
  const auto is_id = [](const SectionPair& one) {
    return one.a->name == ".note.go.buildid" && one.a->header.sh_size == one.b->header.sh_size;
  };
  if (std::ranges::none_of(pair.changed, is_id)) return {};
  Finding finding = consequence("go.build-id", "the Go build id differs");
  finding.certainty = Certainty::shown;
  return {finding};
}

// The file without its sections' contents, and without what merely says where unloaded sections lie.
std::string headers_of(const elf::Reader& file) {
  GElf_Ehdr header = file.header();
  std::vector<Range> used{{0, header.e_ehsize},
                          {header.e_phoff, u64{header.e_phentsize} * file.segments().size()},
                          {header.e_shoff, u64{header.e_shentsize} * file.sections().size()}};
  header.e_shoff = 0;
  std::string bytes(reinterpret_cast<const char*>(&header), sizeof header);
  bytes += file.bytes(used[1].offset, used[1].size);
  for (const elf::Section& section : file.sections()) {
    GElf_Shdr fields = section.header;
    if (section.has_bytes()) used.push_back({fields.sh_offset, fields.sh_size});
    if ((fields.sh_flags & SHF_ALLOC) == 0) fields.sh_offset = fields.sh_size = 0;
    bytes.append(reinterpret_cast<const char*>(&fields), sizeof fields);
  }
  used.push_back({file.file().size(), 0});
  std::ranges::sort(used, {}, &Range::offset);
  u64 end = 0;
  for (const Range& range : used) {
    const Blob between = range.offset > end ? file.file().slice(end, range.offset - end) : Blob();
    if (!between.is_zero()) bytes += sha256_hex(between);
    end = std::max(end, range.end());
  }
  return bytes;
}

Finding explain_headers(const ElfPair& pair) {
  const GElf_Ehdr& header = pair.a.file.header();
  std::vector<Region> regions{{"the ELF header", 0, header.e_ehsize}};
  for (const elf::Section& section : pair.a.file.sections()) {
    if (section.has_bytes())
      regions.push_back({std::string(section.name), section.header.sh_offset, section.header.sh_size});
  }
  regions.push_back({"the program headers", header.e_phoff, u64{header.e_phnum} * header.e_phentsize});
  regions.push_back({"the section headers", header.e_shoff, u64{header.e_shnum} * header.e_shentsize});
  regions.push_back({"the space between sections", 0, pair.a.file.file().size()});
  Finding finding = explain_bytes(pair.a.file.file(), pair.b.file.file(), regions);
  finding.rule = "elf.tables";
  finding.summary = "the headers, or the bytes outside the sections, differ";
  return finding;
}

bool differ_only_in_found_values(const Blob& a, const Blob& b, const Findings& findings) {
  if (a.size() != b.size() || findings.empty()) return false;
  Alignment alignment = align(a, b);
  const Findings values = alignment.values.take();
  return alignment.gaps.empty() && alignment.shifts.empty() && std::ranges::all_of(values, [&](const Finding& value) {
           return std::ranges::count(findings, value.cause, &Finding::cause) > 0;
         });
}

// Names in the string tables can hold a path or a temporary name too. Returns whether such values are all that differs.
bool add_names(const ElfPair& pair, const SectionPair& table, Findings& findings) {
  const Blob a = pair.a.file.content(*table.a);
  const Blob b = pair.b.file.content(*table.b);
  if (table.a->name == ".strtab" && pair.a.own_symbols.empty() && !pair.has_other_symbol_hashes)
    append(findings, compare_strings(a, b).values.take(table.a->name));
  return differ_only_in_found_values(a, b, findings);
}

bool differ_only_in_names(const elf::Symbol& a, const elf::Symbol& b) {
  const auto fields = [](const GElf_Sym& entry) {
    return std::tie(entry.st_info, entry.st_other, entry.st_shndx, entry.st_value, entry.st_size);
  };
  return fields(a.entry) == fields(b.entry);
}

std::vector<std::string_view> strings_of_no_symbol(const ElfSide& side, const elf::Section& table) {
  std::unordered_set<const char*> starts;
  for (const elf::Symbol& symbol : side.symbols) starts.insert(symbol.name.data());
  std::vector<std::string_view> strings = split(side.file.bytes(table), '\0');
  std::erase_if(strings, [&](std::string_view string) { return starts.contains(string.data()); });
  return strings;
}

// The canonical .strtab is sorted, so a name with another value in it may also lie in another place, and move others.
void drop_tables_that_names_explain(const ElfPair& pair, const Findings& findings, std::vector<SectionPair>& tables) {
  const auto is_strings = [](const SectionPair& table) { return table.a->name == ".strtab"; };
  const auto strings = std::ranges::find_if(tables, is_strings);
  if (pair.dynamic_symbols || findings.empty() || strings == tables.end() ||
      !std::ranges::equal(pair.a.symbols, pair.b.symbols, differ_only_in_names))
    return;
  std::string a;
  std::string b;
  for (size_t i = 0; i < pair.a.symbols.size(); ++i) {
    if (pair.a.symbols[i].name == pair.b.symbols[i].name) continue;
    a.append(pair.a.symbols[i].name).push_back('\0');
    b.append(pair.b.symbols[i].name).push_back('\0');
    // Any number of symbols can share one long name.
    if (a.size() + b.size() > pair.a.file.file().size() + pair.b.file.file().size()) return;
  }
  if (a.empty() || strings_of_no_symbol(pair.a, *strings->a) != strings_of_no_symbol(pair.b, *strings->b) ||
      !differ_only_in_found_values(Blob(std::move(a)), Blob(std::move(b)), findings))
    return;
  std::erase_if(tables, [&](const SectionPair& table) { return is_strings(table) || table.a->name == ".symtab"; });
}

bool changes_tables(const Finding& finding) {
  return !finding.rule.starts_with("text.") && !finding.rule.starts_with("bytes.") && finding.rule != "go.build-id";
}

void add_tables(const ElfPair& pair, bool has_moved, Findings& findings) {
  std::vector<SectionPair> tables;
  for (const SectionPair& changed : pair.changed) {
    const bool is_odd_id =
        changed.a->name == ".note.go.buildid" && changed.a->header.sh_size != changed.b->header.sh_size;
    if (kind_of(*changed.a) != SectionKind::table && !is_odd_id) continue;
    if (changed.a->header.sh_type != SHT_STRTAB || !add_names(pair, changed, findings)) tables.push_back(changed);
  }
  if (!has_moved) drop_tables_that_names_explain(pair, findings, tables);
  if (tables.empty() && !has_moved && headers_of(pair.a.file) == headers_of(pair.b.file)) return;
  // The file that dwz shares between debug files has nothing but debug info, and so has no cause of its own.
  if (findings.size() == 1 && findings[0].rule == "elf.debug-info" && pair.a.file.segments().empty() &&
      pair.a.symbols.empty())
    return;
  if (!findings.empty() && (has_moved || std::ranges::any_of(findings, changes_tables))) {
    findings.push_back(consequence("elf.layout", "addresses and tables differ"));
  } else if (tables.empty()) {
    findings.push_back(explain_headers(pair));
  } else {
    std::vector<std::string> names;
    names.reserve(tables.size());
    for (const SectionPair& table : tables) names.emplace_back(table.a->name);
    Finding& finding = findings.emplace_back(explain_bytes(
        pair.a.file.content(*tables[0].a), pair.b.file.content(*tables[0].b), {{names[0], 0, UINT64_MAX}}));
    finding.rule = "elf.tables";
    finding.summary = fmt::format("{} changed: {}", counted(names.size(), "section"), some_of(names, names.size()));
  }
}

Findings explain_pair(const ElfPair& pair) {
  Findings findings;
  for (const auto rule : {find_toolchain, find_cpu_features, find_go_settings}) append(findings, rule(pair));
  const bool has_other_compiler = std::ranges::any_of(findings, [](const Finding& finding) {
    return finding.cause != Cause::dependencies && finding.reach != Reach::nothing;
  });
  for (const auto rule : {find_dependencies, find_lto_suffix, find_other_symbols, find_other_flags})
    append(findings, rule(pair));
  AddressMap addresses(pair);
  DataComparison data(pair, addresses, has_other_compiler);
  append(findings, compare_code(pair, addresses));
  append(findings, data.explain());
  for (Finding& finding : findings) {
    if (finding.cause != Cause::link_order || !addresses.is_mostly_other_code) continue;
    finding.follows = Follows::own_file;
    finding.certainty = Certainty::likely;
  }
  if (has_other_compiler)
    std::erase_if(findings, [](const Finding& finding) { return finding.rule == "text.tool-version"; });
  append(findings, find_debug_changes(pair));
  append(findings, find_go_build_id(pair));
  add_tables(pair, addresses.has_moved || data.has_moved(), findings);
  return findings;
}

}  // namespace

Findings explain_elf(const FilePair& files) {
  if (!elf::has_magic(files.a.head(SELFMAG)) || !elf::has_magic(files.b.head(SELFMAG))) return {};
  const ElfPair pair(files.a, files.b);
  if (pair.a.file.header().e_machine != pair.b.file.header().e_machine ||
      pair.a.file.word_size() != pair.b.file.word_size() || pair.a.file.order() != pair.b.file.order()) {
    Finding finding("elf.architecture", Cause::toolchain, "they are built for different architectures");
    finding.certainty = Certainty::likely;  // Nothing else was compared.
    return {finding};
  }
  if (pair.sections.empty()) return {};
  Findings findings = explain_pair(pair);
  const bool is_debug_file = elf::is_debug_file(pair.a.file);
  const bool names_compiler = name_their_compilers(pair);
  for (Finding& finding : findings) {
    finding.is_in_debug_file = is_debug_file;
    finding.is_in_code = !names_compiler;
  }
  return findings;
}

}  // namespace canon
