#include "formats/binary/dwarf/sections.h"

#include "formats/binary/elf/debug_links.h"
#include "support/text/text.h"

namespace canon::dwarf {
namespace {

using elf::dwarf_name;
using elf::Packing;

constexpr u64 largest_total = 4 * gib;

bool is_edited(std::string_view name) {
  return is_one_of(name, {"info", "types", "line", "macro", "names", "str", "line_str", "str_offsets"});
}

bool holds_no_such_offsets(std::string_view name) {
  return is_one_of(name, {"abbrev", "addr", "aranges", "frame", "loc", "loclists", "ranges", "rnglists", "macinfo",
                          "pubnames", "pubtypes", "gnu_pubnames", "gnu_pubtypes", "gdb_scripts"});
}

void require_known(const elf::Section& section) {
  const std::string_view name = dwarf_name(section);
  if (section.name.starts_with(".gnu.lto_"))
    throw Unsupported("the file holds bytecode for link-time optimization, which also names the directory");
  if (section.name.starts_with(".apple_") || (!name.empty() && !is_edited(name) && !holds_no_such_offsets(name)))
    throw Unsupported(fmt::format("canon cannot follow the offsets in {}", section.name));
  if (is_edited(name) && (section.header.sh_flags & SHF_ALLOC) != 0)
    throw Unsupported(fmt::format("the program can read its own {}", section.name));
}

void require_within_limit(const elf::Reader& file) {
  u64 total = 0;
  for (const elf::Section& section : file.sections()) {
    if (section.has_bytes() && !dwarf_name(section).empty())
      total += std::min(elf::unpacked_size(file, section), largest_total);
  }
  if (total >= largest_total) throw Unsupported("the debug info unpacks to 4 GiB or more, which is the limit");
}

// Tools leave a section uncompressed when it would not shrink, and that may depend on the old path.
Packing packing_of_file(const elf::Reader& file) {
  Packing packing = Packing::none;
  for (const elf::Section& section : file.sections()) {
    if (section.has_bytes() && section.name.starts_with(".debug_"))
      packing = std::max(packing, elf::packing_of(file, section));
  }
  return packing;
}

Blob laid_out(const elf::Reader& file, const std::map<size_t, elf::NewSection>& sections) {
  const std::optional<Blob> result = elf::with_sections_laid_out(file, sections);
  if (!result) throw Unsupported("the debug sections lie among other data, and cannot change their size");
  return *result;
}

}  // namespace

Sections::Sections(const elf::Reader& file) : file_(file) {
  require_within_limit(file);
  for (const elf::Section& section : file.sections()) {
    require_known(section);
    const std::string_view name = dwarf_name(section);
    if (!section.has_bytes() || (!is_edited(name) && name != "abbrev")) continue;
    if (!is_one_of(name, {"info", "types", "macro"}) && find(name) != nullptr)
      throw Unsupported(fmt::format("the file has several sections named {}", section.name));
    all_.push_back({&section, name, elf::unpack_section(file, section).str()});
  }
  read_relocations();
}

void Sections::read_relocations() {
  std::map<u64, Data*> by_index;
  for (Data& data : all_) by_index[data.section->index] = &data;
  const bool is_object = file_.header().e_type == ET_REL;
  if (const elf::Section* table = is_object ? file_.find_type(SHT_SYMTAB) : nullptr) symbols_ = file_.symbols(*table);
  for (const elf::Section& section : file_.sections()) {
    constexpr u32 compact_relocations = 0x40000014;  // LLVM's SHT_CREL
    if (section.header.sh_type == compact_relocations) throw Unsupported("the file has compact relocations");
    if (section.header.sh_type != SHT_REL && section.header.sh_type != SHT_RELA) continue;
    const auto target = by_index.find(section.header.sh_info);
    if (!is_object && target == by_index.end()) continue;
    if (!is_object) throw Unsupported("the linker has kept the relocations of the debug info");
    if (file_.header().e_machine == EM_MIPS && file_.word_size() == 8)
      throw Unsupported("64-bit MIPS has relocations of its own kind");
    Relocations& table = relocations_.emplace_back(Relocations{&section, file_.relocations(section), {}});
    table.is_followed.resize(table.rows.size());
    for (size_t row = 0; target != by_index.end() && row < table.rows.size(); ++row)
      target->second->relocations.try_emplace(table.rows[row].r_offset, relocations_.size() - 1, row);
  }
}

Data* Sections::find(std::string_view name) {
  const auto found = std::ranges::find(all_, name, &Data::name);
  return found == all_.end() ? nullptr : &*found;
}

const elf::Symbol& Sections::symbol_of(const GElf_Rela& row) const {
  require(GELF_R_SYM(row.r_info) < symbols_.size(), "a relocation names a symbol that does not exist");
  return symbols_[GELF_R_SYM(row.r_info)];
}

bool Sections::lies_in(const elf::Symbol& symbol, std::initializer_list<std::string_view> names) const {
  return is_one_of(dwarf_name(file_.section(symbol.section)), names);
}

u64 Sections::offset_at(const Data& data, u64 at, size_t width) const {
  const u64 field = load_word(data.bytes, at, width, order());
  const auto found = data.relocations.find(at);
  if (found == data.relocations.end()) return field;
  const Relocations& table = relocations_[found->second.first];
  const GElf_Rela& row = table.rows[found->second.second];
  if (table.section->header.sh_type == SHT_RELA && field != 0)
    throw Unsupported("a relocation in the debug info has two addends");
  return symbol_of(row).entry.st_value + static_cast<u64>(row.r_addend) + field;
}

void Sections::set_offset(Data& data, u64 at, size_t width, u64 offset) {
  const auto found = data.relocations.find(at);
  if (found == data.relocations.end()) return store_word(data.bytes, at, width, offset, order());
  Relocations& table = relocations_[found->second.first];
  GElf_Rela& row = table.rows[found->second.second];
  table.is_followed[found->second.second] = true;
  const elf::Symbol& symbol = symbol_of(row);
  require(symbol.type() != STT_SECTION || symbol.entry.st_value == 0, "a section's symbol is not at its start");
  // RISC-V and LoongArch keep a label for each string.
  if (symbol.type() != STT_SECTION) {
    if (!symbol.is_local() || !lies_in(symbol, {"str", "line_str", "line"}) ||
        new_symbol_values_.try_emplace(GELF_R_SYM(row.r_info), offset).first->second != offset)
      throw Unsupported("a symbol in the debug info stands for more than one place");
    offset = 0;
  }
  if (table.section->header.sh_type == SHT_REL) return store_word(data.bytes, at, width, offset, order());
  row.r_addend = static_cast<i64>(offset);
}

void Sections::splice(Data& data, const Splices& splices) {
  data.bytes = splices.apply(Blob(std::move(data.bytes))).str();
  const auto move = splices.moves();
  data.relocations.clear();
  for (Relocations& table : relocations_) {
    if (table.section->header.sh_info != data.section->index) continue;
    for (GElf_Rela& row : table.rows) row.r_offset = move(row.r_offset);
  }
  for (size_t i = 0; i < symbols_.size(); ++i) {
    if (symbols_[i].section == data.section->index) new_symbol_values_.try_emplace(i, move(symbols_[i].entry.st_value));
  }
}

// A relocation that nobody has asked for would point to the old place.
void Sections::require_all_followed() const {
  for (const Relocations& table : relocations_) {
    for (size_t row = 0; row < table.rows.size(); ++row) {
      const elf::Symbol& symbol = symbol_of(table.rows[row]);
      if (table.is_followed[row] || !lies_in(symbol, {"str", "line_str", "line"})) continue;
      if (symbol.type() == STT_SECTION || !lies_in(symbol, {"line"}))
        throw Unsupported(fmt::format("{} refers to the debug info in an unknown way", table.section->name));
    }
  }
}

Blob Sections::write_symbols() const {
  std::string bytes(file_.bytes(*file_.find_type(SHT_SYMTAB)));
  const size_t word = file_.word_size();
  for (size_t i = 0; i < symbols_.size(); ++i) {
    const auto found = new_symbol_values_.find(i);
    if (found == new_symbol_values_.end() && !lies_in(symbols_[i], {"str", "line_str"})) continue;
    // In both classes, st_value is the second word.
    store_word(bytes, i * (bytes.size() / symbols_.size()) + word, word,
               found == new_symbol_values_.end() ? 0 : found->second, order());
  }
  return Blob(std::move(bytes));
}

Blob Sections::write(std::optional<int> level) {
  require_all_followed();
  std::map<size_t, elf::NewSection> sections;
  const auto keep_header = [&](const elf::Section& section, const Blob& content) {
    sections[section.index] = {content, section.header.sh_flags, section.header.sh_addralign};
  };
  const Packing usual = packing_of_file(file_);
  // With only a few strings, the old path decides whether the tools have compressed any section at all.
  const u64 smallest_packed = elf::has_debug_info_without_entries(file_) ? 4 * kib : 1;
  for (Data& data : all_) {
    if (!is_edited(data.name)) continue;
    Packing packing = data.bytes.size() < smallest_packed ? Packing::none : usual;
    if (data.section->name.starts_with(".z")) packing = Packing::gnu;
    sections[data.section->index] =
        elf::pack_section(file_, *data.section, Blob(std::move(data.bytes)), packing, level);
  }
  const size_t word = file_.word_size();
  for (const Relocations& table : relocations_) {
    if (!is_edited(dwarf_name(file_.section(table.section->header.sh_info))) || table.rows.empty()) continue;
    std::string bytes(file_.bytes(*table.section));
    const size_t width = bytes.size() / table.rows.size();
    for (size_t row = 0; row < table.rows.size(); ++row) {
      store_word(bytes, row * width, word, table.rows[row].r_offset, order());
      if (width == 3 * word)
        store_word(bytes, row * width + 2 * word, word, static_cast<u64>(table.rows[row].r_addend), order());
    }
    keep_header(*table.section, Blob(std::move(bytes)));
  }
  if (!symbols_.empty()) keep_header(*file_.find_type(SHT_SYMTAB), write_symbols());
  return laid_out(file_, sections);
}

Blob with_unpacked_sections(const elf::Reader& file, Names names) {
  require_within_limit(file);
  std::map<size_t, elf::NewSection> sections;
  for (const elf::Section& section : file.sections()) {
    if (!section.has_bytes() || !is_one_of(dwarf_name(section), names) ||
        elf::packing_of(file, section) == Packing::none)
      continue;
    sections[section.index] = elf::pack_section(file, section, elf::unpack_section(file, section), Packing::none, {});
  }
  return sections.empty() ? file.file() : laid_out(file, sections);
}

}  // namespace canon::dwarf
