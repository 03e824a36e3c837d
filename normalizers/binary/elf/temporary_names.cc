// An object without a file symbol of its own gets one from the linker, with the object's name. For an assembler source
// that gcc compiles and links in one step, that is a temporary name such as ccAb3xYz.o.
#include "normalizers/binary/elf/elf_passes.h"
#include "support/text/regex.h"

namespace canon::elf {

Blob with_fixed_temporary_names(const Reader& file) {
  constexpr std::string_view fixed = "ccXXXXXX";
  static const Regex temporary(R"(cc[A-Za-z0-9]{6}(?:\.[\w.]+)?\.o)");
  const Section* table = file.find_type(SHT_SYMTAB);
  if (table == nullptr || table->header.sh_size == 0) return file.file();
  const Section& strings = file.section(table->header.sh_link);
  if (strings.index == file.section_names_index() || (strings.header.sh_flags & SHF_ALLOC) != 0 ||
      file.bytes(strings).find(std::string_view("\0cc", 3)) == std::string_view::npos)
    return file.file();
  std::string bytes(file.bytes(strings));
  std::set<u64> starts;
  std::set<u64> of_others;
  for (const Symbol& symbol : file.symbols(*table)) {
    const u64 start = symbol.entry.st_name;
    const bool is_temporary =
        symbol.type() == STT_FILE && start > 0 && bytes[start - 1] == '\0' && temporary.matches(symbol.name);
    (is_temporary ? starts : of_others).insert(start);
  }
  for (const u64 start : starts) {
    // Another name may share the string's tail.
    const auto other = of_others.lower_bound(start);
    if (other == of_others.end() || *other >= start + fixed.size()) bytes.replace(start, fixed.size(), fixed);
  }
  return bytes == file.bytes(strings) ? file.file() : file.file().patched(strings.header.sh_offset, std::move(bytes));
}

}  // namespace canon::elf
