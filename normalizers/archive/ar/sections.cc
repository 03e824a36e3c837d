// A linker joins input sections in the order in which it loads their members. That order is only layout for ordinary
// code and data. It is behaviour when the program walks the result as a table, between __start_NAME and __stop_NAME or
// between two symbols of a linker script, as Linux does with .initcall1.init.
//
// canon never sees the linker script, and a script can collect any names with one pattern. So every section counts as
// a table unless it is known as one that compilers make by themselves. With -ffunction-sections and -fdata-sections
// these include .text.NAME, .data.NAME and the like, where NAME is a symbol of the object.
#include "normalizers/archive/ar/sections.h"

#include <array>

#include "support/flat_map.h"
#include "support/text/text.h"

namespace canon {
namespace {

// These are ordinary by themselves, and also when a dot and a symbol's name follow.
constexpr auto ordinary_names = std::to_array<std::string_view>(
    {".text", ".text.unlikely", ".text.startup", ".text.exit", ".text.hot", ".text.split", ".rodata", ".data", ".bss",
     ".data.rel", ".data.rel.local", ".data.rel.ro", ".data.rel.ro.local", ".tdata", ".tbss",
     // Some architectures keep small or large objects apart.
     ".sdata", ".sdata2", ".sbss", ".srodata", ".ltext", ".ldata", ".lbss", ".lrodata"});

// Tables for unwinders, debuggers and the linker itself. Their readers look entries up, and do not run through them.
constexpr auto toolchain_names = std::to_array<std::string_view>({".eh_frame",
                                                                  ".sframe",
                                                                  ".comment",
                                                                  ".GCC.command.line",
                                                                  ".note.GNU-stack",
                                                                  ".note.GNU-split-stack",
                                                                  ".note.GNU-no-split-stack",
                                                                  ".note.gnu.property",
                                                                  ".note.stapsdt",
                                                                  ".stapsdt.base",
                                                                  ".annobin.notes",
                                                                  ".stab",
                                                                  ".stabstr",
                                                                  ".llvm_addrsig",
                                                                  ".llvm.call-graph-profile",
                                                                  ".llvmbc",
                                                                  ".llvmcmd",
                                                                  ".gnu.attributes",
                                                                  ".ARM.attributes",
                                                                  ".riscv.attributes",
                                                                  ".toc",
                                                                  ".opd",
                                                                  ".got2",
                                                                  ".reginfo",
                                                                  ".pdr",
                                                                  ".MIPS.abiflags",
                                                                  ".MIPS.options"});
constexpr auto toolchain_prefixes =
    std::to_array<std::string_view>({".debug_", ".zdebug_", ".mdebug.", ".gcc_except_table", ".ARM.exidx", ".ARM.extab",
                                     ".gnu.warning", ".gnu.linkonce.", ".gnu.build.attributes", ".rmeta"});

bool is_elf_structure(const elf::Section& section) {
  switch (section.header.sh_type) {
    case SHT_NULL:
    case SHT_SYMTAB:
    case SHT_SYMTAB_SHNDX:
    case SHT_STRTAB:
    case SHT_REL:
    case SHT_RELA:
    case SHT_GROUP: return true;
    default: return false;
  }
}

bool is_initializer(const elf::Section& section) {
  const u32 type = section.header.sh_type;
  if (type == SHT_INIT_ARRAY || type == SHT_FINI_ARRAY || type == SHT_PREINIT_ARRAY) return true;
  return is_one_of(section.name.substr(0, section.name.find('.', 1)),
                   {".ctors", ".dtors", ".init", ".fini", ".preinit_array", ".init_array", ".fini_array"});
}

// Comparing the letter after the dot first spares most calls of memcmp.
bool has_prefix(const elf::Section& section, std::string_view prefix) {
  return section.name.size() > 1 && section.name[1] == prefix[1] && section.name.starts_with(prefix);
}

bool belongs_to_toolchain(const elf::Section& section) {
  return std::ranges::any_of(toolchain_prefixes, [&](auto prefix) { return has_prefix(section, prefix); }) ||
         std::ranges::count(toolchain_names, section.name) > 0;
}

// Nobody writes a mangled C++ or Rust name, or an assembler's private label, into a section attribute.
bool is_generated_name(std::string_view name) {
  return name.starts_with("_Z") || name.starts_with("_R") || name.starts_with(".L");
}

class OrdinarySections {
 public:
  explicit OrdinarySections(const ObjectFile& object) : object_(object) {
    const elf::Section* text = object.elf().find(".text");
    has_plain_code_ = text != nullptr && text->header.sh_size > 0;
  }

  bool contains(const elf::Section& section) {
    // The attribute `retain` keeps what nothing refers to, as the entries of a table need.
    if ((section.header.sh_flags & SHF_GNU_RETAIN) != 0) return false;
    return std::ranges::any_of(ordinary_names, [&](std::string_view base) {
      if (!has_prefix(section, base)) return false;
      const std::string_view rest = section.name.substr(base.size());
      // clang ends .text.unlikely. with a dot.
      return rest.empty() || rest == "." || (rest[0] == '.' && has_ordinary_suffix(section, rest.substr(1)));
    });
  }

 private:
  bool has_ordinary_suffix(const elf::Section& section, std::string_view suffix) {
    // The linker pools literals, as in .rodata.str1.1 and .rodata.cst8, so they cannot form a table.
    if ((section.header.sh_flags & SHF_MERGE) != 0 || is_generated_name(suffix)) return true;
    const elf::Symbol* symbol = defined_symbol(suffix);
    if (symbol == nullptr) return false;
    if (object_.group_of(section.index)) return true;
    // Code in plain .text shows that the compiler was not asked to name sections, so the programmer did.
    if (has_plain_code_) return false;
    // A function's cold part and jump tables are named after it too.
    if (symbol->type() == STT_FUNC || symbol->type() == STT_GNU_IFUNC)
      return (section.header.sh_flags & SHF_EXECINSTR) != 0 || is_referenced(section);
    if (symbol->section != section.index || symbol->entry.st_size != section.header.sh_size) return false;
    // Only a table gives a use to static data that nothing refers to.
    return !symbol->is_local() || is_referenced(section);
  }

  const elf::Symbol* defined_symbol(std::string_view name) {
    if (symbols_.empty()) {
      symbols_.reserve(object_.symbols().size());
      for (const elf::Symbol& symbol : object_.symbols()) {
        if (symbol.section != 0) symbols_.try_emplace(symbol.name, &symbol);
      }
    }
    const auto found = symbols_.find(name);
    return found == symbols_.end() ? nullptr : found->second;
  }

  bool is_referenced(const elf::Section& section) {
    if (referenced_.empty()) {
      referenced_.resize(object_.elf().sections().size());
      object_.for_each_relocation([&](const elf::Section& from, const GElf_Rela& relocation) {
        const size_t to = object_.elf().section(object_.target(relocation).section).index;
        if (to != from.index) referenced_[to] = true;
      });
    }
    return referenced_[section.index];
  }

  const ObjectFile& object_;
  bool has_plain_code_ = false;
  FlatMap<std::string_view, const elf::Symbol*> symbols_;
  std::vector<bool> referenced_;
};

}  // namespace

std::vector<const elf::Section*> initializer_sections(const ObjectFile& object) {
  std::vector<const elf::Section*> sections;
  for (const elf::Section& section : object.elf().sections()) {
    if (section.header.sh_size > 0 && is_initializer(section)) sections.push_back(&section);
  }
  return sections;
}

std::set<std::string, std::less<>> table_sections(const ObjectFile& object) {
  std::set<std::string, std::less<>> names;
  OrdinarySections ordinary(object);
  for (const elf::Section& section : object.elf().sections()) {
    if (!is_elf_structure(section) && !ordinary.contains(section) && !belongs_to_toolchain(section) &&
        !is_initializer(section))
      names.emplace(section.name);
  }
  return names;
}

}  // namespace canon
