// The detectors for two ELF files. All of them run, and elf.cc then accounts for what is left.
#pragma once

#include "verifier/detect/alignment.h"
#include "verifier/detect/elf/addresses.h"

namespace canon {

Findings find_cpu_features(const ElfPair& pair);
Findings find_toolchain(const ElfPair& pair);
// Whether both files say which compiler made them.
bool name_their_compilers(const ElfPair& pair);
Findings find_go_settings(const ElfPair& pair);
Findings find_dependencies(const ElfPair& pair);
Findings find_other_symbols(const ElfPair& pair);
Findings find_other_flags(const ElfPair& pair);
Findings find_debug_changes(const ElfPair& pair);

// "3 symbols are only in A", with a sample of these names.
Finding about_symbols(const ElfPair& pair, Finding finding, const std::vector<std::string_view>& a,
                      const std::vector<std::string_view>& b);

// The data sections. They are lined up first, because addresses in code and data follow the strings that moved.
class DataComparison {
 public:
  // After a change of compiler, only the strings are worth comparing.
  DataComparison(const ElfPair& pair, AddressMap& addresses, bool only_strings);
  Findings explain();
  // Whether any bytes were put down to addresses, offsets or padding.
  bool has_moved() const { return has_moved_; }

 private:
  struct Section;
  void explain(Section& section, Findings& findings);
  bool is_address(const Section& section, const Gap& gap) const;
  Findings compare_variables();

  struct Section {
    SectionPair pair;
    Blob a;
    Blob b;
    Alignment alignment;
    std::optional<Finding> other_strings;
  };
  const ElfPair& pair_;
  AddressMap& addresses_;
  bool only_strings_;
  bool has_moved_ = false;
  std::vector<Section> sections_;
  std::set<i64> distances_;
};

// Changed functions, and functions in another order.
Findings compare_code(const ElfPair& pair, AddressMap& addresses);

}  // namespace canon
