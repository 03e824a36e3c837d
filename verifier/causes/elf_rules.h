// Two ELF files side by side, and the rules that look at how they were built.
#pragma once

#include "formats/binary/elf/debug_info.h"
#include "formats/binary/elf/reader.h"
#include "verifier/model/report.h"

namespace canon {

struct ElfSide {
  explicit ElfSide(const Blob& bytes) : file(bytes), debug(elf::read_debug_info(bytes)) {}

  elf::Reader file;
  elf::DebugInfo debug;
  std::vector<elf::Symbol> symbols;
  std::vector<std::string_view> own_symbols;  // the names that the other side lacks, sorted
};

struct ElfPair {
  ElfPair(const Blob& first, const Blob& second);

  ElfSide a;
  ElfSide b;
  bool dynamic_symbols = false;  // One of them is stripped, so .dynsym was used.
};

std::optional<Finding> find_cpu_features(const ElfPair& pair);
std::optional<Finding> find_toolchain(const ElfPair& pair);
std::optional<Finding> find_dependencies(const ElfPair& pair);
std::optional<Finding> find_missing_symbols(const ElfPair& pair);

std::string demangled(std::string_view name);
// "a, b, c, and 7 more", in about one line.
std::string some_of(const std::vector<std::string>& names, size_t total);

}  // namespace canon
