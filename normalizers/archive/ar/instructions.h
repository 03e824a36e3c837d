// The few machine instructions that compilers use in the initializer of <iostream>, for each architecture.
//
// None of them writes to memory outside the stack. An instruction that is not listed may do anything.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "support/bytes/bytes.h"

namespace canon {

struct Instruction {
  // Where there is an operand, it is in the last four bytes.
  enum class Role : u8 {
    plain,          // changes only registers and the stack
    address,        // puts the address of its operand, or a part of it, in a register
    got_load,       // the same, by way of the global offset table
    literal_load,   // Thumb: loads a word that follows the function
    call,           // calls its operand
    tail_call,      // jumps to its operand
    ret,            // returns
    priority_call,  // Without optimization, GCC calls a helper with the arguments 1 and 65535.
    priority_test,  // The helper tests for these two values, and so takes neither branch.
  };
  Role role;
  // One or more instructions, as hex numbers of 1, 2 or 4 bytes. In "50/07", the bits after the slash may have any
  // value.
  std::string_view pattern;
};

struct InstructionSet {
  unsigned machine;
  std::endian order;
  size_t word_size;
  std::vector<Instruction> instructions;  // The first match counts.
  u32 pointer_relocation;
  std::vector<u32> operand_relocations;
  // How far the target of a call lies from the start of its operand.
  i64 (*call_distance)(std::string_view operand);
};

const InstructionSet* find_instruction_set(unsigned machine, std::endian order, size_t word_size);

struct DecodedInstruction {
  Instruction::Role role;
  size_t size;
};

std::optional<DecodedInstruction> decode_instruction(const InstructionSet& set, std::string_view code);

}  // namespace canon
