#include "verifier/causes/elf_rules.h"

#include <cxxabi.h>
#include <fmt/core.h>

#include <cstdlib>

#include "formats/binary/elf/needs.h"
#include "loader/loader.h"
#include "support/text/regex.h"
#include "support/text/text.h"
#include "verifier/causes/causes.h"
#include "verifier/causes/strings.h"

namespace canon {
namespace {

using Names = std::vector<std::string_view>;
using Words = std::set<std::string>;

template <class Set>
auto without(const Set& all, const Set& others) {
  std::vector<typename Set::value_type> rest;
  std::ranges::set_difference(all, others, std::back_inserter(rest));
  return rest;
}

// Compilers number their own labels and clones, and those numbers change with anything.
Names symbol_names(const std::vector<elf::Symbol>& symbols) {
  Names names;
  for (const elf::Symbol& symbol : symbols) {
    const bool made_up = symbol.is_local() &&
                         (contains(symbol.name, ".") || symbol.name.starts_with('$') || symbol.type() == STT_NOTYPE);
    if (!symbol.name.empty() && symbol.type() != STT_FILE && !made_up)
      names.push_back(symbol.name.substr(0, symbol.name.find('@')));
  }
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  return names;
}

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

void add_samples(Finding& finding, const Names& a, const Names& b) {
  if (!a.empty()) finding.evidence.push_back({Evidence::Kind::a, sample_of(a)});
  if (!b.empty()) finding.evidence.push_back({Evidence::Kind::b, sample_of(b)});
}

// The extension's name has to stand apart, as in foo_avx2, fooAvx2 or u10avx2: "message" names no SSE.
Names vector_names(const Names& names, bool arm) {
  static const Regex x86(
      R"((?:^|[^A-Za-z])(?:avx|ss?se\d|sse(?:_|$)|fma[34]|f16c|amx(?:_|$)|vnni)|(?:^|[^A-Z])(?:AVX|SS?SE\d|Avx|Ss?se\d|FMA[34]))");
  static const Regex arm_names(
      R"((?:^|[^A-Za-z])(?:neon|sve2?|asimd|advsimd|dotprod|i8mm)(?:[^a-z]|$)|(?:^|[^A-Z])(?:NEON|SVE2?|Neon|Sve2?|ASIMD)(?:[^a-z]|$))");
  static const Regex wide_sleef(R"(^Sleef_[a-z0-9_]+?(?:d[48]|f8|f16)(?:_u\d+)?$)");  // 256 bits and more
  Names matching;
  for (const bool by_name : {true, false}) {
    for (const std::string_view name : names) {
      const bool named = (arm ? arm_names : x86).occurs_in(name);
      if (by_name ? named : !named && !arm && wide_sleef.occurs_in(name)) matching.push_back(name);
    }
  }
  return matching;
}

std::optional<Finding> vector_symbols(const ElfPair& pair) {
  const size_t total = pair.a.own_symbols.size() + pair.b.own_symbols.size();
  for (const bool arm : {false, true}) {
    const Names in_a = vector_names(pair.a.own_symbols, arm);
    const Names in_b = vector_names(pair.b.own_symbols, arm);
    const size_t count = in_a.size() + in_b.size();
    // A share of the symbols is enough, since the rest may be their helpers and template instances.
    if (count == 0 || 3 * count < total) continue;
    Finding finding(Cause::cpu_features,
                    fmt::format("{}; {} of them {} an {} vector extension", count_of(pair),
                                count == total ? "all" : std::to_string(count),
                                count == 1 && total > 1 ? "names" : "name", arm ? "Arm" : "x86"),
                    usual_fix(Cause::cpu_features));
    add_samples(finding, in_a, in_b);
    return finding;
  }
  return std::nullopt;
}

enum class Flag : u8 { target, path, other };

Flag classify(std::string_view word) {
  static const Regex target(
      R"(-m(arch|cpu|fpu|tune)=.*|-m(no-)?(avx|ss?se|fma|bmi|f16c|amx|aes|pclmul|popcnt|sha|lzcnt|gfni|vaes).*)");
  if (target.matches(word)) return Flag::target;
  return contains(word, "/") || word.starts_with("-frandom-seed") ? Flag::path : Flag::other;
}

Words words_in(const Words& producers, Flag wanted) {
  Words words;
  for (const std::string& producer : producers) {
    for (const std::string_view word : split(producer, ' ')) {
      if (word.starts_with('-') && classify(word) == wanted) words.emplace(word);
    }
  }
  return words;
}

std::optional<Finding> differing(Cause cause, const std::string& summary, const Words& a, const Words& b,
                                 std::string_view separator = ", ") {
  if (a == b) return std::nullopt;
  Finding finding(cause, summary, usual_fix(cause));
  constexpr size_t width = 150;
  finding.sides(shortened(join(without(a, b), separator), width), shortened(join(without(b, a), separator), width));
  return finding;
}

// The x86-64 levels in a GNU property note.
Words required_levels(const elf::Reader& file) {
  constexpr u32 isa_needed = 0xC0008002;
  constexpr u32 isa_used = 0xC0010002;
  Words levels;
  for (const elf::Note& note : file.notes()) {
    if (note.type != NT_GNU_PROPERTY_TYPE_0 || note.owner != "GNU" || file.header().e_machine != EM_X86_64) continue;
    for (Cursor properties(note.value, "a GNU property", file.order()); properties.rest().size() >= 8;) {
      const u32 type = properties.next<u32>();
      const std::string_view value = properties.take(round_up(properties.next<u32>(), file.word_size()));
      for (u32 level = 2; level <= 4 && (type == isa_needed || type == isa_used); ++level) {
        if ((load<u32>(value, 0, file.order()) >> (level - 1) & 1U) != 0)
          levels.insert(fmt::format("x86-64-v{}", level));
      }
    }
  }
  return levels;
}

Words comments(const elf::Reader& file) {
  Words lines;
  const elf::Section* section = file.find(".comment");
  for (const std::string_view line : split(section != nullptr ? file.bytes(*section) : "", '\0')) {
    if (!line.empty()) lines.emplace(line);
  }
  return lines;
}

Words compilers(const Words& producers) {
  Words names;
  for (const std::string& producer : producers) names.insert(producer.substr(0, producer.find(" -")));
  return names;
}

// "name@VERSION" for each symbol that both have, and the versions that the file itself defines.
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

std::optional<Finding> other_libraries(const ElfPair& pair, const elf::Needs& a, const elf::Needs& b) {
  if (a.libraries == b.libraries) return std::nullopt;
  const Words in_a(a.libraries.begin(), a.libraries.end());
  const Words in_b(b.libraries.begin(), b.libraries.end());
  std::optional<Finding> finding = differing(Cause::dependencies, "the needed libraries differ", in_a, in_b);
  if (!finding) {
    finding.emplace(Cause::dependencies, "the same libraries are needed in another order",
                    "give the linker its libraries in a fixed order");
    add_excerpts(*finding, join(a.libraries, ", "), join(b.libraries, ", "));
  }
  const Loader loader("");
  for (const auto& names : {without(in_a, in_b), without(in_b, in_a)}) {
    for (const std::string& name : std::span(names).first(std::min<size_t>(names.size(), 2))) {
      finding->note(fmt::format("on this machine: {} => {}", name,
                                loader.find_installed(pair.a.file, name).value_or("not found")));
    }
  }
  return finding;
}

}  // namespace

ElfPair::ElfPair(const Blob& first, const Blob& second) : a(first), b(second) {
  dynamic_symbols = a.file.find_type(SHT_SYMTAB) == nullptr || b.file.find_type(SHT_SYMTAB) == nullptr;
  for (ElfSide* side : {&a, &b}) {
    if (const elf::Section* table = side->file.find_type(dynamic_symbols ? SHT_DYNSYM : SHT_SYMTAB))
      side->symbols = side->file.symbols(*table);
  }
  const Names in_a = symbol_names(a.symbols);
  const Names in_b = symbol_names(b.symbols);
  a.own_symbols = without(in_a, in_b);
  b.own_symbols = without(in_b, in_a);
}

std::optional<Finding> find_cpu_features(const ElfPair& pair) {
  if (auto finding = vector_symbols(pair)) return finding;
  const Words& a = pair.a.debug.producers;
  const Words& b = pair.b.debug.producers;
  // Compilers differ in which of their defaults they record.
  if (!a.empty() && compilers(a) == compilers(b)) {
    const auto flags_with_values = [](const Words& flags) {
      Words named;
      std::ranges::copy_if(flags, std::inserter(named, named.end()),
                           [](const std::string& flag) { return contains(flag, "="); });
      return named;
    };
    const Words x = words_in(a, Flag::target);
    const Words y = words_in(b, Flag::target);
    if (auto finding = differing(Cause::cpu_features, "the code was compiled for another CPU", flags_with_values(x),
                                 flags_with_values(y), " "))
      return finding;
    if (auto finding = differing(Cause::cpu_features, "the code was compiled with other instruction sets", x, y, " "))
      return finding;
  }
  return differing(Cause::cpu_features, "the GNU property note names another instruction set",
                   required_levels(pair.a.file), required_levels(pair.b.file));
}

std::optional<Finding> find_toolchain(const ElfPair& pair) {
  const Words comments_a = comments(pair.a.file);
  const Words comments_b = comments(pair.b.file);
  if (!comments_a.empty() && !comments_b.empty() && comments_a != comments_b) {
    Finding finding(Cause::toolchain, "another compiler or linker made it (.comment)", usual_fix(Cause::toolchain));
    const auto own = [](const Words& all, const Words& others) {
      return without(all, others).empty() ? join(all, "; ") : join(without(all, others), "; ");
    };
    add_excerpts(finding, own(comments_a, comments_b), own(comments_b, comments_a));
    return finding;
  }
  const Words& a = pair.a.debug.producers;
  const Words& b = pair.b.debug.producers;
  if (a.empty() || b.empty()) return std::nullopt;
  if (auto finding =
          differing(Cause::toolchain, "another compiler made it (DW_AT_producer)", compilers(a), compilers(b)))
    return finding;
  return differing(Cause::toolchain, "the code was compiled with other flags (DW_AT_producer)",
                   words_in(a, Flag::other), words_in(b, Flag::other), " ");
}

std::optional<Finding> find_dependencies(const ElfPair& pair) {
  const elf::Needs a = elf::read_needs(pair.a.file);
  const elf::Needs b = elf::read_needs(pair.b.file);
  if (auto finding = other_libraries(pair, a, b)) return finding;
  const auto search_path = [](const elf::Needs& needs) {
    return (needs.rpath ? "RPATH " + *needs.rpath : "") + (needs.runpath ? "RUNPATH " + *needs.runpath : "");
  };
  const std::string path_a = search_path(a);
  const std::string path_b = search_path(b);
  if (path_a != path_b) {
    const std::optional<Finding> variable = explain_variable_text({{path_a, path_b}});
    Finding finding(variable ? variable->cause : Cause::dependencies,
                    "the library search path (RPATH or RUNPATH) differs",
                    "link without an RPATH, or with one that starts at $ORIGIN");
    add_excerpts(finding, path_a, path_b);
    return finding;
  }
  if (auto finding = differing(Cause::dependencies, "the dynamic loader differs", {a.interpreter}, {b.interpreter}))
    return finding;
  return differing(Cause::dependencies, "the same symbols are needed in other versions", symbol_versions(pair.a),
                   symbol_versions(pair.b));
}

std::optional<Finding> find_missing_symbols(const ElfPair& pair) {
  if (pair.a.own_symbols.empty() && pair.b.own_symbols.empty()) return std::nullopt;
  Finding finding(Cause::content, count_of(pair));
  add_samples(finding, pair.a.own_symbols, pair.b.own_symbols);
  return finding;
}

// Each back-reference can double the result, so a name with very many stays as it is.
std::string demangled(std::string_view name) {
  static const Regex back_reference("[ST][0-9A-Z]*_");
  constexpr int most_references = 22;
  std::string text(name);
  if (std::string copy = text;
      !name.starts_with("_Z") || name.size() > kib || back_reference.replace_all(copy, "") > most_references)
    return text;
  const std::unique_ptr<char, void (*)(void*)> readable(abi::__cxa_demangle(text.c_str(), nullptr, nullptr, nullptr),
                                                        std::free);
  return readable ? readable.get() : text;
}

std::string some_of(const std::vector<std::string>& names, size_t total) {
  constexpr size_t width = 110;
  std::string text;
  size_t shown = 0;
  for (; shown < names.size() && (shown == 0 || text.size() + names[shown].size() < width); ++shown) {
    text += (shown > 0 ? ", " : "") + shortened(names[shown], width);
  }
  return shown < total ? fmt::format("{}, and {} more", text, total - shown) : text;
}

}  // namespace canon
