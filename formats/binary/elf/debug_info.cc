#include "formats/binary/elf/debug_info.h"

#include <dwarf.h>

#include "formats/binary/dwarf/libdw.h"
#include "support/bytes/spool.h"
#include "support/text/text.h"

namespace canon::elf {
namespace {

constexpr u64 largest_section = gib;

void add_text(Dwarf_Die& unit, unsigned name, std::set<std::string>& into) {
  Dwarf_Attribute attribute{};
  if (dwarf_attr(&unit, name, &attribute) == nullptr) return;
  if (dwarf_whatform(&attribute) == DW_FORM_GNU_strp_alt || dwarf_whatform(&attribute) == DW_FORM_strp_sup) return;
  if (const char* text = dwarf_formstring(&attribute)) into.emplace(text);
}

DebugInfo read(const Blob& file) {
  const dwarf::Names names{"info", "abbrev", "str", "line_str", "str_offsets"};
  DebugInfo info;
  const Reader reader(file);
  u64 largest = 0;
  for (const Section& section : reader.sections()) {
    if (is_one_of(dwarf_name(section), names)) largest = std::max(largest, unpacked_size(reader, section));
  }
  if (largest == 0 || largest > largest_section) return info;
  const dwarf::Libdw dwarf(file, names);
  Spool strings;
  for (const Section& section : dwarf.file().sections()) {
    if (is_one_of(dwarf_name(section), {"str", "line_str"})) strings.write(dwarf.file().bytes(section));
  }
  info.strings = strings.finish();
  if (dwarf.handle() == nullptr) return info;
  Dwarf_Off next = 0;
  size_t header_size = 0;
  for (Dwarf_Off at = 0;
       dwarf_nextcu(dwarf.handle(), at, &next, &header_size, nullptr, nullptr, nullptr) == 0 && next > at; at = next) {
    Dwarf_Die unit{};
    if (dwarf_offdie(dwarf.handle(), at + header_size, &unit) == nullptr) break;
    add_text(unit, DW_AT_producer, info.producers);
    add_text(unit, DW_AT_comp_dir, info.directories);
  }
  return info;
}

}  // namespace

DebugInfo read_debug_info(const Blob& file) {
  return if_readable([&] { return read(file); }).value_or(DebugInfo());
}

}  // namespace canon::elf
