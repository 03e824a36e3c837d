// What two ELF files ask of the dynamic loader and of other objects.
#include <map>

#include "formats/binary/elf/needs.h"
#include "loader/loader.h"
#include "verifier/detect/detect.h"
#include "verifier/detect/elf/rules.h"
#include "verifier/detect/elf/sets.h"
#include "verifier/detect/line.h"

namespace canon {
namespace {

using Names = std::vector<std::string_view>;

std::string sample_of(const Names& names) {
  constexpr size_t most = 12;
  std::vector<std::string> shown;
  for (const std::string_view name : std::span(names).first(std::min(most, names.size())))
    shown.push_back(demangled(name));
  return some_of(shown, names.size());
}

std::string count_of(const ElfPair& pair) {
  const auto phrase = [&](const Names& names, char side) {
    return fmt::format("{} {} only in {}", counted(names.size(), pair.dynamic_symbols ? "dynamic symbol" : "symbol"),
                       names.size() == 1 ? "is" : "are", side);
  };
  if (pair.b.own_symbols.empty()) return phrase(pair.a.own_symbols, 'A');
  if (pair.a.own_symbols.empty()) return phrase(pair.b.own_symbols, 'B');
  return fmt::format("{}, and {} only in B", phrase(pair.a.own_symbols, 'A'), pair.b.own_symbols.size());
}

// "name@VERSION" for each symbol that both have.
Words symbol_versions(const ElfSide& side) {
  Words versions;
  const elf::Section* table = side.file.find_type(SHT_DYNSYM);
  const elf::Section* numbers = side.file.find_type(SHT_GNU_versym);
  if (table == nullptr || numbers == nullptr) return versions;
  std::map<u16, std::string_view> names;
  for (const elf::VersionName& version : side.file.version_names()) names[version.number] = version.name;
  Cursor cursor(side.file.bytes(*numbers), "a table of numbers", side.file.order());
  for (const elf::Symbol& symbol : side.file.symbols(*table)) {
    const auto number = static_cast<u16>(cursor.next<u16>() & 0x7FFFU);
    if (number > 1 && !std::ranges::binary_search(side.own_symbols, symbol.name))
      versions.insert(fmt::format("{}@{}", symbol.name, names[number]));
  }
  return versions;
}

Words imports(const ElfSide& side) {
  Words names;
  for (const elf::Symbol& symbol : side.symbols) {
    if (!symbol.is_defined()) names.emplace(stable_name(symbol.name));
  }
  return names;
}

Findings other_libraries(const ElfPair& pair, const elf::Needs& a, const elf::Needs& b) {
  if (a.libraries == b.libraries) return {};
  const Words in_a(a.libraries.begin(), a.libraries.end());
  const Words in_b(b.libraries.begin(), b.libraries.end());
  if (in_a == in_b) {
    Finding finding("elf.library-order", Cause::dependencies, "the same libraries are needed in another order");
    finding.fix = "give the linker its libraries in a fixed order";
    finding.excerpts(join(a.libraries, ", "), join(b.libraries, ", "));
    return {finding};
  }
  Finding finding = if_differing({"elf.libraries", Cause::dependencies, "the needed libraries differ"}, in_a, in_b)[0];
  // A library that no code calls cannot have changed the code. Nor does one make another program of it.
  const Words x = imports(pair.a);
  const Words y = imports(pair.b);
  const size_t common = x.size() - without(x, y).size();
  if (x != y && 2 * common >= std::max(x.size(), y.size())) finding.reach = Reach::file;
  const Loader loader("");
  for (const auto& names : {without(in_a, in_b), without(in_b, in_a)}) {
    for (const std::string& name : std::span(names).first(std::min<size_t>(names.size(), 2)))
      finding.note(fmt::format("on this machine: {} => {}", name,
                               loader.find_installed(pair.a.file, name).value_or("not found")));
  }
  return {finding};
}

Findings other_search_path(const elf::Needs& a, const elf::Needs& b) {
  const auto search_path = [](const elf::Needs& needs) {
    return (needs.rpath ? "RPATH " + *needs.rpath : "") + (needs.runpath ? "RUNPATH " + *needs.runpath : "");
  };
  const std::string x = search_path(a);
  const std::string y = search_path(b);
  if (x == y) return {};
  const LineChanges changes = compare_lines(x, y);
  const bool is_build_path = changes.rest.empty() && changes.findings[0].cause == Cause::build_path;
  Finding finding(is_build_path ? "elf.runpath" : "elf.search-path",
                  is_build_path ? Cause::build_path : Cause::dependencies,
                  "the library search path (RPATH or RUNPATH) differs");
  finding.fix = "link without an RPATH, or with one that starts at $ORIGIN";
  finding.excerpts(x, y);
  return {finding};
}

// CMake links with the build tree's RPATH, and overwrites it with NULs when it installs the file.
Findings erased_search_path(const ElfPair& pair) {
  const auto longest_run_of_nuls = [](const elf::Reader& file) {
    const elf::Section* section = file.find(".dynstr");
    size_t longest = 0;
    size_t run = 0;
    for (const char c : section != nullptr ? file.bytes(*section) : "")
      longest = std::max(longest, run = c == '\0' ? run + 1 : 0);
    return longest;
  };
  constexpr size_t shortest = 8;
  const size_t a = longest_run_of_nuls(pair.a.file);
  const size_t b = longest_run_of_nuls(pair.b.file);
  if (a == b || std::min(a, b) < shortest) return {};
  Finding finding("elf.erased-runpath", Cause::build_path, ".dynstr has NULs where an RPATH named the build directory");
  finding.sides(counted(a, "NUL"), counted(b, "NUL"));
  finding.group.emplace();
  return {finding};
}

}  // namespace

Finding about_symbols(const ElfPair& pair, Finding finding, const Names& a, const Names& b) {
  finding.summary = count_of(pair);
  if (!a.empty()) finding.evidence.push_back({Evidence::Kind::a, sample_of(a)});
  if (!b.empty()) finding.evidence.push_back({Evidence::Kind::b, sample_of(b)});
  return finding;
}

Findings find_dependencies(const ElfPair& pair) {
  const elf::Needs a = elf::read_needs(pair.a.file);
  const elf::Needs b = elf::read_needs(pair.b.file);
  Findings findings = other_libraries(pair, a, b);
  append(findings, other_search_path(a, b));
  append(findings, erased_search_path(pair));
  append(findings, if_differing({"elf.loader", Cause::dependencies, "the dynamic loader differs"}, {a.interpreter},
                                {b.interpreter}));
  append(findings,
         if_differing({"elf.soname", Cause::content, "the library's SONAME differs"}, {a.soname}, {b.soname}));
  // Another version of a library comes with other headers and start-up code.
  Finding versions("elf.symbol-versions", Cause::dependencies, "the same symbols are needed in other versions");
  versions.reach = Reach::package_code;
  append(findings, if_differing(std::move(versions), symbol_versions(pair.a), symbol_versions(pair.b)));
  return findings;
}

Findings find_other_symbols(const ElfPair& pair) {
  Findings findings;
  if (!pair.a.own_symbols.empty() || !pair.b.own_symbols.empty())
    findings.push_back(
        about_symbols(pair, {"elf.symbols", Cause::content, ""}, pair.a.own_symbols, pair.b.own_symbols));
  if (pair.has_other_symbol_hashes)
    findings.push_back(consequence("elf.symbol-hashes", "the hashes in Rust's symbol names differ"));
  return findings;
}

}  // namespace canon
