#include "verifier/causes/elf_code.h"

#include <fmt/core.h>

#include <map>
#include <set>

#include "formats/binary/elf/frames.h"
#include "normalizers/engine/description.h"
#include "support/text/text.h"
#include "verifier/causes/ranges.h"
#include "verifier/causes/strings.h"

namespace canon {
namespace {

// A function or variable.
struct Extent {
  std::string_view name;  // empty in a stripped file
  u64 address;
  u64 size;
  const elf::Section* section;
  bool is_code() const { return (section->header.sh_flags & SHF_EXECINSTR) != 0; }
};

class Layout {
 public:
  Layout(const elf::Reader& file, const std::vector<elf::Symbol>& symbols) : file_(file) {
    for (const elf::Section& section : file.sections()) {
      if ((section.header.sh_flags & SHF_ALLOC) != 0 && section.header.sh_size > 0) loaded_.push_back(&section);
    }
    std::ranges::stable_sort(loaded_, {}, [this](const elf::Section* section) { return address_of(*section); });
    for (const elf::Symbol& symbol : symbols) {
      if (symbol.section == 0 ||
          (symbol.type() != STT_FUNC && symbol.type() != STT_GNU_IFUNC && symbol.type() != STT_OBJECT))
        continue;
      const u64 thumb_bit = file.header().e_machine == EM_ARM && symbol.type() != STT_OBJECT ? 1 : 0;
      const u64 base = is_object() ? address_of(file.section(symbol.section)) : 0;
      add(symbol.name, base + (symbol.entry.st_value & ~thumb_bit), symbol.entry.st_size);
    }
    add_unwound_functions();
    // Of several symbols at one address, the one with the smallest name is used. An unnamed one comes last.
    std::ranges::sort(extents_, {}, [](const Extent& e) { return std::tuple(e.address, e.name.empty(), e.name); });
    extents_.erase(std::ranges::unique(extents_, {}, &Extent::address).begin(), extents_.end());
  }

  const elf::Reader& file() const { return file_; }
  const std::vector<Extent>& extents() const { return extents_; }
  const std::vector<const elf::Section*>& loaded() const { return loaded_; }
  // An object's sections all start at zero, so their offsets stand in.
  u64 address_of(const elf::Section& section) const {
    return is_object() ? section.header.sh_offset : section.header.sh_addr;
  }

  const elf::Section* section_at(u64 address) const {
    const auto after = std::ranges::upper_bound(loaded_, address, {},
                                                [this](const elf::Section* section) { return address_of(*section); });
    if (after == loaded_.begin()) return nullptr;
    const elf::Section* section = *std::prev(after);
    return address - address_of(*section) <= section->header.sh_size + 8 ? section : nullptr;
  }
  const Extent* extent_at(u64 address) const {
    const auto after = std::ranges::upper_bound(extents_, address, {}, &Extent::address);
    return after != extents_.begin() && address - std::prev(after)->address < std::prev(after)->size
               ? &*std::prev(after)
               : nullptr;
  }
  Blob content(const Extent& extent) const {
    return file_.content(*extent.section).slice(extent.address - address_of(*extent.section), extent.size);
  }

 private:
  bool is_object() const { return file_.header().e_type == ET_REL; }

  void add(std::string_view name, u64 address, u64 size) {
    const elf::Section* section = section_at(address);
    if (size == 0 || section == nullptr || !section->has_bytes() || is_consequence(*section)) return;
    if (fits(address - address_of(*section), size, section->header.sh_size))
      extents_.push_back({name, address, size, section});
  }

  void add_unwound_functions() {
    if (is_object()) return;
    for (const auto& [address, size] : elf::read_unwound_functions(file_)) add("", address, size);
  }

  const elf::Reader& file_;
  std::vector<const elf::Section*> loaded_;
  std::vector<Extent> extents_;
};

std::string label(const Extent& extent) {
  return extent.name.empty() ? fmt::format("the function at {:#x}", extent.address) : std::string(extent.name);
}

class Comparer {
 public:
  Comparer(const Layout& a, const Layout& b) : a_(a), b_(b) {}

  CodeChanges run() {
    const auto place = [](const Extent& extent) { return std::tie(extent.name, extent.address, extent.size); };
    const auto same_section = [&](const elf::Section* x, const elf::Section* y) {
      return a_.address_of(*x) == b_.address_of(*y) && x->header.sh_size == y->header.sh_size;
    };
    changes_.moved = !std::ranges::equal(a_.loaded(), b_.loaded(), same_section) ||
                     !std::ranges::equal(a_.extents(), b_.extents(), {}, place, place);
    if (changes_.moved)
      compare_moved();
    else
      compare_in_place();
    return std::move(changes_);
  }

 private:
  void report(const Extent& extent, std::string detail) {
    (extent.is_code() ? changes_.functions : changes_.variables).push_back({label(extent), std::move(detail)});
  }

  static std::string bytes_at(const Blob& x, const Blob& y, const Range& range, u64 start) {
    const auto digits = [&](const Blob& side) { return hex(side.read(range.offset, std::min<u64>(range.size, 8))); };
    return fmt::format("at +{:#x}, {} in A and {} in B", range.offset - start, digits(x), digits(y));
  }

  // Differences in text are left to the rules in strings.cc.
  static bool is_text_change(const Blob& x, const Blob& y, const Range& range) {
    const auto is_text = [&](const Blob& side) {
      const std::string bytes = side.read(range.offset, std::min(range.size, kib));
      const std::string around =
          side.from(range.offset - std::min<u64>(range.offset, 3)).head(std::min(range.size, kib) + 6);
      return std::ranges::all_of(bytes, [](char c) { return c == '\0' || is_text_byte(c); }) &&
             std::ranges::count_if(around, [](char c) { return c >= ' '; }) >= 4;
    };
    return is_text(x) && is_text(y);
  }

  void compare_in_place() {
    constexpr size_t most_ranges = 100000;
    bool strings_changed = false;
    for (size_t i = 0; i < a_.loaded().size(); ++i) {
      const elf::Section& section = *a_.loaded()[i];
      if (is_consequence(section)) continue;
      const Blob x = a_.file().content(section);
      const Blob y = b_.file().content(*b_.loaded()[i]);
      const Extent whole{section.name, a_.address_of(section), section.header.sh_size, &section};
      const std::vector<Range> ranges = differing_ranges(x, y, most_ranges);
      const auto in_text = [&](const Range& range) { return !whole.is_code() && is_text_change(x, y, range); };
      // Strings of another length shift their neighbours, and with them the addresses in the code.
      if (std::ranges::any_of(ranges, in_text)) strings_changed = true;
      std::set<u64> reported;
      for (const Range& range : ranges) {
        const Extent* found = a_.extent_at(whole.address + range.offset);
        const Extent& extent = found != nullptr ? *found : whole;
        if (in_text(range) || !reported.insert(extent.address).second) continue;
        report(extent, bytes_at(x, y, range, extent.address - whole.address));
      }
    }
    if (!strings_changed || changes_.functions.empty()) return;
    changes_.functions.clear();
    compare_moved();
  }

  bool same_target(u64 in_a, u64 in_b) const {
    const elf::Section* x = a_.section_at(in_a);
    const elf::Section* y = b_.section_at(in_b);
    if (x == nullptr || y == nullptr) return false;
    if ((x->header.sh_flags & y->header.sh_flags & SHF_EXECINSTR) == 0)
      return ((x->header.sh_flags | y->header.sh_flags) & SHF_EXECINSTR) == 0;
    const Extent* f = a_.extent_at(in_a);
    const Extent* g = b_.extent_at(in_b);
    return f == nullptr || g == nullptr ? f == g : f->name == g->name && in_a - f->address == in_b - g->address;
  }

  // Whether the four bytes at `at` are, on both sides, an address of the same thing.
  bool holds_address(const Extent& f, std::string_view x, const Extent& g, std::string_view y, size_t at) const {
    const std::endian order = a_.file().order();
    const u32 p = load<u32>(x, at, order);
    const u32 q = load<u32>(y, at, order);
    const u16 machine = a_.file().header().e_machine;
    const bool position_dependent = a_.file().header().e_type == ET_EXEC;
    if (!f.is_code()) return at % 4 == 0 && (position_dependent || f.section->name != ".rodata") && same_target(p, q);
    if (machine == EM_AARCH64) return at % 4 == 0 && ((p ^ q) & ~aarch64_address_bits(p)) == 0;
    // canon does not know this architecture's instructions, so it compares only the sizes.
    if (machine != EM_X86_64) return true;
    const auto relative = [at](const Extent& extent, u32 offset) {
      return extent.address + at + 4 + static_cast<u64>(static_cast<i64>(static_cast<int>(offset)));
    };
    const u8 opcode = at > 0 ? load<u8>(x, at - 1) : 0;
    const bool is_relative = opcode == 0xE8 || opcode == 0xE9 || (opcode & 0xC7U) == 0x05 ||
                             (at > 1 && x[at - 2] == '\x0F' && opcode >> 4U == 8);
    return (is_relative && same_target(relative(f, p), relative(g, q))) || (position_dependent && same_target(p, q));
  }

  static u32 aarch64_address_bits(u32 instruction) {
    if ((instruction & 0x7C000000U) == 0x14000000) return 0x03FFFFFF;  // b, bl
    if ((instruction & 0x1F000000U) == 0x10000000) return 0x60FFFFE0;  // adr, adrp
    const bool has_offset =
        (instruction & 0xFFC00000U) == 0x91000000 || (instruction & 0x3B000000U) == 0x39000000;  // add, ldr, str
    return has_offset ? 0x003FFC00 : 0;
  }

  // What differs besides addresses. None when nothing does.
  std::optional<std::string> real_difference(const Extent& f, const Extent& g) const {
    if (f.size > 16 * mib && g.size > 16 * mib) return std::nullopt;
    const Blob in_a = a_.content(f).loaded_if_small();
    const Blob in_b = b_.content(g).loaded_if_small();
    if (f.size != g.size) {
      const bool both_text = !f.is_code() && is_text_change(in_a, in_b, {0, std::min(f.size, g.size)});
      return both_text ? std::nullopt
                       : std::optional(fmt::format("{} in A and {} in B", counted(f.size, "byte"), g.size));
    }
    const std::string x = in_a.str();
    const std::string y = in_b.str();
    for (size_t at = x == y ? x.size() : 0; at < x.size(); ++at) {
      if (x[at] == y[at] || (!f.is_code() && is_text_change(in_a, in_b, {at, 1}))) continue;
      size_t start = at - std::min<size_t>(at, 3);
      while (start <= at && (start + 4 > x.size() || !holds_address(f, x, g, y, start))) ++start;
      if (start > at) return bytes_at(in_a, in_b, {at, 1}, 0);
      at = start + 3;
    }
    return std::nullopt;
  }

  // Without names, a function's partner is the next one of its size that is alike.
  const Extent* take_partner(const Extent& f, std::map<u64, std::set<const Extent*>>& unnamed) const {
    constexpr int most_tries = 16;
    std::set<const Extent*>& candidates = unnamed[f.size];
    int tries = 0;
    for (auto candidate = candidates.begin(); candidate != candidates.end() && tries++ < most_tries; ++candidate) {
      if (!real_difference(f, **candidate)) return candidates.extract(candidate).value();
    }
    return nullptr;
  }

  void compare_moved() {
    const auto names = [](const Layout& side) {
      std::vector<std::string_view> all;
      for (const Extent& extent : side.extents()) all.push_back(extent.name);
      return all;
    };
    std::map<u64, std::set<const Extent*>> unnamed;
    for (const Extent& extent : b_.extents()) {
      if (extent.name.empty()) unnamed[extent.size].insert(&extent);
    }
    std::vector<std::pair<const Extent*, const Extent*>> functions;
    for (const auto& [i, j] : pair_by_name(names(a_), names(b_))) {
      if (i == unpaired) continue;
      const Extent& f = a_.extents()[i];
      const Extent* g = j == unpaired ? nullptr : &b_.extents()[j];
      if (f.name.empty()) g = take_partner(f, unnamed);
      if (g == nullptr && f.name.empty()) report(f, "no function in B is like it");
      if (g == nullptr) continue;
      if (auto detail = f.name.empty() ? std::nullopt : real_difference(f, *g)) report(f, std::move(*detail));
      if (f.is_code()) functions.emplace_back(&f, g);
    }
    const bool all_found = changes_.functions.empty();
    for (const auto& [size, left] : unnamed) {
      if (all_found && !left.empty()) report(**left.begin(), "no function in A is like it");
    }
    note_order(functions);
  }

  void note_order(const std::vector<std::pair<const Extent*, const Extent*>>& in_a) {
    auto in_b = in_a;
    std::ranges::sort(in_b, {}, [](const auto& pair) { return pair.second->address; });
    const auto start = static_cast<size_t>(std::ranges::mismatch(in_a, in_b).in1 - in_a.begin());
    for (size_t i = start; i < std::min(start + 4, in_a.size()); ++i) {
      changes_.order_a.push_back(label(*in_a[i].first));
      changes_.order_b.push_back(label(*in_b[i].first));
    }
  }

  const Layout& a_;
  const Layout& b_;
  CodeChanges changes_;
};

}  // namespace

bool is_consequence(const elf::Section& section) {
  const u32 type = section.header.sh_type;
  const bool is_table = type != SHT_PROGBITS && type != SHT_NOBITS && type != SHT_NOTE && type != SHT_INIT_ARRAY &&
                        type != SHT_FINI_ARRAY;
  return is_table || section.name.starts_with(".plt") || section.name.starts_with(".got") ||
         section.name.starts_with(".eh_frame") ||
         is_one_of(section.name, {".note.gnu.build-id", ".gnu_debuglink", ".gcc_except_table"});
}

CodeChanges compare_code(const elf::Reader& a, const std::vector<elf::Symbol>& a_symbols, const elf::Reader& b,
                         const std::vector<elf::Symbol>& b_symbols) {
  const Layout in_a(a, a_symbols);
  const Layout in_b(b, b_symbols);
  return Comparer(in_a, in_b).run();
}

}  // namespace canon
