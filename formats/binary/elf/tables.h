// The tables through which the loader finds symbols.
//
// .dynsym lists the symbols, and .gnu.version gives each one's version. Relocations name a symbol by its index.
// .hash has a linked chain of indexes for each bucket. .gnu.hash instead needs the symbols of a bucket to lie side by
// side, from `first_hashed` on, and has a Bloom filter in front.
#pragma once

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "formats/binary/elf/reader.h"

namespace canon::elf {

u32 sysv_hash(std::string_view name);
u32 gnu_hash(std::string_view name);

struct SysvTable {
  const Section* section;
  size_t word_size;
  std::vector<std::vector<u32>> chains;  // for each bucket, in the order of the search
  bool has_stray_links = false;          // a chain that loops or merges, or a link that no chain reaches
};

struct GnuTable {
  const Section* section;
  u32 bucket_count;
  size_t first_hashed;  // the number of symbols, when the table is empty
};

// It refers to the Reader, and must not outlive it.
struct SymbolTable {
  const Section* section;
  std::vector<Symbol> symbols;
  size_t first_global;
  const Section* version_section = nullptr;
  std::vector<u16> versions;  // all zero without that section
  std::optional<SysvTable> sysv;
  std::optional<GnuTable> gnu;
  std::vector<const Section*> relocations;
  const Section* unknown_user = nullptr;  // a section of another kind that holds indexes of these symbols

  u16 version_number(size_t index) const { return versions[index] & 0x7FFFU; }
  // Whether the loader may look this symbol up.
  bool is_exported(size_t index) const { return !symbols[index].is_local() && symbols[index].is_defined(); }
};

// `type` is SHT_DYNSYM or SHT_SYMTAB.
std::optional<SymbolTable> read_symbol_table(const Reader& file, u32 type);

// The sections' new bytes. Unused space at the end of a table stays, and so do the bits of the Bloom filter.
std::string write_sysv_table(const Reader& file, const SysvTable& table, size_t symbol_count);
std::string write_gnu_table(const Reader& file, const GnuTable& table, const std::vector<Symbol>& symbols);

// Where the hash tables would mislead the loader, one line for each table.
std::vector<std::string> find_hash_faults(const Reader& file, const SymbolTable& table);

// Whether a dynamic entry's value is an offset into .dynstr, or an index into .dynsym.
bool is_string_tag(i64 tag);
bool is_symbol_tag(const Reader& file, i64 tag);

}  // namespace canon::elf
