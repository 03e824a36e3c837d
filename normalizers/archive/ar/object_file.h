// An ELF object file as a linker reads it: sections, symbols, COMDAT groups and relocations.
#pragma once

#include "formats/binary/elf/reader.h"

namespace canon {

// A linker keeps the first group of each signature, and discards all sections of the others.
struct ComdatGroup {
  std::string_view signature;
  std::vector<u32> sections;
};

// Views stay valid while it lives. Bad input throws Malformed. It serves one thread at a time.
class ObjectFile {
 public:
  explicit ObjectFile(const Blob& bytes);

  const elf::Reader& elf() const { return elf_; }
  const std::vector<elf::Symbol>& symbols() const { return symbols_; }
  // A .gnu.linkonce section counts as a group of its own.
  const std::vector<ComdatGroup>& groups() const { return groups_; }
  std::optional<size_t> group_of(size_t section) const { return group_of_[elf_.section(section).index]; }

  // Those that apply to a range of a section, sorted by offset.
  std::span<const GElf_Rela> relocations(size_t section, u64 start = 0, u64 end = UINT64_MAX) const;
  const elf::Symbol& target(const GElf_Rela& relocation) const;
  // False for SHT_REL, whose addends are in the bytes that get relocated.
  bool has_explicit_addends() const { return !has_rel_tables_; }

  // Calls visit(section, relocation) for all relocations of the sections that are loaded at run time.
  void for_each_relocation(const auto& visit) const {
    for (const elf::Section& section : elf_.sections()) {
      if ((section.header.sh_flags & SHF_ALLOC) == 0) continue;
      for (const GElf_Rela& relocation : relocations(section.index)) visit(section, relocation);
    }
  }

 private:
  void read_group(const elf::Section& table);
  void read_relocations() const;

  elf::Reader elf_;
  std::vector<elf::Symbol> symbols_;
  std::vector<ComdatGroup> groups_;
  std::vector<std::optional<size_t>> group_of_;
  bool has_rel_tables_ = false;
  mutable std::vector<std::vector<GElf_Rela>> relocations_;  // by section; read on first use
};

}  // namespace canon
