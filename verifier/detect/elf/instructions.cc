// When a string grows or two objects swap places, most functions differ in some bytes, because the addresses in them
// do. Two instructions are the same if their text is equal apart from numbers, and each number that differs is an
// address of the same thing on both sides.
//
// An address is seldom written out. It is an offset from a base: the next instruction, the global offset table, or a
// register that another instruction has loaded with a page. So this file collects the bases that a function sets up, as
// pairs for A and B, and tries each number that differs against the bases that its instruction could use. It reads
// Capstone's text, which is alike for all CPUs and for Capstone 4 and 5, where its structures are not.
#include "verifier/detect/elf/instructions.h"

#include <capstone/capstone.h>

#include <mutex>

#include "support/text/regex.h"
#include "support/text/text.h"

namespace canon {
namespace {

using Instruction = Disassembler::Instruction;
using Bases = std::set<std::pair<u64, u64>>;
constexpr std::string_view data_word = ".word";

struct Number {
  u64 value = 0;
  bool is_in_brackets = false;
};

struct Operands {
  std::string shape;  // the text without the numbers
  std::vector<Number> numbers;
};

// Arm leaves out an offset of zero, so the shape has nothing in the place of ", #8".
Operands parse(std::string_view text) {
  static const Regex number(R"((, #| [+-] |)(-?)\b(0x[0-9a-f]+|\d+)\b)");
  Operands operands;
  size_t copied = 0;
  while (const auto match = number.search(text, copied)) {
    const auto start = static_cast<size_t>((*match)[0].data() - text.data());
    const std::string_view digits = (*match)[3];
    const u64 size = (digits.starts_with("0x") ? parse_number(digits.substr(2), 16) : parse_number(digits)).value_or(0);
    operands.shape += text.substr(copied, start - copied);
    const bool is_in_brackets = std::ranges::count(operands.shape, '[') > std::ranges::count(operands.shape, ']');
    operands.numbers.push_back({(*match)[1] == " - " || !(*match)[2].empty() ? 0 - size : size, is_in_brackets});
    copied = start + (*match)[0].size();
  }
  operands.shape += text.substr(copied);
  return operands;
}

u64 last_number(const Instruction& instruction) {
  const std::vector<Number> numbers = parse(instruction.operands).numbers;
  return numbers.empty() ? 0 : numbers.back().value;
}

std::string text_of(const Instruction& instruction) {
  return std::string(trim(fmt::format("{} {}", instruction.mnemonic, instruction.operands)));
}

class FunctionPair {
 public:
  FunctionPair(const AddressMap& addresses, const Extent& f, const Extent& g)
      : addresses_(addresses),
        f_(f),
        g_(g),
        machine_(addresses.a.file().header().e_machine),
        is_fixed_(addresses.a.file().header().e_type == ET_EXEC),
        global_(addresses.a.global_pointer(), addresses.b.global_pointer()) {}

  void note_bases(const Instruction& x, const Instruction& y) {
    const auto high_half = [](const Instruction& one) {
      return static_cast<u64>(i64{static_cast<short>(last_number(one))} * 65536);
    };
    if (is_one_of(x.mnemonic, {"adrp", "addis", "lis", "movt"}))
      base_registers_.insert(x.operands.substr(0, x.operands.find(',')));
    if (machine_ == EM_AARCH64 && x.mnemonic == "adrp") {
      bases_.emplace(last_number(x), last_number(y));
    } else if (machine_ == EM_ARM && contains(x.operands, "pc") && !contains(x.operands, "#")) {
      const u64 ahead = f_.is_thumb ? 4 : 8;
      bases_.emplace(x.address + ahead, y.address + ahead);
    } else if (x.mnemonic == "movt" || x.mnemonic == "lis") {
      bases_.emplace(high_half(x), high_half(y));
    } else if (x.mnemonic == "addis" && x.operands.starts_with("r2, r12,")) {
      bases_.emplace(f_.address + high_half(x), g_.address + high_half(y));
    } else if (x.mnemonic == "addis" && contains(x.operands, ", r2,")) {
      bases_.emplace(global_.first + high_half(x), global_.second + high_half(y));
    }
  }

  bool are_the_same(const Instruction& x, const Instruction& y) const {
    if (x.bytes == y.bytes) return true;
    if (!addresses_.has_moved || x.mnemonic != y.mnemonic) return false;
    Operands p = parse(x.operands);
    Operands q = parse(y.operands);
    if (p.shape != q.shape) return false;
    // The same target from another place takes other bytes.
    if (x.operands == y.operands)
      return !p.numbers.empty() && is_address(x, y, p.numbers.back(), q.numbers.back().value);
    if (addresses_.a.is_relocated(x.address, x.bytes.size()) && addresses_.b.is_relocated(y.address, y.bytes.size()))
      return true;
    const size_t count = std::max(p.numbers.size(), q.numbers.size());
    p.numbers.resize(count);
    q.numbers.resize(count);
    for (size_t i = 0; i < count; ++i) {
      const u64 a = p.numbers[i].value;
      const u64 b = q.numbers[i].value;
      if (a != b && !is_length(a, b) && !is_address(x, y, p.numbers[i], b)) return false;
    }
    return true;
  }

 private:
  // Compilers work out a string's length, and fold it into other constants. A step of one is too common to tell.
  bool is_length(u64 a, u64 b) const {
    constexpr u64 smallest = 8;
    return std::ranges::any_of(addresses_.lengths, [&](const auto& length) {
      const u64 growth = length.second - length.first;
      if (growth == 1 || growth == UINT64_MAX) return b - a == growth && a - length.first <= 1;
      return (b - a == growth || a - b == growth) && std::min(a, b) >= smallest;
    });
  }

  bool same_target(u64 a, u64 b) const {
    if (addresses_.a.file().word_size() == 4) std::tie(a, b) = std::pair(a & UINT32_MAX, b & UINT32_MAX);
    if (a - f_.address < f_.size) return a - f_.address == b - g_.address;
    return std::pair(a, b) == global_ || addresses_.same_target(a, b);
  }

  bool fits_a_base(u64 a, u64 b) const {
    return std::ranges::any_of(bases_, [&](const auto& base) { return same_target(base.first + a, base.second + b); });
  }

  // Whether the instruction adds a number to a register that the function has loaded with a base.
  bool offsets_a_base(const Instruction& instruction) const {
    static const Regex base(R"(\[(\w+)|\((\w+)\)|^\w+, (\w+),[^\[(]*$)");
    const std::string& name = instruction.mnemonic;
    const auto match =
        name.starts_with("add") || name.starts_with('l') || name.starts_with("st") || name.starts_with("prf")
            ? base.search(instruction.operands)
            : std::nullopt;
    if (!match) return false;
    const std::string source = fmt::format("{}{}{}", (*match)[1], (*match)[2], (*match)[3]);
    return base_registers_.contains(source) || (machine_ == EM_PPC64 && source == "r2");
  }

  bool is_power_address(const Instruction& x, u64 a, u64 b) const {
    if (x.mnemonic.starts_with('b')) return same_target(a, b);
    if (x.mnemonic == "addis" || x.mnemonic == "lis") return contains(x.operands, "r2") || is_fixed_;
    const auto low_a = static_cast<u64>(i64{static_cast<short>(a)});
    const auto low_b = static_cast<u64>(i64{static_cast<short>(b)});
    return offsets_a_base(x) &&
           (fits_a_base(low_a, low_b) ||
            (contains(x.operands, "r2") && same_target(global_.first + low_a, global_.second + low_b)));
  }

  bool is_x86_address(const Instruction& x, const Instruction& y, const Number& a, u64 b) const {
    constexpr size_t with_32_bits = 5;
    if (a.is_in_brackets && contains(x.operands, "rip"))
      return same_target(x.address + x.bytes.size() + a.value, y.address + y.bytes.size() + b);
    if (!a.is_in_brackets &&
        (x.mnemonic.starts_with('j') || contains(x.mnemonic, "call") || contains(x.mnemonic, "jmp")))
      return same_target(a.value, b);
    if (x.bytes.size() < with_32_bits) return false;
    if (is_fixed_ && same_target(a.value, b)) return true;
    if (machine_ != EM_386) return false;
    if (a.is_in_brackets) return same_target(global_.first + a.value, global_.second + b);
    // i386 finds the global offset table by adding a constant to the address of this or the previous instruction.
    const auto distance = [](const Instruction& one, u64 value, u64 table) {
      return static_cast<u32>(table - one.address - value + 1);
    };
    return x.mnemonic == "add" && distance(x, a.value, global_.first) <= 1 && distance(y, b, global_.second) <= 1;
  }

  bool is_address(const Instruction& x, const Instruction& y, const Number& number, u64 b) const {
    static const Regex arm_branch(
        R"(b(l|lx|\.?(eq|ne|hs|lo|cs|cc|mi|pl|vs|vc|hi|ls|ge|lt|gt|le))?(\.w)?|[ct]bn?z|adr)");
    const u64 a = number.value;
    const std::string& name = x.mnemonic;
    switch (machine_) {
      case EM_386:
      case EM_X86_64: return is_x86_address(x, y, number, b);
      case EM_S390:
        return (name.starts_with('j') || name.starts_with("br") || name.ends_with("rl")) && same_target(a, b);
      case EM_AARCH64:
        if (arm_branch.matches(name) || (name.starts_with("ldr") && !contains(x.operands, "[")))
          return same_target(a, b);
        return name == "adrp" || (offsets_a_base(x) && fits_a_base(a, b));
      case EM_ARM:
        if (arm_branch.matches(name)) return same_target(a, b);
        if (name != data_word) return is_fixed_ && (name == "movt" || (name == "movw" && fits_a_base(a, b)));
        return fits_a_base(a, b) || same_target(global_.first + a, global_.second + b) ||
               (is_fixed_ && same_target(a, b));
      default: return is_power_address(x, a, b);
    }
  }

  const AddressMap& addresses_;
  const Extent& f_;
  const Extent& g_;
  u16 machine_;
  bool is_fixed_;  // The program is not position-independent, so plain numbers can be addresses.
  std::pair<u64, u64> global_;
  Bases bases_;
  std::set<std::string> base_registers_;
};

std::optional<std::pair<cs_arch, unsigned>> mode_of(const elf::Reader& file) {
  const unsigned order = file.order() == big ? static_cast<unsigned>(CS_MODE_BIG_ENDIAN) : 0U;
  switch (file.header().e_machine) {
    case EM_386: return {{CS_ARCH_X86, CS_MODE_32}};
    case EM_X86_64: return {{CS_ARCH_X86, CS_MODE_64}};
    case EM_ARM: return {{CS_ARCH_ARM, order}};
    case EM_AARCH64: return {{CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN}};
    case EM_PPC: return {{CS_ARCH_PPC, order | unsigned{CS_MODE_32}}};
    case EM_PPC64: return {{CS_ARCH_PPC, order | unsigned{CS_MODE_64}}};
    case EM_S390: return {{CS_ARCH_SYSZ, CS_MODE_BIG_ENDIAN}};
    default: return std::nullopt;
  }
}

// How many bytes to pass over when Capstone does not know an instruction.
size_t unit_size(u16 machine, bool is_thumb) {
  if (machine == EM_386 || machine == EM_X86_64) return 1;
  return machine == EM_S390 || (machine == EM_ARM && is_thumb) ? 2 : 4;
}

}  // namespace

Disassembler::Disassembler(const AddressMap& addresses)
    : addresses_(addresses), machine_(addresses.a.file().header().e_machine) {
  const auto mode = mode_of(addresses.a.file());
  // Capstone 4 sets up its tables at the first use, without a lock.
  static std::mutex first_use;
  const std::scoped_lock lock(first_use);
  if (!mode || cs_open(mode->first, static_cast<cs_mode>(mode->second), &handle_) != CS_ERR_OK) handle_ = 0;
}

Disassembler::~Disassembler() {
  if (handle_ != 0) cs_close(&handle_);
}

std::vector<Instruction> Disassembler::decode(const Extent& function, std::string_view bytes) const {
  const std::endian order = addresses_.a.file().order();
  if (machine_ == EM_ARM) cs_option(handle_, CS_OPT_MODE, function.is_thumb ? CS_MODE_THUMB : CS_MODE_ARM);
  const std::unique_ptr<cs_insn, void (*)(cs_insn*)> decoded(cs_malloc(handle_), [](cs_insn* one) { cs_free(one, 1); });
  std::vector<Instruction> instructions;
  std::set<u64> literals;  // 32-bit Arm keeps constants between its instructions.
  for (u64 address = function.address; !bytes.empty();) {
    const auto* code = reinterpret_cast<const u8*>(bytes.data());
    size_t left = bytes.size();
    u64 next = address;
    Instruction instruction{address, bytes.substr(0, unit_size(machine_, function.is_thumb)), "bytes", ""};
    if (literals.contains(address) && bytes.size() >= 4) {
      instruction = {address, bytes.substr(0, 4), std::string(data_word),
                     fmt::format("{:#x}", load<u32>(bytes, 0, order))};
    } else if (cs_disasm_iter(handle_, &code, &left, &next, decoded.get())) {
      instruction = {address, bytes.substr(0, decoded->size), std::data(decoded->mnemonic), std::data(decoded->op_str)};
    } else {
      instruction.operands = "x" + hex(instruction.bytes);
    }
    if (machine_ == EM_ARM && instruction.mnemonic.starts_with("ldr") && contains(instruction.operands, "[pc, #"))
      literals.insert((address + (function.is_thumb ? 4 : 8)) / 4 * 4 + last_number(instruction));
    address += instruction.bytes.size();
    bytes.remove_prefix(instruction.bytes.size());
    instructions.push_back(std::move(instruction));
  }
  return instructions;
}

std::optional<InstructionChange> Disassembler::first_change(const Extent& f, std::string_view x, const Extent& g,
                                                            std::string_view y) const {
  const std::vector<Instruction> a = decode(f, x);
  const std::vector<Instruction> b = decode(g, y);
  const size_t common = std::min(a.size(), b.size());
  FunctionPair pair(addresses_, f, g);
  for (size_t i = 0; i < common; ++i) pair.note_bases(a[i], b[i]);
  for (size_t i = 0; i < std::max(a.size(), b.size()); ++i) {
    if (i < common && pair.are_the_same(a[i], b[i])) continue;
    const u64 offset = i < a.size() ? a[i].address - f.address : x.size();
    return InstructionChange{offset, i < a.size() ? text_of(a[i]) : "", i < b.size() ? text_of(b[i]) : ""};
  }
  return std::nullopt;
}

}  // namespace canon
