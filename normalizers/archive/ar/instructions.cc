#include "normalizers/archive/ar/instructions.h"

#include <elf.h>

#include "support/text/text.h"

namespace canon {
namespace {

using enum Instruction::Role;

i64 sign_extended(u64 value, unsigned bits) { return static_cast<i64>(value << (64 - bits)) >> (64 - bits); }

InstructionSet x86_64() {
  return {EM_X86_64,
          little,
          8,
          {
              {plain, "55 48 89 e5 48 83 ec 10 89 7d fc 89 75 f8"},  // make a frame; save %edi and %esi in it
              {priority_test, "83 7d fc 01 75 00/7f 81 7d f8 ff ff 00 00 75 00/7f"},
              {priority_call, "be ff ff 00 00 bf 01 00 00 00 e8 00/ff 00/ff 00/ff 00/ff"},
              {plain, "f3 0f 1e fa"},                     // endbr64
              {plain, "90"},                              // nop
              {plain, "50/07"},                           // push
              {plain, "58/03"},                           // pop %rax to %rbx
              {plain, "5d"},                              // pop %rbp
              {plain, "48 83 c4/28 00/78"},               // add to or subtract from %rsp
              {plain, "48 89 c0/3b"},                     // mov to %rax, %rcx, %rdx or %rbx
              {plain, "48 89 c5/38"},                     // mov to %rbp
              {plain, "48 89 c6/39"},                     // mov to %rsi or %rdi
              {address, "48 8d 05/18 00 00 00 00"},       // lea into %rax to %rbx
              {address, "48 8d 2d 00 00 00 00"},          // lea into %rbp
              {address, "48 8d 35/08 00 00 00 00"},       // lea into %rsi or %rdi
              {address, "ba 00 00 00 00"},                // mov into %edx
              {address, "be/01 00 00 00 00"},             // mov into %esi or %edi
              {got_load, "48 8b 05/18 00 00 00 00"},      // mov into %rax to %rbx
              {got_load, "48 8b 35/08 00 00 00 00"},      // mov into %rsi or %rdi
              {call, "e8 00/ff 00/ff 00/ff 00/ff"},       // call
              {call, "ff 15 00 00 00 00"},                // call, with -fno-plt
              {tail_call, "e9 00/ff 00/ff 00/ff 00/ff"},  // jmp
              {tail_call, "ff 25 00 00 00 00"},           // jmp, with -fno-plt
              {ret, "c9 c3"},                             // leave; ret
              {ret, "c3"},                                // ret
          },
          R_X86_64_64,
          {R_X86_64_PC32, R_X86_64_PLT32, R_X86_64_32, R_X86_64_GOTPCREL, R_X86_64_GOTPCRELX, R_X86_64_REX_GOTPCRELX},
          [](std::string_view operand) { return 4 + sign_extended(load<u32>(operand, 0), 32); }};
}

InstructionSet aarch64() {
  return {EM_AARCH64,
          little,
          8,
          {
              {priority_test, "b9401fe0 7100041f 54000001/fe0 b9401be1 529fffe0 6b00003f 54000001/fe0"},
              {priority_call, "529fffe1 52800020 94000000/3ffffff"},
              {plain, "d503201f/fe0"},          // nop, bti, paciasp and other hints
              {plain, "a90003e0/ff7c1f"},       // stp or ldp at sp
              {plain, "a8c003e0/3f7c1f"},       // ldp, and pop
              {plain, "b90003e0/40407c1f"},     // str or ldr at sp
              {plain, "910003fd/1fc02"},        // add to sp, into x29 or sp
              {plain, "d10003ff/1fc00"},        // sub from sp
              {plain, "aa0003e0/1f001f"},       // mov
              {address, "90000000/1f"},         // adrp
              {address, "91000000/3e3"},        // add, into x0 to x3
              {address, "91000010/3e7"},        // add, into x16 to x23
              {got_load, "f9400000/3ff"},       // ldr
              {call, "94000000/3ffffff"},       // bl
              {tail_call, "14000000/3ffffff"},  // b
              {ret, "d65f03c0"},                // ret
          },
          R_AARCH64_ABS64,
          {R_AARCH64_ADR_PREL_PG_HI21, R_AARCH64_ADD_ABS_LO12_NC, R_AARCH64_ADR_GOT_PAGE, R_AARCH64_LD64_GOT_LO12_NC,
           R_AARCH64_CALL26, R_AARCH64_JUMP26},
          [](std::string_view operand) { return 4 * sign_extended(load<u32>(operand, 0), 26); }};
}

// The patterns below fix two bits of a call's offset, so that only a near call matches.
InstructionSet thumb() {
  return {EM_ARM,
          little,
          4,
          {
              {plain, "b080/7f af00 6078 6039"},  // make a frame; save r0 and r1 in it
              {priority_test, "687b 2b01 d100/7f 683b f64f 72ff 4293 d100/7f"},
              {priority_call, "f64f 71ff 2001 f000/7ff f800/7ff"},
              {plain, "bf00"},                   // nop
              {plain, "b500/ff"},                // push
              {plain, "e8bd 4000/ff"},           // pop, with lr
              {plain, "b000/ff"},                // add to or subtract from sp
              {plain, "af00"},                   // add r7, sp, #0
              {plain, "9000/7ff"},               // str at sp
              {plain, "4600/3f"},                // mov
              {plain, "4478/07"},                // add pc
              {plain, "5800/1ff"},               // ldr from the global offset table
              {literal_load, "4800/7ff"},        // ldr from pc
              {address, "f240/80 0000/700"},     // movw or movt
              {call, "f000/7ff f800/7ff"},       // bl
              {tail_call, "f000/7ff b800/7ff"},  // b.w
              {ret, "3700/ff 46bd bd00/ff"},     // drop the frame; pop, with pc
              {ret, "bd00/ff"},                  // pop, with pc
          },
          R_ARM_ABS32,
          {R_ARM_REL32, R_ARM_GOTPC, R_ARM_GOT32, R_ARM_GOT_PREL, R_ARM_ABS32, R_ARM_THM_MOVW_ABS_NC,
           R_ARM_THM_MOVT_ABS, R_ARM_THM_PC22, R_ARM_THM_JUMP24},
          [](std::string_view operand) {
            const u64 high = load<u16>(operand, 0) & 0x7FFU;
            return 4 + 2 * sign_extended(high << 11 | (load<u16>(operand, 2) & 0x7FFU), 22);
          }};
}

InstructionSet s390x() {
  return {EM_S390,
          big,
          8,
          {
              {priority_test,
               "b904 0012 b904 0023 5010 b0a4 1812 5010 b0a0 "
               "5810 b0a4 a71e 0001 a774 0000/7f 5810 b0a0 c21d 0000 ffff a774 0000/7f"},
              {priority_call, "a53f ffff a729 0001 c0e5 0000/ffff 0000/ffff"},
              {plain, "0700"},                                             // nopr
              {plain, "eb0f/f0 f000/ff 0024"},                             // stmg at %r15
              {plain, "e3f0 ff00/ff ff71"},                                // lay %r15
              {plain, "a7fb ff00/ff"},                                     // aghi %r15
              {plain, "b904 00bf"},                                        // lgr %r11, %r15
              {plain, "b904 0000/7f"},                                     // lgr into %r0 to %r7
              {plain, "e300/70 b0a0 0004/20"},                             // lg or stg at %r11, the frame pointer
              {address, "c000/70 0000 0000"},                              // larl
              {got_load, "c408/70 0000 0000"},                             // lgrl
              {call, "c0e5 0000/ffff 0000/ffff"},                          // brasl
              {tail_call, "ebef f000/fff 0004 c0f4 0000/ffff 0000/ffff"},  // lmg; jg
              {ret, "eb0f/f0 b000/4fff 0004 07fe"},                        // lmg; br %r14
          },
          R_390_64,
          {R_390_PC32DBL, R_390_PLT32DBL, R_390_GOTENT},
          [](std::string_view operand) { return -2 + 2 * sign_extended(load<u32>(operand, 0, big), 32); }};
}

// The size of the instructions, if `code` starts with them.
std::optional<size_t> match(std::string_view pattern, std::string_view code, std::endian order) {
  size_t size = 0;
  while (!pattern.empty()) {
    std::string_view free_bits = take_until(pattern, ' ');
    const std::string_view value = take_until(free_bits, '/');
    const size_t width = value.size() / 2;
    if (!fits(size, width, code.size())) return std::nullopt;
    const u64 mask = ~parse_number(free_bits, 16).value_or(0);
    if (((load_word(code, size, width, order) ^ parse_number(value, 16).value()) & mask) != 0) return std::nullopt;
    size += width;
  }
  return size;
}

}  // namespace

const InstructionSet* find_instruction_set(unsigned machine, std::endian order, size_t word_size) {
  static const std::vector<InstructionSet> sets{x86_64(), aarch64(), thumb(), s390x()};
  const auto found = std::ranges::find_if(sets, [&](const InstructionSet& set) {
    return set.machine == machine && set.order == order && set.word_size == word_size;
  });
  return found == sets.end() ? nullptr : &*found;
}

std::optional<DecodedInstruction> decode_instruction(const InstructionSet& set, std::string_view code) {
  for (const Instruction& instruction : set.instructions) {
    if (const auto size = match(instruction.pattern, code, set.order)) return {{instruction.role, *size}};
  }
  return std::nullopt;
}

}  // namespace canon
