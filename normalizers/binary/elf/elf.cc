// Programs and shared libraries. Object files are opened only for --map-path.
#include <fmt/core.h>

#include "formats/binary/elf/packed_section.h"
#include "normalizers/binary/elf/debug_paths.h"
#include "normalizers/binary/elf/elf_passes.h"
#include "normalizers/binary/go_build_id.h"
#include "normalizers/engine/registry.h"
#include "support/text/text.h"

namespace canon::elf {

struct Program {
  std::shared_ptr<const Reader> file;
  std::optional<Refusal> table_obstacle;
  u64 input_size;
  std::optional<Blob> renamed =
      {};  // the file after elf.temporary-names, which the later passes must not change in meaning

  void become(const Blob& bytes) {
    if (bytes.identity() != file->file().identity()) file = std::make_shared<Reader>(bytes);
  }
};

namespace {

constexpr PassInfo symbols_pass{"elf.symbols", "sort symbol tables; rebuild hash tables and renumber relocations"};
constexpr PassInfo strings_pass{"elf.strings", "give .dynstr and .strtab a canonical layout"};
constexpr PassInfo temporary_pass{"elf.temporary-names", "replace the names in .symtab that gcc makes up as it goes",
                                  Effect::preserves, since_form_2};
constexpr PassInfo new_id_pass{"elf.new-build-id", "recompute the build-id, while no debug file depends on it"};

Program read(const Blob& bytes) {
  auto file = std::make_shared<Reader>(bytes);
  std::optional<Refusal> table_obstacle = find_table_obstacle(*file);
  return {std::move(file), std::move(table_obstacle), bytes.size()};
}

// The tables themselves also hold offsets into the strings, which another pass fixes.
void add_symbol_order(const Reader& file, const Section& table, Edits::Value& value) {
  // A table that no pass reads may be corrupt without harm.
  const auto symbols = if_readable([&] { return file.symbols(table); });
  for (const Symbol& symbol : symbols.value_or(std::vector<Symbol>()))
    value = Edits::Value(value.hash(), symbol.name, symbol.entry.st_value);
}

Edits::Value symbol_order(const Reader& file) {
  Edits::Value value;
  for (const Section& section : file.sections()) {
    switch (section.header.sh_type) {
      case SHT_SYMTAB:
      case SHT_DYNSYM: add_symbol_order(file, section, value); break;
      case SHT_HASH:
      case SHT_GNU_HASH:
      case SHT_GNU_versym:
      case SHT_REL:
      case SHT_RELA: value.add(file.bytes(section)); break;
      default: break;
    }
  }
  return value;
}

Edits::Value string_tables(const Reader& file) {
  Edits::Value value;
  for (const Section& section : file.sections()) {
    if (section.header.sh_type == SHT_STRTAB && section.index != file.section_names_index())
      value.add(file.bytes(section));
  }
  return value;
}

void edit(Program& program, Edits& edits, const Edits::Field& field, Edits::Value (*value)(const Reader&),
          const std::function<Blob(const Reader&)>& step) {
  edits.track(field, [&] { return value(*program.file); }, [&] { program.become(step(*program.file)); });
}

std::optional<Refusal> sort_symbols(Program& program, const Context& context) {
  if (!program.table_obstacle) edit(program, context.edits, "symbol order", symbol_order, with_sorted_symbols);
  return program.table_obstacle;
}

std::optional<Refusal> sort_strings(Program& program, const Context& context) {
  if (program.table_obstacle) return program.table_obstacle;
  context.edits.reencode("offsets of strings");
  edit(program, context.edits, "string tables", string_tables, with_sorted_strings);
  return std::nullopt;
}

Edits::Value id_of(const Reader& file) { return Edits::Value(file.build_id().value_or(Note{}).value); }

Edits::Value links_to_debug_files(const Reader& file) {
  Edits::Value value;
  for (const Section& section : file.sections()) {
    if (is_one_of(section.name, {".gnu_debuglink", ".gnu_debugaltlink", ".gnu_debugdata"}))
      value.add(file.bytes(section));
  }
  return value;
}

// Once debug info has been split off, the id is what finds it again.
bool keeps_its_debug_info(const Reader& file) {
  const auto names_other_file = [](const Section& section) {
    return is_one_of(section.name, {".gnu_debuglink", ".gnu_debugaltlink", ".gnu_debugdata"});
  };
  return has_dwarf(file) && !is_debug_file(file) && std::ranges::none_of(file.sections(), names_other_file);
}

const NewBuildId* planned_id(const Reader& file, const NewBuildIds* planned) {
  if (planned == nullptr) return nullptr;
  const auto found = planned->find(hex(file.build_id().value_or(Note{}).value));
  return found == planned->end() ? nullptr : &found->second;
}

void set_build_id(Program& program, const Context& context, const NewBuildId& new_id) {
  context.changed_build_ids->emplace(hex(program.file->build_id()->value), new_id.id);
  const auto ids = [](const Reader& file) {
    return Edits::Value(id_of(file).hash(), links_to_debug_files(file).hash());
  };
  edit(program, context.edits, "build-id", ids, [&](const Reader& file) { return with_build_id(file, new_id); });
}

void set_shared_build_id(Program& program, const Context& context) {
  if (const NewBuildId* new_id = planned_id(*program.file, context.new_build_ids))
    set_build_id(program, context, *new_id);
}

std::optional<Refusal> force_build_id(Program& program, const Context& context) {
  const std::string old = hex(program.file->build_id().value_or(Note{}).value);
  if (old.size() < 4 || !context.changed_build_ids->empty() || context.policy.enables(build_id_pass.name))
    return std::nullopt;
  if (context.has_fixed_path_for(old))
    return Refusal{"a path below .build-id/ is named by the file's build-id, and canon cannot rename it", {}};
  NewBuildId new_id{std::string(old.size(), '0'), {}, true};
  new_id.id = hex(digest(Hash::sha512, with_build_id(*program.file, new_id)));
  new_id.id.resize(old.size(), '0');
  set_build_id(program, context, new_id);
  return std::nullopt;
}

void recompute_build_id(Program& program, const Context& context) {
  const Reader& file = *program.file;
  const std::optional<Note> id = file.build_id();
  if (!id || context.policy.enables(build_id_pass.name) || !keeps_its_debug_info(file) ||
      planned_id(file, context.new_build_ids) != nullptr || context.needs_build_id(id->value, program.input_size))
    return;
  const Blob blank = file.file().patched(id->offset, std::string(id->value.size(), '\0'));
  std::string value = digest(Hash::sha512, blank);
  value.resize(id->value.size());
  edit(program, context.edits, "build-id", id_of,
       [&](const Reader&) { return value != id->value ? file.file().patched(id->offset, value) : file.file(); });
}

Blob without_build_ids(const Reader& file, bool keeps_shared_id = false) {
  Blob bytes = file.file();
  const auto clear = [&](u64 offset, std::string_view old) {
    if (!all_zero(old)) bytes = bytes.patched(offset, std::string(old.size(), '\0'));
  };
  if (const std::optional<Note> id = file.build_id()) clear(id->offset, id->value);
  for (const Section& link : file.sections()) {
    if ((link.header.sh_flags & SHF_ALLOC) != 0) continue;
    if (link.name == ".gnu_debuglink") clear(link.header.sh_offset, file.bytes(link));
    if (link.name != ".gnu_debugaltlink" || keeps_shared_id) continue;
    const size_t name_size = until_nul(file.bytes(link)).size();
    clear(link.header.sh_offset + name_size, file.bytes(link).substr(name_size));
  }
  return bytes;
}

std::string_view remark_for(const Reader& file) { return has_dwarf(file) ? "" : build_id_remark; }

// Zeros alone would make a program that gdb finds no symbols for equal to one that lies beside its debug file.
void forget_build_id(Program& program, const Context& context) {
  const auto ids = [](const Reader& file) {
    return Edits::Value(id_of(file).hash(), links_to_debug_files(file).hash());
  };
  edit(program, context.edits, {"build-id", remark_for(*program.file)}, ids, [&](const Reader& file) {
    const Note id = file.build_id().value_or(Note{});
    const bool is_unmatched = !all_zero(id.value) && !has_dwarf(file) && !is_debug_file(file) &&
                              (id.value == unmatched_id(id.value.size()) || context.fits_no_debug_file(hex(id.value)));
    // Offsets into a shared file mean nothing without its id, once --map-path may have laid that file out anew.
    const Blob blank = without_build_ids(file, context.policy.maps_paths() && has_dwarf(file) &&
                                                   context.shared_strings(hex(shared_file_id(file).value)) == nullptr);
    return is_unmatched ? blank.patched(id.offset, unmatched_id(id.value.size())) : blank;
  });
}

void forget_debug_sections(Program& program, Edits& edits) {
  edit(program, edits, {"build-id", remark_for(*program.file)}, links_to_debug_files, with_plain_debug_sections);
}

Edits::Value debug_strings(const Reader& file) {
  Edits::Value value;
  for (const Section& section : file.sections()) {
    if (holds_debug_paths(section)) value.add(file.content(section));
  }
  return value;
}

// A file that cannot follow its shared file has to stay as a whole, so that the plan for that file is withdrawn.
std::optional<Refusal> map_paths(Program& program, const Context& context) {
  if (!context.policy.maps_paths()) return std::nullopt;
  const bool is_shared = is_shared_debug_file(*program.file);
  const std::string id = hex(is_shared ? program.file->build_id()->value : shared_file_id(*program.file).value);
  const SharedStrings* shared = context.shared_strings(id);
  if (is_shared || has_dwarf(*program.file) || std::ranges::any_of(program.file->sections(), holds_debug_paths) ||
      program.file->find(".gnu.debuglto_.debug_info") != nullptr) {
    try {
      context.edits.reencode("layout of the debug info");
      edit(program, context.edits, "debug info", debug_strings,
           [&](const Reader& file) { return with_mapped_paths(file, shared, context.policy); });
    } catch (const Unsupported& obstacle) {
      if (shared != nullptr) throw;
      return Refusal{obstacle.what(), {}};
    } catch (const Malformed& fault) {
      if (shared != nullptr) throw;
      return Refusal{fmt::format("the debug info is corrupt: {}", fault.what()), {}};
    }
  }
  if (shared == nullptr || context.policy.enables(build_id_pass.name)) return std::nullopt;
  const NewBuildId& new_id = context.new_build_ids->at(id);
  if (is_shared) set_build_id(program, context, new_id);
  if (!is_shared)
    program.become(program.file->file().patched(shared_file_id(*program.file).offset, from_hex(new_id.id)));
  return std::nullopt;
}

// A kernel module is an object with a build-id, and so is dwz's shared file.
std::optional<Refusal> map_paths_in_object(Program& program, const Context& context) {
  const Blob old = program.file->file();
  std::optional<Refusal> refusal = map_paths(program, context);
  const bool is_shared = is_shared_debug_file(*program.file);
  if (old.identity() == program.file->file().identity() && !is_shared) return refusal;
  if (context.policy.enables(build_id_pass.name)) program.become(without_build_ids(*program.file));
  if (!is_shared) recompute_build_id(program, context);
  return refusal;
}

Edits::Value temporary_names_of(const Reader& file) {
  const Blob fixed = with_fixed_temporary_names(file);
  return fixed.identity() == file.file().identity() ? Edits::Value() : string_tables(file);
}

void fix_temporary_names(Program& program, Edits& edits) {
  const Blob old = program.file->file();
  if (!program.table_obstacle) edit(program, edits, "temporary names", temporary_names_of, with_fixed_temporary_names);
  if (old.identity() != program.file->file().identity()) program.renamed = program.file->file();
}

void forget_go_id(Program& program, Edits& edits) {
  Blob bytes = program.file->file();
  if (program.file->find(".note.go.buildid") != nullptr) forget_go_build_id(bytes, edits);
  program.become(bytes);
}

void force_go_id(Program& program, const Context& context) {
  Blob bytes = program.file->file();
  force_go_build_id(bytes, context, [](const Blob& blank) { return without_build_ids(Reader(blank)); });
  program.become(bytes);
}

void derive(Program& program, DerivedValues& derived) {
  if (!derived.checking() || program.table_obstacle) return;  // elf.symbols builds new tables.
  if (const std::optional<SymbolTable> table = read_symbol_table(*program.file, SHT_DYNSYM)) {
    for (const std::string& fault : find_hash_faults(*program.file, *table))
      derived.needs_update(false, [&] { return fault; });
  }
}

void confirm(const Program& program, const Blob& input, const Blob& output) {
  if (!program.table_obstacle) prove_same_bindings(Reader(program.renamed.value_or(input)), Reader(output));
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
      .passes = {{temporary_pass, always<fix_temporary_names>},
                 {symbols_pass, sort_symbols},
                 {strings_pass, sort_strings},
                 {map_path_pass, map_paths},
                 {go_id_pass, always<forget_go_id>},
                 {force_id_pass, always<force_go_id>},
                 {new_id_pass, always<recompute_build_id>},
                 {shared_id_pass, always<set_shared_build_id>},
                 {force_id_pass, force_build_id},
                 {build_id_pass.in(since_form_2), always<forget_debug_sections>},
                 {build_id_pass, always<forget_build_id>}},
      .protections = [](const Program& program) { return find_protections(*program.file); },
      .decline = [](const Program& program, const Policy&) { return find_obstacle(*program.file); },
      .derive = derive,
      .confirm = confirm,
      .flavors = flavors_of<Program>(),
  });
}

canon::Handler canon::elf_object_handler() {
  using namespace elf;
  return make_handler<Program>({
      .name = "elf-object",
      .sniff = [](const Head& head) { return type_of(head.bytes) == ET_REL; },
      .read = read_plain<elf::read>,
      .write = [](const Program& program) { return program.file->file(); },
      .passes = {{map_path_pass, map_paths_in_object}},
      .protections = [](const Program& program) { return find_protections(*program.file); },
      .decline = [](const Program& program, const Policy&) { return find_obstacle(*program.file); },
      .flavors = flavors_of<Program>(),
      .forms = since_form_2,
  });
}

// The stripped file holds the CRC of its debug file. So the two change together, or the debug file stays.
canon::Flavor<canon::elf::Program> canon::debug_file_flavor() {
  using namespace elf;
  return {
      .name = "debug-file",
      .matches =
          [](const Program& program, const Origin& origin) {
            return is_debug_file(*program.file) && planned_id(*program.file, origin.new_build_ids) == nullptr;
          },
      .protections = [](const Program&) -> Protections {
        return {{"rewriting a separate debug file would invalidate the .gnu_debuglink checksum in the stripped file"}};
      },
  };
}
