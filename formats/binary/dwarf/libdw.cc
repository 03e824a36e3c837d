#include "formats/binary/dwarf/libdw.h"

#include "support/text/text.h"

namespace canon::dwarf {
namespace {

// libdw leaves relocations to its caller. Those without an addend have their value in place already.
void relocate(const elf::Reader& file, Names names) {
  const elf::Section* table = file.find_type(SHT_SYMTAB);
  if (file.header().e_type != ET_REL || table == nullptr) return;
  const std::vector<elf::Symbol> symbols = file.symbols(*table);
  for (const elf::Section& section : file.sections()) {
    if (section.header.sh_type != SHT_RELA || !is_one_of(elf::dwarf_name(file.section(section.header.sh_info)), names))
      continue;
    const elf::Section& target = file.section(section.header.sh_info);
    const std::string_view bytes = file.bytes(target);
    for (const GElf_Rela& relocation : file.relocations(section)) {
      const u64 index = GELF_R_SYM(relocation.r_info);
      const u64 holder = index < symbols.size() ? symbols[index].section : 0;
      const bool is_distance = holder == target.index && elf::dwarf_name(target) != "info";
      if (elf::dwarf_name(file.section(holder)).empty() || is_distance || !fits(relocation.r_offset, 4, bytes.size()))
        continue;
      std::string word;
      append<u32>(word, symbols[index].entry.st_value + static_cast<u64>(relocation.r_addend), file.order());
      word.copy(const_cast<char*>(&bytes[relocation.r_offset]), word.size());  // The Reader is writable.
    }
  }
}

}  // namespace

Libdw::Libdw(const Blob& file, Names names) : file_(with_unpacked_sections(elf::Reader(file), names), true) {
  relocate(file_, names);
  for (const elf::Section& section : file_.sections()) {
    if (!is_one_of(elf::dwarf_name(section), names)) continue;
    const std::string_view bytes = file_.bytes(section);
    // libdw would read past the end.
    require(!is_one_of(elf::dwarf_name(section), {"str", "line_str"}) || bytes.empty() || bytes.back() == '\0',
            "the last string of the debug info has no end");
  }
  handle_.reset(dwarf_begin_elf(file_.handle(), DWARF_C_READ, nullptr));
}

}  // namespace canon::dwarf
