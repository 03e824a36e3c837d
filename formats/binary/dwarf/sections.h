// The DWARF sections of one ELF file, unpacked so that they can be edited.
//
// One section refers to another by an offset. In a linked file that is a plain number. In an object file it is a
// relocation: the value of a symbol in the other section, plus an addend that lies in the relocation or in the field.
#pragma once

#include <deque>
#include <unordered_map>

#include "formats/binary/elf/packed_section.h"
#include "support/bytes/splices.h"

namespace canon::dwarf {

struct Data {
  const elf::Section* section;
  std::string_view name;  // such as "info"
  std::string bytes;
  std::unordered_map<u64, std::pair<size_t, size_t>> relocations = {};  // by offset: the table and the row
};

// It refers to the Reader. Its functions throw Malformed, and Unsupported for what they cannot follow.
class Sections {
 public:
  explicit Sections(const elf::Reader& file);

  std::endian order() const { return file_.order(); }
  // Only those that hold offsets of strings or line tables, and those that the offsets point into.
  std::deque<Data>& all() { return all_; }
  // Of a kind that a file has once. Null when it has none.
  Data* find(std::string_view name);

  u64 offset_at(const Data& data, u64 at, size_t width) const;
  void set_offset(Data& data, u64 at, size_t width, u64 offset);
  // Relocations and symbols inside the section move along.
  void splice(Data& data, const Splices& splices);

  // The file with the edited sections. Without a level, compressed ones are stored.
  Blob write(std::optional<int> level);

 private:
  struct Relocations {
    const elf::Section* section;
    std::vector<GElf_Rela> rows;
    std::vector<bool> is_followed;
  };

  void read_relocations();
  const elf::Symbol& symbol_of(const GElf_Rela& row) const;
  bool lies_in(const elf::Symbol& symbol, std::initializer_list<std::string_view> names) const;
  void require_all_followed() const;
  Blob write_symbols() const;

  const elf::Reader& file_;
  std::deque<Data> all_;
  std::vector<Relocations> relocations_;
  std::vector<elf::Symbol> symbols_;
  std::map<size_t, u64> new_symbol_values_;
};

using Names = std::initializer_list<std::string_view>;
// The file with these sections uncompressed.
Blob with_unpacked_sections(const elf::Reader& file, Names names);

}  // namespace canon::dwarf
