// <iostream> defines `static std::ios_base::Init __ioinit`, so every object that includes it gets this initializer:
//
//   std::ios_base::Init::Init(&__ioinit);
//   __cxa_atexit(std::ios_base::Init::~Init, &__ioinit, &__dso_handle);
//
// The two functions only count up and down. The first call sets up the streams and the last one flushes them, so the
// order of such initializers cannot be seen.
//
// The compiler puts all other initialization of the file into the same function, and a plain store needs no call. So
// names prove nothing. This file follows the machine code from .init_array to the end, and gives up at any instruction
// that is not in instructions.cc, at the address of anything else, and at any other call.
#include "normalizers/archive/ar/iostream_init.h"

#include "normalizers/archive/ar/instructions.h"
#include "support/text/text.h"

namespace canon {
namespace {

using Role = Instruction::Role;

constexpr u64 operand_size = 4;
constexpr int max_steps = 100;

struct Location {
  u32 section;
  u64 offset;
};

class Walk {
 public:
  Walk(const ObjectFile& object, const InstructionSet& set)
      : object_(object), elf_(object.elf()), set_(set), thumb_bit_(set.machine == EM_ARM ? 1 : 0) {}

  bool proves(const elf::Section& init_array) {
    const auto entries = object_.relocations(init_array.index);
    if (init_array.header.sh_size != set_.word_size || entries.size() != 1 || entries[0].r_offset != 0) return false;
    const elf::Symbol& function = object_.target(entries[0]);
    if (GELF_R_TYPE(entries[0].r_info) != set_.pointer_relocation || !function.is_local()) return false;
    const u64 addend = object_.has_explicit_addends()
                           ? static_cast<u64>(entries[0].r_addend)
                           : load_word(elf_.bytes(init_array), 0, set_.word_size, elf_.order());
    const u64 address = function.entry.st_value + addend;
    return (address & thumb_bit_) == thumb_bit_ && follow({function.section, address - thumb_bit_}, false) &&
           stage_ == Stage::registered;
  }

 private:
  enum class Stage : u8 { start, constructed, registered };

  // Whether the function at `at` returns without doing anything else.
  bool follow(Location at, bool has_priority_arguments) {
    const elf::Section& section = elf_.section(at.section);
    // The linker may replace code in a COMDAT group with another copy.
    if (section.header.sh_flags != (SHF_ALLOC | SHF_EXECINSTR) || object_.group_of(at.section)) return false;
    const std::string_view code = elf_.bytes(section);
    while (++steps_ <= max_steps && at.offset < code.size()) {
      const std::optional<DecodedInstruction> instruction = decode_instruction(set_, code.substr(at.offset));
      if (!instruction || (instruction->role == Role::priority_test && !has_priority_arguments)) return false;
      if (!allows(*instruction, at)) return false;
      if (instruction->role == Role::ret || instruction->role == Role::tail_call) return true;
      at.offset += instruction->size;
    }
    return false;
  }

  bool allows(const DecodedInstruction& instruction, Location at) {
    const u64 end = at.offset + instruction.size;
    const auto relocations = object_.relocations(at.section, at.offset, end);
    const Location operand{at.section, end - operand_size};
    switch (instruction.role) {
      case Role::plain:
      case Role::ret:
      case Role::priority_test: return relocations.empty();
      case Role::address:
      case Role::got_load:
        return is_operand(relocations, operand) && allows_address(relocations[0], instruction.role == Role::got_load);
      case Role::literal_load: {
        const u64 distance = u64{4} * load<u8>(elf_.bytes(elf_.section(at.section)), at.offset);
        const Location literal{at.section, (at.offset + 4) / 4 * 4 + distance};
        const auto of_literal = object_.relocations(at.section, literal.offset, literal.offset + operand_size);
        return relocations.empty() && is_operand(of_literal, literal) && allows_address(of_literal[0], false);
      }
      case Role::call:
      case Role::tail_call:
      case Role::priority_call:
        if (!relocations.empty() && !is_operand(relocations, operand)) return false;
        return allows_call(operand, relocations.empty() ? nullptr : relocations.data(),
                           instruction.role == Role::priority_call);
    }
    return false;
  }

  bool is_operand(std::span<const GElf_Rela> relocations, Location operand) const {
    return relocations.size() == 1 && relocations[0].r_offset == operand.offset &&
           std::ranges::count(set_.operand_relocations, GELF_R_TYPE(relocations[0].r_info)) > 0;
  }

  // The destructor is the only function whose address is allowed, so nothing else can be given to __cxa_atexit.
  bool allows_address(const GElf_Rela& relocation, bool loads) {
    const elf::Symbol& symbol = object_.target(relocation);
    if (symbol.is_local()) return !loads && elf_.section(symbol.section).header.sh_type == SHT_NOBITS;
    if (symbol.is_defined()) return false;
    if (symbol.name != "_ZNSt8ios_base4InitD1Ev")
      return is_one_of(symbol.name, {"__dso_handle", "_GLOBAL_OFFSET_TABLE_"});
    has_destructor_ = true;
    return true;
  }

  bool allows_call(Location operand, const GElf_Rela* relocation, bool has_priority_arguments) {
    const std::string_view bytes = slice(elf_.bytes(elf_.section(operand.section)), operand.offset, operand_size);
    const auto distance = static_cast<u64>(set_.call_distance(bytes));
    if (relocation == nullptr) return follow({operand.section, operand.offset + distance}, has_priority_arguments);
    const elf::Symbol& symbol = object_.target(*relocation);
    const u64 offset = distance + static_cast<u64>(relocation->r_addend);
    if (symbol.is_local())
      return follow({symbol.section, (symbol.entry.st_value & ~thumb_bit_) + offset}, has_priority_arguments);
    if (symbol.is_defined() || offset != 0) return false;
    if (symbol.name == "_ZNSt8ios_base4InitC1Ev") return std::exchange(stage_, Stage::constructed) == Stage::start;
    return is_one_of(symbol.name, {"__cxa_atexit", "__aeabi_atexit"}) && has_destructor_ &&
           std::exchange(stage_, Stage::registered) == Stage::constructed;
  }

  const ObjectFile& object_;
  const elf::Reader& elf_;
  const InstructionSet& set_;
  u64 thumb_bit_;  // The address of a Thumb function is odd.
  Stage stage_ = Stage::start;
  bool has_destructor_ = false;
  int steps_ = 0;
};

}  // namespace

bool only_sets_up_iostreams(const ObjectFile& object, const elf::Section& init_array) {
  const elf::Reader& elf = object.elf();
  const InstructionSet* set = find_instruction_set(elf.header().e_machine, elf.order(), elf.word_size());
  return set != nullptr && init_array.name == ".init_array" && Walk(object, *set).proves(init_array);
}

}  // namespace canon
