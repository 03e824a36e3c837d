// Reads a rewritten file again, and checks that it means what the original meant. It shares no step with the passes.
#include "normalizers/binary/elf/elf_passes.h"

namespace canon::elf {
namespace {

void expect(bool holds, const char* what) {
  if (!holds) throw Bug(std::string(what) + " would have changed");
}

auto meaning_of(const SymbolTable& table, u64 index) {
  const Symbol& symbol = table.symbols.at(index);
  const GElf_Sym& entry = symbol.entry;
  return std::tuple(symbol.name, table.versions[index], entry.st_value, entry.st_size, entry.st_shndx, entry.st_info,
                    entry.st_other);
}
using Meaning = decltype(meaning_of(std::declval<SymbolTable>(), 0));

// What lookups find: for each name, its entries. Ambiguous ones come in the order in which the loader meets them.
std::vector<Meaning> found_through(const SymbolTable& table, const std::vector<u32>& search_order) {
  const std::vector<bool> ambiguous = find_ambiguous_symbols(table);
  std::vector<std::pair<bool, Meaning>> found;
  found.reserve(search_order.size());
  for (const u32 index : search_order) found.emplace_back(ambiguous[index], meaning_of(table, index));
  std::ranges::stable_sort(found, [](const auto& a, const auto& b) {
    if (a.first && b.first) return std::get<0>(a.second) < std::get<0>(b.second);
    return a < b;
  });
  std::vector<Meaning> meanings;
  meanings.reserve(found.size());
  for (const auto& [is_ambiguous, meaning] : found) meanings.push_back(meaning);
  return meanings;
}

std::vector<u32> indexes_from(const SymbolTable& table, size_t first) {
  std::vector<u32> indexes;
  for (size_t i = first; i < table.symbols.size(); ++i) indexes.push_back(static_cast<u32>(i));
  return indexes;
}

std::vector<Meaning> found_by_sysv(const SymbolTable& table) {
  std::vector<u32> order;
  if (!table.sysv) return {};
  for (const std::vector<u32>& chain : table.sysv->chains) order.insert(order.end(), chain.begin(), chain.end());
  return found_through(table, order);
}

std::vector<Meaning> found_by_gnu(const SymbolTable& table) {
  return found_through(table, indexes_from(table, table.gnu ? table.gnu->first_hashed : table.symbols.size()));
}

std::vector<Meaning> all_symbols(const SymbolTable& table) {
  std::vector<Meaning> meanings;
  meanings.reserve(table.symbols.size());
  for (size_t i = 0; i < table.symbols.size(); ++i) meanings.push_back(meaning_of(table, i));
  std::ranges::sort(meanings);
  return meanings;
}

void prove_same_relocations(const Reader& before, const SymbolTable& old, const Reader& after, const SymbolTable& now) {
  for (const Section* section : old.relocations) {
    std::vector<GElf_Rela> a = before.relocations(*section);
    std::vector<GElf_Rela> b = after.relocations(after.section(section->index));
    const auto place = &GElf_Rela::r_offset;
    if (!std::ranges::equal(a, b, {}, place, place)) {
      expect(!section->name.ends_with("plt"), "the order of the PLT's relocations");
      std::ranges::stable_sort(a, {}, place);
      std::ranges::stable_sort(b, {}, place);
    }
    expect(std::ranges::equal(a, b,
                              [&](const GElf_Rela& x, const GElf_Rela& y) {
                                require(GELF_R_SYM(x.r_info) < old.symbols.size(),
                                        "a relocation names a symbol that does not exist");
                                return x.r_offset == y.r_offset && x.r_addend == y.r_addend &&
                                       GELF_R_TYPE(x.r_info) == GELF_R_TYPE(y.r_info) &&
                                       meaning_of(old, GELF_R_SYM(x.r_info)) == meaning_of(now, GELF_R_SYM(y.r_info));
                              }),
           "a relocation");
  }
}

auto dynamic_names(const Reader& file, const SymbolTable& table) {
  std::vector<std::tuple<std::string_view, std::string_view, i64>> names;
  for (const VersionName& name : file.version_names()) names.emplace_back(name.name, name.library, name.number);
  const std::string_view strings = file.bytes(file.section(table.section->header.sh_link));
  for (const GElf_Dyn& entry : file.dynamic_entries()) {
    if (is_string_tag(entry.d_tag)) names.emplace_back(string_at(strings, entry.d_un.d_val), "", entry.d_tag);
  }
  return names;
}

std::vector<Meaning> dynamic_symbols(const Reader& file, const SymbolTable& table) {
  std::vector<Meaning> meanings;
  for (const GElf_Dyn& entry : file.dynamic_entries()) {
    if (!is_symbol_tag(file, entry.d_tag)) continue;
    require(entry.d_un.d_val < table.symbols.size(), "a dynamic entry names a symbol that does not exist");
    meanings.push_back(meaning_of(table, entry.d_un.d_val));
  }
  return meanings;
}

}  // namespace

void prove_same_bindings(const Reader& before, const Reader& after) {
  for (const u32 type : {u32{SHT_DYNSYM}, u32{SHT_SYMTAB}}) {
    const std::optional<SymbolTable> old = read_symbol_table(before, type);
    const std::optional<SymbolTable> now = read_symbol_table(after, type);
    expect(old.has_value() == now.has_value(), "a symbol table");
    if (!old || !now) continue;
    expect(all_symbols(*old) == all_symbols(*now), "a symbol");
    prove_same_relocations(before, *old, after, *now);
    if (type != SHT_DYNSYM) continue;
    expect(dynamic_names(before, *old) == dynamic_names(after, *now), "a version or a library's name");
    expect(dynamic_symbols(before, *old) == dynamic_symbols(after, *now), "the symbol that a dynamic entry names");
    if (!find_hash_faults(before, *old).empty()) continue;  // --repair is meant to change the lookups.
    expect(find_hash_faults(after, *now).empty() && found_by_sysv(*old) == found_by_sysv(*now) &&
               found_by_gnu(*old) == found_by_gnu(*now),
           "what a hash table finds");
  }
}

}  // namespace canon::elf
