// Where the functions and variables of two ELF files lie, and which addresses in the two stand for the same thing.
#pragma once

#include <map>

#include "verifier/detect/elf/pair.h"

namespace canon {

// A function or variable.
struct Extent {
  std::string_view name;  // empty in a stripped file
  u64 address;
  u64 size;
  const elf::Section* section;
  bool is_thumb;

  bool is_code() const { return (section->header.sh_flags & SHF_EXECINSTR) != 0; }
  std::string label() const;
};

class Layout {
 public:
  // A stripped file's functions are found in .eh_frame.
  explicit Layout(const ElfSide& side);

  const elf::Reader& file() const { return file_; }
  const std::vector<Extent>& extents() const { return extents_; }  // by address
  const std::vector<const elf::Section*>& loaded() const { return loaded_; }
  bool is_object() const { return file_.header().e_type == ET_REL; }
  // An object's sections all start at zero, so their offsets stand in.
  u64 address_of(const elf::Section& section) const {
    return is_object() ? section.header.sh_offset : section.header.sh_addr;
  }
  const elf::Section* section_at(u64 address) const;
  const Extent* extent_at(u64 address) const;
  Extent whole(const elf::Section& section) const;
  Blob content(const Extent& extent) const;
  // What code counts from to reach the global offset table: its start, or PowerPC's TOC pointer.
  u64 global_pointer() const;
  // Whether the linker has yet to fill in some of these bytes of an object file.
  bool is_relocated(u64 address, u64 size) const;

 private:
  void add(std::string_view name, u64 address, u64 size, bool is_thumb);
  void read_relocations();

  const elf::Reader& file_;
  std::vector<const elf::Section*> loaded_;
  std::vector<Extent> extents_;
  std::set<u64> relocated_;
};

struct AddressMap {
  explicit AddressMap(const ElfPair& pair);

  bool same_target(u64 in_a, u64 in_b) const;
  // Whether the word at this place of each side's bytes is the address of the same thing.
  bool holds_address(std::string_view x, std::string_view y) const;

  Layout a;
  Layout b;
  bool has_moved = false;     // If nothing has, each byte that differs is a real change.
  bool is_reordered = false;  // Functions or variables come in another order.
  bool has_same_code_layout = false;
  bool is_mostly_other_code = false;  // Then another order says nothing about the linker's input.
  // By the index of A's section, the distances by which its parts have moved. An empty set stands for any distance.
  std::map<size_t, std::set<i64>> shifts;
  std::set<std::pair<u64, u64>> lengths;  // of the strings that changed

 private:
  bool same_place(u64 in_a, u64 in_b) const;
};

using ExtentPair = std::pair<const Extent*, const Extent*>;
// None when the pairs, which are in A's order, are in B's order too.
std::optional<Finding> find_other_order(const std::vector<ExtentPair>& pairs);
// Those whose name occurs once on each side.
std::vector<ExtentPair> pair_named(const AddressMap& addresses, bool code);

}  // namespace canon
