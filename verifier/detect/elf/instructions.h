// Compares the instructions of two functions, which Capstone decodes.
#pragma once

#include "verifier/detect/elf/addresses.h"

namespace canon {

struct InstructionChange {
  u64 offset;  // within the function
  std::string a;
  std::string b;
};

class Disassembler {
 public:
  explicit Disassembler(const AddressMap& addresses);
  Disassembler(const Disassembler&) = delete;
  Disassembler& operator=(const Disassembler&) = delete;
  ~Disassembler();

  // x86, Arm, PowerPC and s390x.
  bool knows_cpu() const { return handle_ != 0; }
  // The first instructions that differ in more than the address of one and the same thing.
  std::optional<InstructionChange> first_change(const Extent& f, std::string_view x, const Extent& g,
                                                std::string_view y) const;

  struct Instruction {
    u64 address;
    std::string_view bytes;
    std::string mnemonic;
    std::string operands;
  };

 private:
  std::vector<Instruction> decode(const Extent& function, std::string_view bytes) const;

  const AddressMap& addresses_;
  u16 machine_;
  size_t handle_ = 0;
};

}  // namespace canon
