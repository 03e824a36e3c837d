#include "formats/binary/elf/needs.h"

#include <algorithm>

namespace canon::elf {

Needs read_needs(const Reader& file) {
  Needs needs;
  const std::vector<GElf_Dyn> entries = file.dynamic_entries();
  needs.is_dynamic = !entries.empty();
  if (!needs.is_dynamic) return needs;
  if (const GElf_Phdr* interpreter = file.segment(PT_INTERP))
    needs.interpreter = until_nul(file.bytes(interpreter->p_offset, interpreter->p_filesz, "the interpreter's name"));
  const auto value_of = [&](i64 tag) -> u64 {
    const auto found = std::ranges::find(entries, tag, &GElf_Dyn::d_tag);
    return found == entries.end() ? 0 : found->d_un.d_val;
  };
  const std::optional<u64> table = file.offset_of(value_of(DT_STRTAB));
  require(table.has_value(), "the ELF dynamic string table lies in no segment");
  const std::string_view strings = file.bytes(table.value_or(0), value_of(DT_STRSZ), "the dynamic string table");
  for (const GElf_Dyn& entry : entries) {
    const auto text = [&] { return std::string(string_at(strings, entry.d_un.d_val)); };
    if (entry.d_tag == DT_NEEDED) needs.libraries.push_back(text());
    if (entry.d_tag == DT_SONAME) needs.soname = text();
    if (entry.d_tag == DT_RPATH) needs.rpath = text();
    if (entry.d_tag == DT_RUNPATH) needs.runpath = text();
  }
  needs.skips_default_directories = (value_of(DT_FLAGS_1) & DF_1_NODEFLIB) != 0;
  return needs;
}

}  // namespace canon::elf
