#include "verifier/detect/elf/pair.h"

#include <cxxabi.h>

#include <cstdlib>

#include "support/text/regex.h"
#include "support/text/text.h"

namespace canon {
namespace {

using Names = std::vector<std::string_view>;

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

Names without(const Names& all, const Names& others) {
  Names rest;
  std::ranges::set_difference(all, others, std::back_inserter(rest));
  return rest;
}

Names stable_names(Names names) {
  for (std::string_view& name : names) name = stable_name(name);
  std::ranges::sort(names);
  return names;
}

Names section_names(const elf::Reader& file) {
  Names names;
  for (const elf::Section& section : file.sections()) names.push_back(stable_name(section));
  return names;
}

}  // namespace

SectionKind kind_of(const elf::Section& section) {
  const std::string_view name = section.name;
  const u32 type = section.header.sh_type;
  if (name.starts_with(".debug") || name.starts_with(".zdebug") || name.starts_with(".rela.debug") ||
      name.starts_with(".rel.debug") || name.starts_with(".gnu.debuglto") ||
      is_one_of(name, {".gdb_index", ".gnu_debugaltlink"}))
    return SectionKind::debug;
  const bool holds_own_data = type == SHT_PROGBITS || type == SHT_NOBITS || type == SHT_NOTE ||
                              type == SHT_INIT_ARRAY || type == SHT_FINI_ARRAY;
  if (!holds_own_data || name.starts_with(".plt") || name.starts_with(".got") || name.starts_with(".eh_frame") ||
      name.starts_with(".gcc_except_table") ||
      is_one_of(name, {".note.gnu.build-id", ".gnu_debuglink", ".gnu_debugdata", ".ARM.extab", ".relro_padding"}))
    return SectionKind::table;
  return (section.header.sh_flags & SHF_EXECINSTR) != 0 ? SectionKind::code : SectionKind::data;
}

ElfPair::ElfPair(const Blob& first, const Blob& second) : a(first), b(second) {
  dynamic_symbols = a.file.find_type(SHT_SYMTAB) == nullptr || b.file.find_type(SHT_SYMTAB) == nullptr;
  for (ElfSide* side : {&a, &b}) {
    if (const elf::Section* table = side->file.find_type(dynamic_symbols ? SHT_DYNSYM : SHT_SYMTAB))
      side->symbols = side->file.symbols(*table);
  }
  const Names in_a = symbol_names(a.symbols);
  const Names in_b = symbol_names(b.symbols);
  const Names only_a = stable_names(without(in_a, in_b));
  const Names only_b = stable_names(without(in_b, in_a));
  a.own_symbols = without(only_a, only_b);
  b.own_symbols = without(only_b, only_a);
  has_other_symbol_hashes = a.own_symbols.size() < only_a.size();

  for (const auto& [i, j] : pair_by_name(section_names(a.file), section_names(b.file))) {
    if (i == unpaired || j == unpaired) {
      ElfSide& side = i == unpaired ? b : a;
      side.own_sections.emplace_back(side.file.section(i == unpaired ? j : i).name);
      continue;
    }
    const SectionPair pair = sections.emplace_back(SectionPair{&a.file.section(i), &b.file.section(j)});
    if (a.file.content(*pair.a) != b.file.content(*pair.b)) changed.push_back(pair);
  }
}

std::string_view stable_name(std::string_view symbol) {
  static const Regex rust(R"((_ZN.*)17h[0-9a-f]{16}E(?:\.llvm\.\d+)?)");
  symbol = symbol.substr(0, symbol.find('@'));
  const auto match = contains(symbol, "17h") ? rust.match(symbol) : std::nullopt;
  return match ? (*match)[1] : symbol;
}

std::string_view stable_name(const elf::Section& section) {
  static const Regex lto(R"((\.gnu\.(?:offload_)?lto_.*)\.[0-9a-f]{8,16})");
  const auto match = section.name.starts_with(".gnu.") ? lto.match(section.name) : std::nullopt;
  return match ? (*match)[1] : section.name;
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

}  // namespace canon
