// libdw splits the section into records, but leaves the addresses in them encoded.
#include "formats/binary/elf/frames.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <map>

namespace canon::elf {
namespace {

// The letter R says that the augmentation data has the encoding. Compilers put that byte last.
unsigned address_encoding(const Dwarf_CIE& common) {
  const std::string_view letters = common.augmentation;
  const size_t at = letters.find('R');
  if (at == std::string_view::npos) return DW_EH_PE_absptr;
  if (letters.find_first_of("PL", at) != std::string_view::npos || common.augmentation_data_size == 0)
    return DW_EH_PE_omit;
  return common.augmentation_data[common.augmentation_data_size - 1];
}

// Zero for an encoding that canon does not know.
size_t width_of(unsigned encoding, const Reader& file) {
  switch (encoding & ~unsigned{DW_EH_PE_pcrel | DW_EH_PE_signed}) {
    case DW_EH_PE_absptr: return file.word_size();
    case DW_EH_PE_udata4: return 4;
    case DW_EH_PE_udata8: return 8;
    default: return 0;
  }
}

}  // namespace

std::vector<FunctionRange> read_unwound_functions(const Reader& file) {
  const Section* section = file.find(".eh_frame");
  const std::string_view bytes = section != nullptr ? file.bytes(*section) : "";
  if (bytes.empty()) return {};
  Elf_Data data{const_cast<char*>(bytes.data()), ELF_T_BYTE, EV_CURRENT, bytes.size(), 0, 1};
  std::map<Dwarf_Off, unsigned> encodings;
  std::vector<FunctionRange> functions;
  Dwarf_CFI_Entry record{};
  for (Dwarf_Off at = 0, next = 0; dwarf_next_cfi(file.header().e_ident, &data, true, at, &next, &record) == 0;
       at = next) {
    if (dwarf_cfi_cie_p(&record)) {
      encodings[at] = address_encoding(record.cie);
      continue;
    }
    const auto encoding = encodings.find(record.fde.CIE_pointer);
    const size_t width = encoding == encodings.end() ? 0 : width_of(encoding->second, file);
    const auto offset = static_cast<u64>(reinterpret_cast<const char*>(record.fde.start) - bytes.data());
    if (width == 0 || !fits(offset, 2 * width, bytes.size())) continue;
    u64 address = load_word(bytes, offset, width, file.order());
    if (width == 4 && (encoding->second & DW_EH_PE_signed) != 0)
      address = static_cast<u64>(i64{static_cast<int>(address)});
    if ((encoding->second & DW_EH_PE_pcrel) != 0) address += section->header.sh_addr + offset;
    functions.push_back({address, load_word(bytes, offset + width, width, file.order())});
  }
  std::ranges::sort(functions);
  return functions;
}

}  // namespace canon::elf
