// Programs and shared libraries.
#include <fmt/core.h>

#include "normalizers/binary/elf/elf_passes.h"
#include "normalizers/engine/registry.h"
#include "support/text/text.h"

namespace canon::elf {
namespace {

constexpr PassInfo symbols_pass{"elf.symbols", "sort symbol tables; rebuild hash tables and renumber relocations"};
constexpr PassInfo strings_pass{"elf.strings", "give .dynstr and .strtab a canonical layout"};
constexpr PassInfo new_id_pass{"elf.new-build-id", "recompute the build-id, while no debug file depends on it"};

struct Program {
  std::shared_ptr<const Reader> file;
  std::optional<Refusal> table_obstacle;

  void become(const Blob& bytes) {
    if (bytes.identity() != file->file().identity()) file = std::make_shared<Reader>(bytes);
  }
};

Program read(const Blob& bytes) {
  auto file = std::make_shared<Reader>(bytes);
  std::optional<Refusal> table_obstacle = find_table_obstacle(*file);
  return {std::move(file), std::move(table_obstacle)};
}

std::optional<Refusal> decline(const Program& program, const Policy& policy) {
  if (policy.preserves_signed() && is_debug_file(*program.file))
    return Refusal{"rewriting a separate debug file would invalidate the .gnu_debuglink checksum in the stripped file",
                   {}};
  return find_obstacle(*program.file);
}

template <auto step>
std::optional<Refusal> rewrite_tables(Program& program, const Context& /*context*/) {
  if (!program.table_obstacle) program.become(step(*program.file));
  return program.table_obstacle;
}

bool has_dwarf(const Reader& file) {
  return std::ranges::any_of(file.sections(), [](const Section& section) {
    return is_one_of(section.name, {".debug_info", ".zdebug_info"}) && section.has_bytes() &&
           section.header.sh_size > 0;
  });
}

// Once debug info has been split off, the id is what finds it again.
bool keeps_its_debug_info(const Reader& file) {
  const auto names_other_file = [](const Section& section) {
    return is_one_of(section.name, {".gnu_debuglink", ".gnu_debugaltlink", ".gnu_debugdata"});
  };
  return has_dwarf(file) && !is_debug_file(file) && std::ranges::none_of(file.sections(), names_other_file);
}

void recompute_build_id(Program& program, const Context& context) {
  const Reader& file = *program.file;
  const std::optional<Note> id = file.build_id();
  if (!id || context.policy.enables(build_id_pass.name) || !keeps_its_debug_info(file) ||
      context.needs_build_id(id->value, file.file().size()))
    return;
  const Blob blank = file.file().patched(id->offset, std::string(id->value.size(), '\0'));
  std::string value = digest(Hash::sha512, blank);
  value.resize(id->value.size());
  if (value != id->value) program.become(file.file().patched(id->offset, std::move(value)));
}

void forget_build_id(Program& program) {
  const Reader& file = *program.file;
  Blob bytes = file.file();
  const auto clear = [&](u64 offset, std::string_view old) {
    if (!all_zero(old)) bytes = bytes.patched(offset, std::string(old.size(), '\0'));
  };
  if (const std::optional<Note> id = file.build_id()) clear(id->offset, id->value);
  for (const Section& link : file.sections()) {
    if ((link.header.sh_flags & SHF_ALLOC) != 0) continue;
    if (link.name == ".gnu_debuglink") clear(link.header.sh_offset, file.bytes(link));
    if (link.name != ".gnu_debugaltlink") continue;
    const size_t name_size = until_nul(file.bytes(link)).size();
    clear(link.header.sh_offset + name_size, file.bytes(link).substr(name_size));
  }
  program.become(bytes);
}

void forget_debug_sections(Program& program) { program.become(with_plain_debug_sections(*program.file)); }

void derive(Program& program, DerivedValues& derived) {
  if (!derived.checking() || program.table_obstacle) return;  // elf.symbols builds new tables.
  if (const std::optional<SymbolTable> table = read_symbol_table(*program.file, SHT_DYNSYM)) {
    for (const std::string& fault : find_hash_faults(*program.file, *table))
      derived.needs_update(false, [&] { return fault; });
  }
}

u32 order_of_names(const Reader& file, const Section& table, u32 crc) {
  try {
    for (const Symbol& symbol : file.symbols(table)) crc = crc32_of(symbol.name, crc + 1);
    return crc;
  } catch (const Malformed&) {
    return crc32_of(file.bytes(table), crc);  // No pass has read this table, so its fault has not come up.
  }
}

Description describe(const Program& program, const Policy& policy) {
  const Reader& file = *program.file;
  u32 symbols = 0;
  u32 strings = 0;
  std::string debug_links;
  for (const Section& section : file.sections()) {
    switch (section.header.sh_type) {
      case SHT_STRTAB: strings = crc32_of(file.bytes(section), strings); break;
      case SHT_SYMTAB:
      case SHT_DYNSYM: symbols = order_of_names(file, section, symbols); break;
      case SHT_HASH:
      case SHT_GNU_versym:
      case SHT_REL:
      case SHT_RELA: symbols = crc32_of(file.bytes(section), symbols); break;
      default:
        if (is_one_of(section.name, {".gnu_debuglink", ".gnu_debugaltlink"})) debug_links += hex(file.bytes(section));
    }
  }
  const std::string_view id_pass = policy.enables(build_id_pass.name) ? build_id_pass.name : new_id_pass.name;
  Description description;
  description.fields = {noise_field("build-id", hex(file.build_id().value_or(Note{}).value), id_pass),
                        noise_field("debuglink", debug_links, build_id_pass.name)};
  for (Field& field : description.fields) field.remark = has_dwarf(file) ? "" : build_id_remark;
  description.fields.push_back(derived_field("symbol order", std::to_string(symbols), symbols_pass.name));
  description.fields.push_back(derived_field("string tables", std::to_string(strings), strings_pass.name));
  return description;
}

void confirm(const Program& program, const Blob& input, const Blob& output) {
  if (!program.table_obstacle) prove_same_bindings(Reader(input), Reader(output));
}

}  // namespace
}  // namespace canon::elf

canon::Handler canon::elf_handler() {
  using namespace elf;
  return make_handler<Program>({
      .name = "elf",
      .sniff = [](const Head& head) { return type_of(head.bytes) == ET_EXEC || type_of(head.bytes) == ET_DYN; },
      .read = read_plain<elf::read>,
      .write = [](const Program& program) { return program.file->file(); },
      .passes = {{symbols_pass, rewrite_tables<with_sorted_symbols>},
                 {strings_pass, rewrite_tables<with_sorted_strings>},
                 {new_id_pass, always<recompute_build_id>},
                 {build_id_pass.in(since_form_2), always<forget_debug_sections>},
                 {build_id_pass, always<forget_build_id>}},
      .describe = describe,
      .decline = decline,
      .derive = derive,
      .confirm = confirm,
  });
}
