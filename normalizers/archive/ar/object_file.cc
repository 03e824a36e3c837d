#include "normalizers/archive/ar/object_file.h"

#include <algorithm>

namespace canon {

ObjectFile::ObjectFile(const Blob& bytes) : elf_(bytes), group_of_(elf_.sections().size()) {
  const elf::Section* table = elf_.find_type(SHT_SYMTAB);
  if (table == nullptr) return;
  symbols_ = elf_.symbols(*table);
  for (const elf::Section& section : elf_.sections()) {
    has_rel_tables_ = has_rel_tables_ || section.header.sh_type == SHT_REL;
    if (section.header.sh_type == SHT_GROUP) read_group(section);
  }
  for (const elf::Section& section : elf_.sections()) {
    if (!section.name.starts_with(".gnu.linkonce.") || group_of_[section.index]) continue;
    group_of_[section.index] = groups_.size();
    groups_.push_back({section.name, {static_cast<u32>(section.index)}});
  }
}

void ObjectFile::read_group(const elf::Section& table) {
  Cursor words(elf_.bytes(table), "a section group", elf_.order());
  if ((words.next<u32>() & GRP_COMDAT) == 0) return;
  require(table.header.sh_info < symbols_.size(), "a COMDAT group has no signature symbol");
  const elf::Symbol& symbol = symbols_[table.header.sh_info];
  ComdatGroup group{symbol.type() == STT_SECTION ? elf_.section(symbol.section).name : symbol.name, {}};
  while (!words.done()) {
    std::optional<size_t>& owner = group_of_[elf_.section(group.sections.emplace_back(words.next<u32>())).index];
    require(!owner, "a section is in two COMDAT groups");
    owner = groups_.size();
  }
  groups_.push_back(std::move(group));
}

// Debug info has most of an object's relocations, and they are never needed here.
void ObjectFile::read_relocations() const {
  relocations_.resize(elf_.sections().size());
  u64 total_size = 0;
  for (const elf::Section& table : elf_.sections()) {
    if (table.header.sh_type != SHT_RELA && table.header.sh_type != SHT_REL) continue;
    const elf::Section& section = elf_.section(table.header.sh_info);
    if ((section.header.sh_flags & SHF_ALLOC) == 0) continue;
    total_size += table.header.sh_size;
    std::vector<GElf_Rela>& entries = relocations_[section.index];
    require(entries.empty() && total_size <= elf_.file().size(), "relocation tables overlap");
    entries = elf_.relocations(table);
    if (!std::ranges::is_sorted(entries, {}, &GElf_Rela::r_offset))
      std::ranges::stable_sort(entries, {}, &GElf_Rela::r_offset);
  }
}

std::span<const GElf_Rela> ObjectFile::relocations(size_t section, u64 start, u64 end) const {
  if (relocations_.empty()) read_relocations();
  const std::vector<GElf_Rela>& all = relocations_[elf_.section(section).index];
  const auto first = std::ranges::lower_bound(all, start, {}, &GElf_Rela::r_offset);
  return {first, std::ranges::lower_bound(first, all.end(), end, {}, &GElf_Rela::r_offset)};
}

const elf::Symbol& ObjectFile::target(const GElf_Rela& relocation) const {
  require(GELF_R_SYM(relocation.r_info) < symbols_.size(), "a relocation's symbol index is out of range");
  return symbols_[GELF_R_SYM(relocation.r_info)];
}

}  // namespace canon
