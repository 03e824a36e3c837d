#include "formats/binary/elf/tables.h"

#include <fmt/core.h>

#include <algorithm>

namespace canon::elf {
namespace {

constexpr u64 gnu_header_size = 16;

SysvTable read_sysv_table(const Reader& file, const Section& section, size_t symbol_count) {
  const std::string_view raw = file.bytes(section);
  SysvTable table{&section, section.header.sh_entsize == 8 ? 8U : 4U, {}};
  const auto word = [&](u64 index) { return load_word(raw, index * table.word_size, table.word_size, file.order()); };
  const u64 buckets = word(0);
  require(buckets > 0 && word(1) == symbol_count && fits(2 + symbol_count, buckets, raw.size() / table.word_size),
          ".hash does not fit the symbol table");
  const auto next = [&](u64 symbol) { return word(2 + buckets + symbol); };
  table.chains.resize(buckets);
  std::vector<bool> reached(symbol_count);
  for (u64 bucket = 0; bucket < buckets; ++bucket) {
    u64 symbol = word(2 + bucket);
    for (; symbol != 0 && symbol < symbol_count && !reached[symbol]; symbol = next(symbol)) {
      reached[symbol] = true;
      table.chains[bucket].push_back(static_cast<u32>(symbol));
    }
    if (symbol != 0) table.has_stray_links = true;
  }
  for (size_t symbol = 0; symbol < symbol_count; ++symbol) {
    if (!reached[symbol] && next(symbol) != 0) table.has_stray_links = true;
  }
  return table;
}

u64 gnu_buckets_offset(const Reader& file, std::string_view raw) {
  return gnu_header_size + u64{load<u32>(raw, 8, file.order())} * file.word_size();
}

GnuTable read_gnu_table(const Reader& file, const Section& section, const SymbolTable& table) {
  const std::string_view raw = file.bytes(section);
  const size_t count = table.symbols.size();
  const u32 buckets = load<u32>(raw, 0, file.order());
  const size_t first = load<u32>(raw, 4, file.order());
  const u64 buckets_at = gnu_buckets_offset(file, raw);
  const bool no_buckets = all_zero(slice(raw, buckets_at, u64{buckets} * 4, "the buckets of .gnu.hash"));
  bool exports = false;
  for (size_t i = first; i < count; ++i) exports = exports || table.is_exported(i);
  if (no_buckets && !exports) return {&section, buckets, count};  // ld.bfd gives an empty table any first symbol.
  require(buckets > 0 && buckets_at > gnu_header_size && load<u32>(raw, 12, file.order()) < 32 &&
              first >= table.first_global && first < count &&
              fits(buckets_at, 4 * (buckets + count - first), raw.size()),
          ".gnu.hash does not fit the symbol table");
  return {&section, buckets, first};
}

std::optional<std::string> find_sysv_fault(const SymbolTable& table, const SysvTable& sysv) {
  std::vector<bool> found(table.symbols.size());
  for (size_t bucket = 0; bucket < sysv.chains.size(); ++bucket) {
    for (const u32 index : sysv.chains[bucket]) {
      found[index] = sysv_hash(table.symbols[index].name) % sysv.chains.size() == bucket;
      if (!found[index]) return fmt::format(".hash has {} in the wrong bucket", table.symbols[index].name);
    }
  }
  for (size_t i = 0; i < found.size(); ++i) {
    if (!found[i] && table.is_exported(i)) return fmt::format(".hash does not find {}", table.symbols[i].name);
  }
  return sysv.has_stray_links ? std::optional<std::string>(".hash has a broken chain") : std::nullopt;
}

bool gnu_hash_is_valid(const Reader& file, const GnuTable& gnu, const std::vector<Symbol>& symbols) {
  std::vector<bool> started(gnu.bucket_count);
  std::optional<u32> previous;
  for (const Symbol& symbol : std::span(symbols).subspan(gnu.first_hashed)) {
    const u32 bucket = gnu_hash(symbol.name) % gnu.bucket_count;
    if (bucket != previous && started[bucket]) return false;
    started[bucket] = true;
    previous = bucket;
  }
  return write_gnu_table(file, gnu, symbols) == file.bytes(*gnu.section);
}

void add_user(const Reader& file, const Section& user, SymbolTable& table) {
  const u32 type = user.header.sh_type;
  const size_t count = table.symbols.size();
  if (type == SHT_REL || type == SHT_RELA) {
    table.relocations.push_back(&user);
  } else if (type == SHT_HASH && !table.sysv) {
    table.sysv = read_sysv_table(file, user, count);
  } else if (type == SHT_GNU_HASH && !table.gnu) {
    table.gnu = read_gnu_table(file, user, table);
  } else if (type == SHT_GNU_versym && table.version_section == nullptr) {
    table.version_section = &user;
    const std::string_view raw = file.bytes(user);
    require(raw.size() == 2 * count, ".gnu.version does not fit the symbol table");
    for (size_t i = 0; i < count; ++i) table.versions[i] = load<u16>(raw, 2 * i, file.order());
  } else if (constexpr u32 relr = 19; type != relr) {
    table.unknown_user = &user;
  }
}

}  // namespace

u32 sysv_hash(std::string_view name) { return static_cast<u32>(elf_hash(std::string(name).c_str())); }

u32 gnu_hash(std::string_view name) { return static_cast<u32>(elf_gnu_hash(std::string(name).c_str())); }

std::optional<SymbolTable> read_symbol_table(const Reader& file, u32 type) {
  const Section* section = file.find_type(type);
  if (section == nullptr || section->header.sh_size == 0) return std::nullopt;
  SymbolTable table{section, file.symbols(*section), std::max<size_t>(section->header.sh_info, 1), {}, {}, {}, {}, {}};
  require(table.first_global <= table.symbols.size(), "a symbol table has more local symbols than symbols");
  table.versions.resize(table.symbols.size());
  for (const Section& user : file.sections()) {
    if (user.header.sh_link == section->index && user.has_bytes()) add_user(file, user, table);
  }
  return table;
}

std::string write_sysv_table(const Reader& file, const SysvTable& table, size_t symbol_count) {
  std::string raw(file.bytes(*table.section));
  const size_t buckets = table.chains.size();
  std::fill_n(&raw[2 * table.word_size], (buckets + symbol_count) * table.word_size, '\0');
  for (size_t bucket = 0; bucket < buckets; ++bucket) {
    u64 link = 2 + bucket;
    for (const u32 symbol : table.chains[bucket]) {
      store_word(raw, link * table.word_size, table.word_size, symbol, file.order());
      link = 2 + buckets + symbol;
    }
  }
  return raw;
}

std::string write_gnu_table(const Reader& file, const GnuTable& table, const std::vector<Symbol>& symbols) {
  std::string raw(file.bytes(*table.section));
  const std::endian order = file.order();
  const size_t word = file.word_size();
  const u64 buckets_at = gnu_buckets_offset(file, raw);
  const u64 filter_mask = (buckets_at - gnu_header_size) / word - 1;
  const u32 shift = load<u32>(raw, 12, order);
  raw.replace(buckets_at, u64{table.bucket_count} * 4, u64{table.bucket_count} * 4, '\0');
  std::optional<u32> following;
  for (size_t i = symbols.size(); i-- > table.first_hashed;) {
    const u32 hash = gnu_hash(symbols[i].name);
    const u32 bucket = hash % table.bucket_count;
    store<u32>(raw, buckets_at + u64{bucket} * 4, i, order);
    store<u32>(raw, buckets_at + 4 * (table.bucket_count + i - table.first_hashed),
               (hash & ~1U) | (bucket != following ? 1U : 0U), order);
    following = bucket;
    const u64 filter_at = gnu_header_size + (hash / (8 * word) & filter_mask) * word;
    const u64 bits = u64{1} << (hash % (8 * word)) | u64{1} << ((hash >> shift) % (8 * word));
    store_word(raw, filter_at, word, load_word(raw, filter_at, word, order) | bits, order);
  }
  return raw;
}

std::vector<std::string> find_hash_faults(const Reader& file, const SymbolTable& table) {
  std::vector<std::string> faults;
  if (auto fault = table.sysv ? find_sysv_fault(table, *table.sysv) : std::nullopt) faults.push_back(std::move(*fault));
  if (table.gnu && !gnu_hash_is_valid(file, *table.gnu, table.symbols))
    faults.emplace_back(".gnu.hash does not match .dynsym");
  return faults;
}

bool is_string_tag(i64 tag) {
  constexpr i64 used = 0x7FFFFFFE;
  constexpr std::array<i64, 10> tags{DT_NEEDED, DT_SONAME,   DT_RPATH, DT_RUNPATH, DT_AUXILIARY,
                                     DT_FILTER, DT_DEPAUDIT, DT_AUDIT, DT_CONFIG,  used};
  return std::ranges::count(tags, tag) > 0;
}

bool is_symbol_tag(const Reader& file, i64 tag) {
  const unsigned machine = file.header().e_machine;
  return tag == DT_SPARC_REGISTER && (machine == EM_SPARCV9 || machine == EM_SPARC32PLUS || machine == EM_SPARC);
}

}  // namespace canon::elf
