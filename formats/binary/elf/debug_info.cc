#include "formats/binary/elf/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "formats/binary/elf/reader.h"
#include "support/bytes/spool.h"
#include "support/text/text.h"

namespace canon::elf {
namespace {

constexpr u64 largest_section = gib;

// "info" for both .debug_info and .zdebug_info.
std::string_view dwarf_name(const Section& section) {
  if (!section.name.starts_with(".debug_") && !section.name.starts_with(".zdebug_")) return "";
  return section.name.substr(section.name.find('_') + 1);
}

u64 unpacked_size(const Reader& file, const Section& section) {
  const std::string head = file.content(section).head(sizeof(Elf64_Chdr));
  if (section.name.starts_with(".z")) return load<u64>(head, 4, big);
  if ((section.header.sh_flags & SHF_COMPRESSED) == 0) return section.header.sh_size;
  return load_word(head, file.word_size(), file.word_size(), file.order());
}

std::span<char> unpacked(const Reader& file, const Section& section) {
  const Elf_Data* data = elf_getdata(elf_getscn(file.handle(), section.index), nullptr);
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<char*>(data->d_buf), data->d_size};
}

// In an object file, the offsets from one DWARF section into another are still relocations.
void relocate(const Reader& file) {
  const Section* table = file.find_type(SHT_SYMTAB);
  if (file.header().e_type != ET_REL || table == nullptr) return;
  const std::vector<Symbol> symbols = file.symbols(*table);
  for (const Section& section : file.sections()) {
    if (section.header.sh_type != SHT_RELA ||
        !is_one_of(dwarf_name(file.section(section.header.sh_info)), {"info", "str_offsets"}))
      continue;
    const std::span<char> target = unpacked(file, file.section(section.header.sh_info));
    for (const GElf_Rela& relocation : file.relocations(section)) {
      const u64 index = GELF_R_SYM(relocation.r_info);
      if (index >= symbols.size() || dwarf_name(file.section(symbols[index].section)).empty() ||
          !fits(relocation.r_offset, 4, target.size()))
        continue;
      std::string word;
      append<u32>(word, symbols[index].entry.st_value + static_cast<u64>(relocation.r_addend), file.order());
      word.copy(&target[relocation.r_offset], word.size());
    }
  }
}

void add_text(Dwarf_Die& unit, unsigned name, std::set<std::string>& into) {
  Dwarf_Attribute attribute{};
  if (dwarf_attr(&unit, name, &attribute) == nullptr) return;
  if (dwarf_whatform(&attribute) == DW_FORM_GNU_strp_alt || dwarf_whatform(&attribute) == DW_FORM_strp_sup) return;
  if (const char* text = dwarf_formstring(&attribute)) into.emplace(text);
}

}  // namespace

DebugInfo read_debug_info(const Blob& file) {
  DebugInfo info;
  const Reader reader(file, true);
  bool has_dwarf = false;
  for (const Section& section : reader.sections()) {
    if (!section.has_bytes() || !is_one_of(dwarf_name(section), {"info", "abbrev", "str", "line_str", "str_offsets"}))
      continue;
    if (unpacked_size(reader, section) > largest_section) return info;
    reader.bytes(section);
    has_dwarf = true;
  }
  if (!has_dwarf) return info;
  // This unpacks the compressed sections.
  const std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf(dwarf_begin_elf(reader.handle(), DWARF_C_READ, nullptr),
                                                      dwarf_end);
  Spool strings;
  for (const Section& section : reader.sections()) {
    if (!section.has_bytes() || !is_one_of(dwarf_name(section), {"str", "line_str"})) continue;
    const std::span<char> bytes = unpacked(reader, section);
    if (!bytes.empty() && bytes.back() != '\0') return info;  // libdw would read past the end.
    strings.write({bytes.data(), bytes.size()});
  }
  info.strings = strings.finish();
  if (!dwarf) return info;
  relocate(reader);
  Dwarf_Off next = 0;
  size_t header_size = 0;
  for (Dwarf_Off at = 0;
       dwarf_nextcu(dwarf.get(), at, &next, &header_size, nullptr, nullptr, nullptr) == 0 && next > at; at = next) {
    Dwarf_Die unit{};
    if (dwarf_offdie(dwarf.get(), at + header_size, &unit) == nullptr) break;
    add_text(unit, DW_AT_producer, info.producers);
    add_text(unit, DW_AT_comp_dir, info.directories);
  }
  return info;
}

}  // namespace canon::elf
