// Which functions and variables of two ELF files really changed, as opposed to having moved.
#pragma once

#include "formats/binary/elf/reader.h"

namespace canon {

struct CodeChanges {
  struct Change {
    std::string name;  // mangled
    std::string detail;
  };
  bool moved = false;  // Addresses differ, so bytes that hold addresses do too.
  std::vector<Change> functions;
  std::vector<Change> variables;
  // The first functions that come in another order.
  std::vector<std::string> order_a;
  std::vector<std::string> order_b;
};

// `a_symbols` and `b_symbols` come from the same kind of table. A stripped file's functions are found in .eh_frame.
CodeChanges compare_code(const elf::Reader& a, const std::vector<elf::Symbol>& a_symbols, const elf::Reader& b,
                         const std::vector<elf::Symbol>& b_symbols);

// Tables that linkers and assemblers make from the rest.
bool is_consequence(const elf::Section& section);

}  // namespace canon
