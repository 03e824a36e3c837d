// Two ELF files side by side.
#pragma once

#include "formats/binary/elf/debug_info.h"
#include "formats/binary/elf/reader.h"
#include "verifier/model/finding.h"

namespace canon {

struct ElfSide {
  explicit ElfSide(const Blob& bytes) : file(bytes), debug(elf::read_debug_info(bytes)) {}

  elf::Reader file;
  elf::DebugInfo debug;
  std::vector<elf::Symbol> symbols;
  std::vector<std::string_view> own_symbols;  // the names that the other side lacks, sorted
  std::vector<std::string> own_sections;
};

enum class SectionKind : u8 {
  code,
  data,
  debug,
  table,  // Linkers and assemblers make it from the rest.
};

SectionKind kind_of(const elf::Section& section);

struct SectionPair {
  const elf::Section* a;
  const elf::Section* b;
};

struct ElfPair {
  ElfPair(const Blob& first, const Blob& second);

  ElfSide a;
  ElfSide b;
  bool dynamic_symbols = false;  // One of them is stripped, so .dynsym was used.
  bool has_other_symbol_hashes = false;
  std::vector<SectionPair> sections;  // those that both have
  std::vector<SectionPair> changed;   // those whose bytes differ
};

// Without its version, and without the hash at the end of a Rust symbol.
std::string_view stable_name(std::string_view symbol);
// Without the random suffix of GCC's LTO sections.
std::string_view stable_name(const elf::Section& section);
std::string demangled(std::string_view name);

}  // namespace canon
