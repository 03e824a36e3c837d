// The ELF files that canon leaves alone, and why.
#include <fmt/core.h>

#include <map>

#include "normalizers/binary/elf/elf_passes.h"
#include "support/text/text.h"

namespace canon::elf {
namespace {

using Range = std::pair<u64, u64>;

std::vector<Range> used_ranges(const Reader& file) {
  const GElf_Ehdr& header = file.header();
  std::vector<Range> ranges;
  const auto add = [&](u64 offset, u64 size) {
    if (size > 0) ranges.emplace_back(offset, offset + size);
  };
  add(0, header.e_ehsize);
  add(header.e_phoff, file.segments().size() * header.e_phentsize);
  add(header.e_shoff, file.sections().size() * header.e_shentsize);
  for (const Section& section : file.sections()) {
    if (section.has_bytes()) add(section.header.sh_offset, section.header.sh_size);
  }
  std::ranges::sort(ranges);
  return ranges;
}

std::optional<Refusal> find_layout_obstacle(const Reader& file) {
  u64 end = 0;
  for (const auto& [start, stop] : used_ranges(file)) {
    if (start < end) return Refusal{"the ELF sections overlap", {}};
    end = stop;
  }
  for (const GElf_Phdr& segment : file.segments()) {
    if (fits(segment.p_offset, segment.p_filesz, file.file().size()))
      end = std::max(end, segment.p_offset + segment.p_filesz);
  }
  if (file.file().from(std::min(end, file.file().size())).is_zero()) return std::nullopt;
  return Refusal{"the ELF file has bytes after its end, such as a signature or a payload", {}};
}

bool mentions(const Reader& file, std::string_view section_name, std::string_view text) {
  const Section* section = file.find(section_name);
  return section != nullptr && contains(file.bytes(*section), text);
}

std::optional<std::string_view> find_integrity_check(const Reader& file) {
  for (const Section& section : file.sections()) {
    constexpr u64 hmac_size = 32;
    if (is_one_of(section.name, {".note.fdo.integrity", ".signature", ".note.sig", ".sha256_sig", ".SUNW_signature",
                                 ".codesign", ".module_sig", ".hmac"}) ||
        (section.name == ".rodata1" && section.header.sh_size == hmac_size)) {
      return section.name;
    }
  }
  for (const GElf_Dyn& entry : file.dynamic_entries()) {
    if (entry.d_tag == DT_CHECKSUM) return "DT_CHECKSUM";
  }
  // OpenSSL's FIPS provider checks its own file against a value in its configuration.
  if (mentions(file, ".dynstr", "OSSL_provider_init") && mentions(file, ".rodata", "module-mac")) return "module-mac";
  return std::nullopt;
}

bool is_loaded_at(const Reader& file, const Section& section, u64 address) {
  return section.header.sh_addr == address && file.offset_of(address) == section.header.sh_offset;
}

// The loader goes by the dynamic segment, and canon by the sections. Both have to mean the same bytes.
bool sections_match_tags(const Reader& file, const Section& symbols) {
  std::map<i64, u64> tags;
  for (const GElf_Dyn& entry : file.dynamic_entries()) tags[entry.d_tag] = entry.d_un.d_val;
  const Section& strings = file.section(symbols.header.sh_link);
  const std::array<std::pair<i64, const Section*>, 7> tables{{{DT_SYMTAB, &symbols},
                                                              {DT_STRTAB, &strings},
                                                              {DT_HASH, file.find_type(SHT_HASH)},
                                                              {DT_GNU_HASH, file.find_type(SHT_GNU_HASH)},
                                                              {DT_VERSYM, file.find_type(SHT_GNU_versym)},
                                                              {DT_VERDEF, file.find_type(SHT_GNU_verdef)},
                                                              {DT_VERNEED, file.find_type(SHT_GNU_verneed)}}};
  for (const auto& [tag, section] : tables) {
    if (!tags.contains(tag)) continue;
    if (section == nullptr || !is_loaded_at(file, *section, tags[tag])) return false;
    const size_t owner = tag == DT_VERDEF || tag == DT_VERNEED ? strings.index : symbols.index;
    if (tag != DT_SYMTAB && tag != DT_STRTAB && section->header.sh_link != owner) return false;
  }
  for (const auto& [start, size] : {std::pair{DT_RELA, DT_RELASZ}, {DT_REL, DT_RELSZ}, {DT_JMPREL, DT_PLTRELSZ}}) {
    u64 covered = 0;
    for (const Section& section : file.sections()) {
      const GElf_Shdr& header = section.header;
      if ((header.sh_type == SHT_REL || header.sh_type == SHT_RELA) && header.sh_link == symbols.index &&
          header.sh_addr >= tags[start] && fits(header.sh_addr - tags[start], header.sh_size, tags[size]) &&
          is_loaded_at(file, section, header.sh_addr)) {
        covered += header.sh_size;
      }
    }
    if (covered != tags[size]) return false;
  }
  return tags.contains(DT_SYMTAB) && tags[DT_STRSZ] == strings.header.sh_size;
}

// The processor's own tags that hold only an address, a size or flags. They are given as distances from DT_LOPROC,
// since elf.h lacks some of the names.
bool is_plain_processor_tag(const Reader& file, i64 tag) {
  const auto one_of = [tag](std::initializer_list<i64> numbers) {
    return std::ranges::count(numbers, tag - DT_LOPROC) > 0;
  };
  switch (file.header().e_machine) {
    case EM_X86_64: return one_of({0, 1, 3});                      // PLT, PLTSZ, PLTENT
    case EM_AARCH64: return one_of({1, 3, 5, 9, 11, 12, 13, 15});  // BTI_PLT, PAC_PLT, VARIANT_PCS, MEMTAG_*
    case EM_PPC: return one_of({0, 1});                            // GOT, OPT
    case EM_PPC64: return one_of({0, 1, 2, 3});                    // GLINK, OPD, OPDSZ, OPT
    case EM_RISCV: return one_of({1});                             // VARIANT_CC
    case EM_ALPHA:                                                 // PLTRO
    case EM_IA_64: return one_of({0});                             // PLT_RESERVE
    case EM_ALTERA_NIOS2: return one_of({2});                      // GP
    case EM_XTENSA: return one_of({0, 1});                         // GOT_LOC_OFF, GOT_LOC_SZ
    case EM_QDSP6: return one_of({0, 1, 2});                       // Hexagon's SYMSZ, VER, PLT
    default: return false;
  }
}

// Tags of other systems and processors may hold a symbol's index or a string's offset.
bool is_foreign_tag(const Reader& file, i64 tag) {
  if (tag >= DT_LOPROC) return !is_string_tag(tag) && !is_symbol_tag(file, tag) && !is_plain_processor_tag(file, tag);
  constexpr i64 last_generic = 37;  // DT_RELRENT
  return (tag > last_generic && tag < DT_VALRNGLO) || tag == DT_SYMINFO || tag == DT_MOVETAB ||
         tag == DT_GNU_CONFLICT || tag == DT_GNU_LIBLIST;
}

}  // namespace

Protections find_protections(const Reader& file) {
  const std::optional<std::string_view> check = file.sections().empty() ? std::nullopt : find_integrity_check(file);
  if (!check) return {};
  return {{.reason = fmt::format("the ELF file has an integrity checksum or signature ({})", *check),
           .binds_compare = true}};
}

std::optional<Refusal> find_obstacle(const Reader& file) {
  if (file.sections().empty()) return Refusal{"the ELF file has no section headers", {}};
  return find_layout_obstacle(file);
}

std::optional<Refusal> find_table_obstacle(const Reader& file) {
  if (file.header().e_machine == EM_MIPS) return Refusal{"MIPS ties the order of symbols to the GOT", {}};
  if (file.find(".ctf") != nullptr || file.find(".SUNW_ctf") != nullptr)
    return Refusal{"the CTF debug data refers to symbols and strings by position", {}};
  const std::optional<SymbolTable> table = read_symbol_table(file, SHT_DYNSYM);
  if (!table) return std::nullopt;
  if (table->unknown_user != nullptr)
    return Refusal{fmt::format("{} refers to .dynsym in an unknown way", table->unknown_user->name), {}};
  for (const GElf_Dyn& entry : file.dynamic_entries()) {
    if (is_foreign_tag(file, entry.d_tag))
      return Refusal{fmt::format("the ELF file has the unknown dynamic tag {:#x}", entry.d_tag), {}};
  }
  if (!sections_match_tags(file, *table->section))
    return Refusal{"the ELF sections and the dynamic segment disagree", {}};
  return std::nullopt;
}

}  // namespace canon::elf
