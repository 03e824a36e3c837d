// Sorts .dynsym and .symtab, and renumbers everything that holds their indexes.
#include <numeric>
#include <unordered_map>

#include "normalizers/binary/elf/elf_passes.h"

namespace canon::elf {
namespace {

using Order = std::vector<u32>;  // the old indexes, in the new order

Order identity(size_t count) {
  Order order(count);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Order inverse(const Order& order) {
  Order inverted(order.size());
  for (u32 i = 0; i < order.size(); ++i) inverted[order[i]] = i;
  return inverted;
}

std::string permuted_rows(std::string_view raw, const Order& order) {
  const size_t width = raw.size() / order.size();
  std::string rows;
  rows.reserve(raw.size());
  for (const u32 index : order) rows += raw.substr(index * width, width);
  return rows;
}

// For symbols that no lookup depends on.
auto full_key(const Symbol& symbol) {
  const GElf_Sym& entry = symbol.entry;
  return std::tuple(symbol.type() != STT_SECTION, symbol.name, symbol.section, entry.st_shndx, entry.st_value,
                    entry.st_size, entry.st_info, entry.st_other);
}

class Sorter {
 public:
  Sorter(const Reader& file, const SymbolTable& table, Blob& output) : file_(file), table_(table), output_(output) {}

  void sort_dynamic() {
    const std::vector<Symbol>& symbols = table_.symbols;
    is_ambiguous_ = find_ambiguous_symbols(table_);
    std::vector<u64> groups(symbols.size());
    for (size_t i = table_.gnu ? table_.gnu->first_hashed : symbols.size(); i < symbols.size(); ++i)
      groups[i] = u64{1} + gnu_hash(symbols[i].name) % table_.gnu->bucket_count;
    Order order = identity(symbols.size());
    sort_range(order, 1, table_.first_global);
    std::ranges::stable_sort(std::span(order).subspan(table_.first_global), {},
                             [&](u32 i) { return std::pair(groups[i], lookup_key(i)); });
    apply(order);
    const Order new_index = inverse(order);
    renumber_dynamic_entries(new_index);
    if (table_.sysv) rebuild_sysv(*table_.sysv, new_index);
    if (!table_.gnu) return;
    std::vector<Symbol> sorted;
    sorted.reserve(order.size());
    for (const u32 index : order) sorted.push_back(symbols[index]);
    replace(*table_.gnu->section, write_gnu_table(file_, *table_.gnu, sorted));
  }

  // Debuggers take a local symbol to belong to the STT_FILE symbol before it, so those stay where they are.
  void sort_static() {
    Order order = identity(table_.symbols.size());
    size_t start = 1;
    for (size_t i = 1; i <= table_.first_global; ++i) {
      if (i < table_.first_global && table_.symbols[i].type() != STT_FILE) continue;
      sort_range(order, start, i);
      start = i + 1;
    }
    sort_range(order, table_.first_global, order.size());
    apply(order);
  }

 private:
  // Ambiguous symbols compare equal, so a stable sort keeps their order.
  std::pair<std::string_view, u16> lookup_key(u32 index) const {
    return {table_.symbols[index].name, is_ambiguous_[index] ? u16{0} : table_.version_number(index)};
  }

  void sort_range(Order& order, size_t start, size_t end) const {
    std::ranges::stable_sort(std::span(order).subspan(start, end - start), {},
                             [&](u32 i) { return full_key(table_.symbols[i]); });
  }

  void replace(const Section& section, std::string bytes) {
    if (bytes != file_.bytes(section)) output_ = output_.patched(section.header.sh_offset, std::move(bytes));
  }

  void apply(const Order& order) {
    for (const Section* section : {table_.section, table_.version_section}) {
      if (section != nullptr) replace(*section, permuted_rows(file_.bytes(*section), order));
    }
    const Order new_index = inverse(order);
    for (const Section* section : table_.relocations) renumber(*section, new_index);
  }

  void renumber_dynamic_entries(const Order& new_index) {
    const std::vector<GElf_Dyn> entries = file_.dynamic_entries();
    const size_t word = file_.word_size();
    for (size_t i = 0; i < entries.size(); ++i) {
      if (!is_symbol_tag(file_, entries[i].d_tag)) continue;
      require(entries[i].d_un.d_val < new_index.size(), "a dynamic entry names a symbol that does not exist");
      std::string value;
      append_word(value, word, new_index[entries[i].d_un.d_val], file_.order());
      output_ = output_.patched(file_.segment(PT_DYNAMIC)->p_offset + (2 * i + 1) * word, std::move(value));
    }
  }

  void rebuild_sysv(SysvTable sysv, const Order& new_index) {
    Order members;
    std::vector<bool> listed(new_index.size());
    for (std::vector<u32>& chain : sysv.chains) {
      for (const u32 index : std::exchange(chain, {})) {
        members.push_back(index);
        listed[index] = true;
      }
    }
    for (u32 i = 1; i < listed.size(); ++i) {
      // A table with this fault is rewritten only under --repair.
      if (!listed[i] && table_.is_exported(i)) members.push_back(i);
    }
    std::ranges::stable_sort(
        members, {}, [&](u32 i) { return std::pair(lookup_key(i), table_.symbols[i].is_local() ? new_index[i] : 0); });
    for (const u32 index : members)
      sysv.chains[sysv_hash(table_.symbols[index].name) % sysv.chains.size()].push_back(new_index[index]);
    replace(*sysv.section, write_sysv_table(file_, sysv, new_index.size()));
  }

  // The PLT finds its relocations by position. Others depend on order when they write to one place, or when they run
  // one of the file's own resolvers, which may need what came before.
  bool may_reorder(const Section& section, const std::vector<GElf_Rela>& relocations) const {
    if (table_.section->header.sh_type != SHT_DYNSYM || section.name.ends_with("plt")) return false;
    for (const GElf_Dyn& entry : file_.dynamic_entries()) {
      if (entry.d_tag == DT_JMPREL && entry.d_un.d_ptr - section.header.sh_addr < section.header.sh_size) return false;
    }
    std::vector<u64> places;
    for (const GElf_Rela& relocation : relocations) {
      if (GELF_R_SYM(relocation.r_info) == 0) continue;
      const Symbol& symbol = table_.symbols[GELF_R_SYM(relocation.r_info)];
      if (symbol.type() == STT_GNU_IFUNC && symbol.is_defined()) return false;
      places.push_back(relocation.r_offset);
    }
    std::ranges::sort(places);
    return std::ranges::adjacent_find(places, [&](u64 a, u64 b) { return b - a < file_.word_size(); }) == places.end();
  }

  void renumber(const Section& section, const Order& new_index) {
    const std::vector<GElf_Rela> relocations = file_.relocations(section);
    if (relocations.empty()) return;
    const auto symbol_of = [&](size_t i) { return GELF_R_SYM(relocations[i].r_info); };
    std::string raw(file_.bytes(section));
    const size_t word = file_.word_size();
    const size_t width = raw.size() / relocations.size();
    for (size_t i = 0; i < relocations.size(); ++i) {
      require(symbol_of(i) < new_index.size(), "a relocation names a symbol that does not exist");
      if (symbol_of(i) == 0) continue;
      const u64 info = u64{new_index[symbol_of(i)]} << (word == 8 ? 32U : 8U) | GELF_R_TYPE(relocations[i].r_info);
      store_word(raw, i * width + word, word, info, file_.order());
    }
    if (!may_reorder(section, relocations)) return replace(section, std::move(raw));
    // Sort only within runs of symbolic relocations. RELATIVE and IRELATIVE entries stay in place.
    Order order = identity(relocations.size());
    for (auto run = order.begin(); run != order.end();) {
      run = std::find_if(run, order.end(), [&](u32 i) { return symbol_of(i) != 0; });
      const auto end = std::find_if(run, order.end(), [&](u32 i) { return symbol_of(i) == 0; });
      std::ranges::sort(run, end, {},
                        [&](u32 i) { return std::pair(new_index[symbol_of(i)], relocations[i].r_offset); });
      run = end;
    }
    replace(section, permuted_rows(raw, order));
  }

  const Reader& file_;
  const SymbolTable& table_;
  Blob& output_;
  std::vector<bool> is_ambiguous_;
};

}  // namespace

// An entry with version 0 or 1 answers a lookup for any version, and so do two entries of one version.
std::vector<bool> find_ambiguous_symbols(const SymbolTable& table) {
  std::unordered_map<std::string_view, std::vector<u32>> repeated;
  std::unordered_map<std::string_view, u32> first(table.symbols.size());
  for (auto i = static_cast<u32>(table.first_global); i < table.symbols.size(); ++i) {
    const auto [known, is_new] = first.try_emplace(table.symbols[i].name, i);
    if (!is_new) repeated.try_emplace(known->first, 1, known->second).first->second.push_back(i);
  }
  std::vector<bool> ambiguous(table.symbols.size());
  for (const auto& [name, indexes] : repeated) {
    std::vector<u16> versions;
    size_t defaults = 0;
    for (const u32 index : indexes) {
      versions.push_back(table.version_number(index));
      if (table.is_exported(index) && table.versions[index] == versions.back()) ++defaults;
    }
    std::ranges::sort(versions);
    if (versions[0] > VER_NDX_GLOBAL && defaults < 2 && std::ranges::adjacent_find(versions) == versions.end())
      continue;
    for (const u32 index : indexes) ambiguous[index] = true;
  }
  return ambiguous;
}

Blob with_sorted_symbols(const Reader& file) {
  Blob output = file.file();
  if (const auto table = read_symbol_table(file, SHT_DYNSYM)) Sorter(file, *table, output).sort_dynamic();
  const std::optional<SymbolTable> table = read_symbol_table(file, SHT_SYMTAB);
  if (table && table->unknown_user == nullptr && !table->sysv && !table->gnu)
    Sorter(file, *table, output).sort_static();
  return output;
}

}  // namespace canon::elf
