#include "normalizers/archive/ar/member_facts.h"

#include <array>

#include "formats/archive/ar.h"
#include "normalizers/archive/ar/iostream_init.h"
#include "normalizers/archive/ar/object_file.h"
#include "normalizers/archive/ar/sections.h"
#include "support/text/text.h"

namespace canon {
namespace {

using namespace std::string_view_literals;

constexpr size_t coff_header_size = 20;

// COFF has no magic number. An object starts with its machine, and has no optional header.
bool is_coff_object(std::string_view head) {
  constexpr auto machines = std::to_array<u16>({0x014C, 0x0166, 0x01A2, 0x01A6, 0x01C0, 0x01C2, 0x01C4, 0x01F0, 0x0200,
                                                0x5032, 0x5064, 0x6264, 0x8664, 0xA641, 0xA64E, 0xAA64});
  return head.size() >= coff_header_size && std::ranges::count(machines, load<u16>(head, 0)) > 0 &&
         load<u16>(head, 16) == 0;
}

// --whole-archive loads an object even if the index does not name it, so objects are known by their content.
std::string_view foreign_format(std::string_view head) {
  const std::string_view magic = head.substr(0, 4);
  if (elf::has_magic(head)) return "an ELF file that is not an object file";
  if (ar::has_magic(head)) return "a nested archive";
  if (is_one_of(magic, {"BC\xC0\xDE", "\xDE\xC0\x17\x0B"})) return "LLVM bitcode for LTO";
  if (magic == "\0asm"sv) return "a WebAssembly object";
  if (is_one_of(magic,
                {"\xCE\xFA\xED\xFE", "\xCF\xFA\xED\xFE", "\xFE\xED\xFA\xCE", "\xFE\xED\xFA\xCF", "\xCA\xFE\xBA\xBE"}))
    return "a Mach-O object";
  if (head.starts_with("\0\0\xFF\xFF\0\0"sv)) return "a Windows import stub";
  if (magic == "\0\0\xFF\xFF"sv || is_coff_object(head)) return "a COFF object";
  if (is_one_of(head.substr(0, 2), {"\x01\xDF", "\x01\xF7"})) return "an XCOFF object";
  return {};
}

// The names must outlive the object's reader. Copies go into one buffer, since a library has very many.
void keep_names(MemberFacts& facts) {
  const auto for_each_name = [&](const auto& visit) {
    for (Definition& definition : facts.definitions) visit(definition.name);
    for (Reference& reference : facts.references) visit(reference.name);
    for (std::string_view& signature : facts.comdat_groups) visit(signature);
  };
  u64 size = 0;
  for_each_name([&](std::string_view name) { size += name.size(); });
  // Names can share their tails, but only a crafted file shares this much.
  require(size / 64 <= facts.bytes.size(), "the symbol names overlap too much");
  if (facts.bytes.in_memory()) return;
  facts.names = Blob::filled(size, [&](std::span<char> into) {
    for_each_name([&](std::string_view& name) {
      name = {into.data(), name.copy(into.data(), name.size())};
      into = into.subspan(name.size());
    });
  });
}

SectionFacts inspect_sections(const ObjectFile& object) {
  try {
    const std::vector<const elf::Section*> initializers = initializer_sections(object);
    return {!initializers.empty(),
            initializers.size() == 1 && only_sets_up_iostreams(object, *initializers[0]),
            table_sections(object),
            {}};
  } catch (const Malformed& error) {
    return {false, false, {}, error.what()};
  }
}

void inspect_object(MemberFacts& facts) {
  const ObjectFile object(facts.bytes);
  facts.symbols_known = true;
  for (const elf::Section& section : object.elf().sections()) {
    // A fat LTO object has machine code too, but a linker with the plugin compiles the IR instead.
    const bool gcc_lto = section.name.starts_with(".gnu.lto_");
    if (gcc_lto || section.name == ".llvm.lto") facts.opaque_format = "an LTO object";
    if (gcc_lto) facts.symbols_known = false;
  }
  const auto count_global = [&](bool defined) {
    return static_cast<size_t>(std::ranges::count_if(object.symbols(), [&](const elf::Symbol& symbol) {
      return !symbol.is_local() && symbol.is_defined() == defined;
    }));
  };
  facts.definitions.reserve(count_global(true));
  facts.references.reserve(count_global(false));
  facts.comdat_groups.reserve(object.groups().size());
  for (const ComdatGroup& group : object.groups()) facts.comdat_groups.push_back(group.signature);
  for (const elf::Symbol& symbol : object.symbols()) {
    if (symbol.is_local() || symbol.name.starts_with("__gnu_lto_")) continue;
    if (!symbol.is_defined()) {
      facts.references.push_back({symbol.name, symbol.binding() == STB_WEAK});
      continue;
    }
    facts.definitions.push_back({symbol.name, object.group_of(symbol.section)});
  }
  facts.sections = inspect_sections(object);
  keep_names(facts);
}

}  // namespace

std::shared_ptr<const MemberFacts> inspect_member(const Blob& bytes) {
  static const auto plain_data = std::make_shared<const MemberFacts>();
  const std::string head = bytes.head(coff_header_size);
  const bool is_object = elf::type_of(head) == ET_REL;
  const std::string_view opaque_format = is_object ? "" : foreign_format(head);
  if (!is_object && opaque_format.empty()) return plain_data;
  auto facts = std::make_shared<MemberFacts>();
  facts->bytes = bytes;
  facts->opaque_format = opaque_format;
  if (is_object) inspect_object(*facts);
  return facts;
}

}  // namespace canon
