// Which functions of two ELF files really changed, as opposed to having moved.
#include <deque>

#include "support/text/text.h"
#include "verifier/detect/elf/instructions.h"
#include "verifier/detect/elf/rules.h"

namespace canon {
namespace {

constexpr size_t most_shown = 50;
constexpr u64 largest_function = 2 * mib;

class CodeComparison {
 public:
  CodeComparison(const ElfPair& pair, const AddressMap& addresses)
      : pair_(pair), addresses_(addresses), disassembler_(addresses) {}

  Findings run() {
    if (addresses_.has_moved)
      compare_moved();
    else
      compare_in_place();
    Findings findings;
    if (!changed_.empty()) findings.push_back(describe_changes());
    if (not_compared_ > 0) {
      findings.emplace_back(
          "elf.code-not-compared", Cause::content,
          fmt::format("{} not compared: their bytes differ, perhaps only in addresses, and {}",
                      not_compared_ == 1 ? "1 function was" : fmt::format("{} functions were", not_compared_),
                      disassembler_.knows_cpu() ? "there is too much code to decode"
                                                : "canon cannot decode this CPU's instructions"));
    }
    // A changed function without a name can pass for an equal one elsewhere.
    if (std::optional<Finding> order = find_other_order(changed_.empty() ? matched_ : pair_named(addresses_, true)))
      findings.push_back(std::move(*order));
    return findings;
  }

  size_t changed_count() const { return changed_.size(); }
  size_t unchanged_count() const { return matched_.size(); }

 private:
  void compare_in_place() {
    constexpr size_t most_ranges = 100'000;
    for (const auto& [a, b] : pair_.changed) {
      if (kind_of(*a) != SectionKind::code) continue;
      const Extent whole = addresses_.a.whole(*a);
      for (const Range& range : differing_ranges(pair_.a.file.content(*a), pair_.b.file.content(*b), most_ranges)) {
        const Extent* found = addresses_.a.extent_at(whole.address + range.offset);
        const Extent& f = found != nullptr && found->section == a ? *found : whole;
        if (!changed_.empty() && changed_.back().first->address == f.address) continue;
        const Extent& in_a = kept_.emplace_back(f);
        Extent& in_b = kept_.emplace_back(f);
        in_b.section = b;
        changed_.emplace_back(&in_a, &in_b);
      }
    }
  }

  // Most of x86-64's addresses are four bytes behind one of a few opcodes. Looking for those is far faster than
  // decoding.
  bool differs_only_in_offsets(const Extent& f, std::string_view x, const Extent& g, std::string_view y) const {
    const auto holds_offset = [&](size_t at) {
      if (at == 0 || at + 4 > x.size()) return false;
      const auto target = [at](const Extent& extent, std::string_view bytes) {
        return extent.address + at + 4 + static_cast<u64>(i64{static_cast<int>(load<u32>(bytes, at))});
      };
      const u8 opcode = load<u8>(x, at - 1);
      const bool is_relative = opcode == 0xE8 || opcode == 0xE9 || (opcode & 0xC7U) == 0x05 ||
                               (at > 1 && x[at - 2] == '\x0F' && opcode >> 4U == 8);
      return is_relative && target(f, x) - f.address >= f.size && addresses_.same_target(target(f, x), target(g, y));
    };
    if (pair_.a.file.header().e_machine != EM_X86_64) return false;
    for (size_t at = 0; at < x.size(); ++at) {
      if (x[at] == y[at]) continue;
      size_t start = at - std::min<size_t>(at, 3);
      while (start <= at && !holds_offset(start)) ++start;
      if (start > at) return false;
      at = start + 3;
    }
    return true;
  }

  // The two have the same size.
  bool are_alike(const Extent& f, const Extent& g) {
    const Blob in_a = addresses_.a.content(f);
    const Blob in_b = addresses_.b.content(g);
    if (f.size > 8 * largest_function) return in_a == in_b || give_up();
    const std::string x = in_a.str();
    const std::string y = in_b.str();
    if (x == y || differs_only_in_offsets(f, x, g, y)) return true;
    if (!disassembler_.knows_cpu() || f.size > std::min(largest_function, bytes_to_decode_)) return give_up();
    bytes_to_decode_ -= f.size;
    return !disassembler_.first_change(f, x, g, y);
  }

  bool give_up() {
    ++not_compared_;
    return true;
  }

  // A function's partner is the next one of its name and size that is alike.
  void compare_moved() {
    constexpr size_t most_tries = 8;
    std::map<std::pair<std::string_view, u64>, std::deque<const Extent*>> in_b;
    for (const Extent& g : addresses_.b.extents()) {
      if (g.is_code()) in_b[{g.name, g.size}].push_back(&g);
    }
    std::vector<const Extent*> rest_a;
    for (const Extent& f : addresses_.a.extents()) {
      if (!f.is_code()) continue;
      std::deque<const Extent*>& candidates = in_b[{f.name, f.size}];
      size_t n = 0;
      while (n < std::min(most_tries, candidates.size()) && !are_alike(f, *candidates[n])) ++n;
      if (n == std::min(most_tries, candidates.size())) {
        rest_a.push_back(&f);
        continue;
      }
      matched_.emplace_back(&f, candidates[n]);
      candidates.erase(candidates.begin() + static_cast<std::ptrdiff_t>(n));
    }
    std::vector<const Extent*> rest_b;
    for (const auto& [key, candidates] : in_b) rest_b.insert(rest_b.end(), candidates.begin(), candidates.end());
    std::ranges::sort(rest_b, {}, &Extent::address);
    pair_the_rest(rest_a, rest_b);
  }

  // A function whose name only one side has is reported with the symbols.
  void pair_the_rest(const std::vector<const Extent*>& a, const std::vector<const Extent*>& b) {
    const auto names = [](const std::vector<const Extent*>& extents) {
      std::vector<std::string_view> all;
      all.reserve(extents.size());
      for (const Extent* extent : extents) all.push_back(extent->name);
      return all;
    };
    for (const auto& [i, j] : pair_by_name(names(a), names(b))) {
      const Extent* f = i == unpaired ? nullptr : a[i];
      const Extent* g = j == unpaired ? nullptr : b[j];
      const std::string_view name = (f != nullptr ? f : g)->name;
      const ElfSide& side = f != nullptr ? pair_.a : pair_.b;
      if ((f != nullptr && g != nullptr) || !std::ranges::binary_search(side.own_symbols, name))
        changed_.emplace_back(f, g);
    }
  }

  void show_change(const Extent& f, const Extent& g, Finding& finding) const {
    constexpr u64 reach = 64 * kib;
    const Blob in_a = addresses_.a.content(f);
    const Blob in_b = addresses_.b.content(g);
    const u64 first = common_prefix(in_a, in_b);
    const u64 start = first < reach ? 0 : (first - kib) / 4 * 4;
    const auto from_start = [start](Extent extent) {
      extent.address += start;
      extent.size -= start;
      return extent;
    };
    const std::string x = in_a.from(start).head(2 * reach);
    const std::string y = in_b.from(start).head(2 * reach);
    const auto change =
        disassembler_.knows_cpu() ? disassembler_.first_change(from_start(f), x, from_start(g), y) : std::nullopt;
    finding.note(fmt::format("{}: at +{:#x}{}", f.label(), change ? start + change->offset : first,
                             f.size == g.size ? "" : fmt::format(", of {} bytes in A and {} in B", f.size, g.size)));
    if (change)
      finding.sides(change->a, change->b);
    else
      finding.sides(hex(in_a.from(first).head(8)), hex(in_b.from(first).head(8)));
  }

  Finding describe_changes() const {
    std::set<std::string> sections;
    std::vector<std::string> labels;
    for (const auto& [f, g] : changed_) {
      const Extent& either = f != nullptr ? *f : *g;
      sections.emplace(either.section->name);
      if (!either.name.empty() && either.name != either.section->name && labels.size() < 3)
        labels.push_back(shortened(either.label(), 40));
    }
    Finding finding("elf.code", Cause::content,
                    fmt::format("{} changed in {}{}", counted(changed_.size(), "function"),
                                some_of({sections.begin(), sections.end()}, sections.size()),
                                labels.empty() ? "" : ": " + some_of(labels, changed_.size())));
    if (const Extent* first = changed_[0].first;
        changed_.size() == 1 && first != nullptr && first->name == first->section->name)
      finding.summary = fmt::format("the code in {} changed", first->name);
    for (const auto& [f, g] : std::span(changed_).first(std::min(most_shown, changed_.size()))) {
      if (f != nullptr && g != nullptr)
        show_change(*f, *g, finding);
      else
        finding.note(
            fmt::format("{}: no function in {} is like it", (f != nullptr ? f : g)->label(), f != nullptr ? "B" : "A"));
    }
    return finding;
  }

  const ElfPair& pair_;
  const AddressMap& addresses_;
  Disassembler disassembler_;
  std::deque<Extent> kept_;
  std::vector<ExtentPair> matched_;
  std::vector<ExtentPair> changed_;  // One of the two may be null.
  size_t not_compared_ = 0;
  u64 bytes_to_decode_ = 4 * mib;
};

}  // namespace

Findings compare_code(const ElfPair& pair, AddressMap& addresses) {
  CodeComparison comparison(pair, addresses);
  Findings findings = comparison.run();
  addresses.is_mostly_other_code = comparison.changed_count() > 1 + comparison.unchanged_count() / 4;
  const bool may_have_swapped = !addresses.has_moved && pair.dynamic_symbols && comparison.changed_count() > 1 &&
                                pair.a.file.file().size() < 16 * mib;
  if (!may_have_swapped) return findings;
  // Functions of one size and without names can change places without changing the layout.
  addresses.has_moved = addresses.is_reordered = true;
  addresses.is_mostly_other_code = false;
  Findings as_moved = CodeComparison(pair, addresses).run();
  if (as_moved.size() == 1 && as_moved[0].cause == Cause::link_order) return as_moved;
  addresses.has_moved = addresses.is_reordered = false;
  return findings;
}

}  // namespace canon
