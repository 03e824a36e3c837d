#include "verifier/detect/gaps.h"

#include <ranges>

#include "support/text/calendar.h"
#include "support/text/text.h"

namespace canon {
namespace {

// The aligned word that holds the whole gap, on each side.
std::optional<std::pair<std::string, std::string>> word_around(const Blob& a, const Blob& b, const Gap& gap, u64 size) {
  const u64 back = gap.a.offset % size;
  if (gap.a.size != gap.b.size || back + gap.a.size > size || gap.b.offset < back ||
      !fits(gap.a.offset - back, size, a.size()) || !fits(gap.b.offset - back, size, b.size()))
    return std::nullopt;
  return std::pair(a.read(gap.a.offset - back, size), b.read(gap.b.offset - back, size));
}

// Linux puts stacks, heaps and libraries at the top of a 47-bit or 48-bit address space. A string may have overwritten
// the first bytes of such a pointer, but not its last ones.
bool is_pointer(std::string_view word) {
  const u64 top = load<u64>(word, 0) >> 40U;
  return (top >= 0x55 && top <= 0x7F) || top == 0xAA || top == 0xFF;
}

bool is_stray_pointer(const Blob& a, const Blob& b, const Gap& gap) {
  const auto words = word_around(a, b, gap, 8);
  // Six letters and two NULs look like a pointer too.
  const auto is_text = [](const std::string& word) {
    return std::ranges::all_of(word.substr(0, 6), [](char c) { return c >= ' ' && c < '\x7F'; });
  };
  return words && is_pointer(words->first) && is_pointer(words->second) &&
         !(is_text(words->first) && is_text(words->second));
}

// A field that follows a string would be aligned.
bool is_after_string(const Blob& a, const Gap& gap) {
  constexpr u64 shortest = 3;
  if (gap.a.size < 6 || gap.a.size != gap.b.size || gap.a.offset <= shortest || gap.a.offset % 4 == 0) return false;
  const std::string before = a.read(gap.a.offset - shortest - 1, shortest + 1);
  const std::string bytes = a.from(gap.a.offset).head(6);
  return before.back() == '\0' && std::ranges::all_of(before.substr(0, shortest), is_letter) &&
         !std::ranges::all_of(bytes, [](char c) { return c >= ' '; });
}

std::optional<Finding> explain_garbage(const Blob& a, const Blob& b, const std::vector<Gap>& gaps) {
  const auto is_garbage = [&](const Gap& gap) { return is_stray_pointer(a, b, gap) || is_after_string(a, gap); };
  if (!std::ranges::all_of(gaps, is_garbage)) return std::nullopt;
  Finding finding("bytes.uninitialized", Cause::uninitialized,
                  "the bytes that differ look like leftovers in the memory of a build tool");
  finding.evidence = explain_gaps(a, b, gaps, {}).evidence;
  return finding;
}

std::optional<Finding> explain_time(const Blob& a, const Blob& b, const std::vector<Gap>& gaps) {
  const auto words = word_around(a, b, gaps[0], 4);
  const auto is_text = [](const std::string& word) {
    return std::ranges::all_of(word, [](char c) { return c >= ' '; });
  };
  if (!words || (is_text(words->first) && is_text(words->second)) ||
      !std::ranges::all_of(gaps, [&](const Gap& gap) { return word_around(a, b, gap, 4) == words; }))
    return std::nullopt;
  const auto is_recent = [](i64 time) { return time > to_time({2015}) && time < to_time({2036}); };
  for (const std::endian order : {little, big}) {
    const i64 x = load<u32>(words->first, 0, order);
    const i64 y = load<u32>(words->second, 0, order);
    // One byte that differs may be any small number that happens to stand before a letter.
    if (!is_recent(x) || !is_recent(y) || gaps[0].a.size < 2) continue;
    Finding finding("bytes.time", Cause::timestamp, "four bytes differ, and look like a time in seconds since 1970");
    finding.note(fmt::format("at {:#x}", gaps[0].a.offset / 4 * 4));
    finding.sides(format_time(x), format_time(y));
    return finding;
  }
  return std::nullopt;
}

struct AddressInstruction {
  i64 address;
  u32 other_bits;
};

// ADD holds the low 12 bits of an address from its bit 10 on. ADR holds a distance in two pieces.
std::optional<AddressInstruction> as_aarch64_address(u32 word) {
  if (word >> 24U == 0x91) return {{word >> 10U & 0xFFFU, word & 0xFFC003FFU}};
  if ((word & 0x9F000000U) != 0x10000000U) return std::nullopt;
  return {{(word >> 5U & 0x7FFFFU) << 2U | (word >> 29U & 3U), word & 0x9F00001FU}};
}

}  // namespace

std::set<i64> distances_between(const std::set<i64>& shifts) {
  constexpr size_t most_for_pairs = 64;
  std::set<i64> distances;
  i64 previous = 0;
  for (const i64 shift : shifts) {
    distances.insert({shift, -shift, shift - previous, previous - shift});
    previous = shift;
    if (shifts.size() > most_for_pairs) continue;
    for (const i64 other : shifts) distances.insert(shift - other);
  }
  distances.erase(0);
  return distances;
}

bool is_moved_offset(const Blob& a, const Blob& b, const Gap& gap, const std::set<i64>& distances) {
  if (gap.a.size != gap.b.size || gap.a.size > 4 || distances.empty()) return false;
  const std::string x = a.read(gap.a.offset, gap.a.size);
  const std::string y = b.read(gap.b.offset, gap.b.size);
  const auto leb128 = [](std::string_view bytes) {
    i64 value = 0;
    for (const char c : std::views::reverse(bytes)) value = value * 128 + (static_cast<u8>(c) & 0x7FU);
    return value;
  };
  const auto delta = [&](std::endian order) {
    return static_cast<i64>(load_word(y, 0, y.size(), order)) - static_cast<i64>(load_word(x, 0, x.size(), order));
  };
  if (const auto words = word_around(a, b, gap, 4)) {
    const auto p = as_aarch64_address(load<u32>(words->first, 0));
    const auto q = as_aarch64_address(load<u32>(words->second, 0));
    if (p && q && p->other_bits == q->other_bits && distances.contains(q->address - p->address)) return true;
  }
  // The number's lowest byte may be equal, and so lie outside the gap.
  return std::ranges::any_of(
      std::array{delta(little), delta(big), leb128(y) - leb128(x), delta(little) * 256, delta(big) * 256},
      [&](i64 distance) { return distances.contains(distance); });
}

std::optional<Finding> explain_raw_values(const Blob& a, const Blob& b, const std::vector<Gap>& gaps) {
  if (gaps.empty()) return std::nullopt;
  std::optional<Finding> finding = explain_garbage(a, b, gaps);
  if (!finding) finding = explain_time(a, b, gaps);
  if (!finding) return finding;
  finding->certainty = Certainty::likely;
  finding->group.emplace();
  return finding;
}

}  // namespace canon
