// gcc makes up two kinds of name that reach a program's .symtab. An assembler source that it compiles and links in one
// step gets a file symbol such as ccAb3xYz.o. Link-time optimization marks the debug info of each source with a symbol
// such as a.c.4999a2fe, whose hash covers the build directory.
#include "normalizers/binary/elf/elf_passes.h"
#include "support/text/regex.h"

namespace canon::elf {
namespace {

// Empty for any other symbol.
std::string_view made_up_part(const Reader& file, const Symbol& symbol) {
  static const Regex object(R"(cc([A-Za-z0-9]{6})(?:\.[\w.]+)?\.o)");
  static const Regex mark(R"(.+\.([0-9a-f]{8}))");
  std::optional<Regex::Match> match;
  if (symbol.type() == STT_FILE && symbol.name.starts_with("cc")) match = object.match(symbol.name);
  if (symbol.section < file.sections().size() && file.section(symbol.section).name == ".debug_info")
    match = mark.match(symbol.name);
  return match ? (*match)[1] : "";
}

}  // namespace

Blob with_fixed_temporary_names(const Reader& file) {
  const Section* table = file.find_type(SHT_SYMTAB);
  if (table == nullptr || table->header.sh_size == 0) return file.file();
  const Section& strings = file.section(table->header.sh_link);
  if (strings.index == file.section_names_index() || (strings.header.sh_flags & SHF_ALLOC) != 0) return file.file();
  const std::string_view old = file.bytes(strings);
  std::map<u64, std::string_view> parts;  // by the start of their names
  std::vector<u64> others;
  for (const Symbol& symbol : file.symbols(*table)) {
    const std::string_view part = made_up_part(file, symbol);
    if (part.empty()) others.push_back(symbol.entry.st_name);
    if (!part.empty()) parts.emplace(symbol.entry.st_name, part);
  }
  if (parts.empty()) return file.file();
  std::ranges::sort(others);
  std::string bytes(old);
  for (const auto& [start, part] : parts) {
    // Another name may share these bytes as its tail, or be the tail of this one.
    const auto offset = static_cast<size_t>(part.data() - old.data());
    const auto other = std::ranges::lower_bound(others, start);
    if (start > 0 && old[start - 1] == '\0' && (other == others.end() || *other >= offset + part.size()))
      bytes.replace(offset, part.size(), part.size(), 'X');
  }
  return bytes == old ? file.file() : file.file().patched(strings.header.sh_offset, std::move(bytes));
}

}  // namespace canon::elf
