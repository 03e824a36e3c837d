#include "verifier/causes/ranges.h"

#include <fmt/core.h>

#include "support/text/text.h"
#include "verifier/causes/causes.h"

namespace canon {

std::vector<Range> differing_ranges(const Blob& a, const Blob& b, size_t most) {
  constexpr u64 window = 128 * kib;
  constexpr u64 largest_gap = 4;
  std::vector<Range> ranges;
  const u64 size = std::min(a.size(), b.size());
  for (u64 start = 0; start < size; start += window) {
    const Blob chunk_a = a.slice(start, std::min(window, size - start)).loaded();
    const Blob chunk_b = b.slice(start, chunk_a.size()).loaded();
    const std::string_view x = chunk_a.view();
    const std::string_view y = chunk_b.view();
    for (size_t i = x == y ? x.size() : 0; i < x.size(); ++i) {
      if (x[i] == y[i]) continue;
      if (ranges.empty() || start + i > ranges.back().offset + ranges.back().size + largest_gap) {
        if (ranges.size() == most) return ranges;
        ranges.push_back({start + i, 0});
      }
      ranges.back().size = start + i + 1 - ranges.back().offset;
    }
  }
  return ranges;
}

std::string show_bytes(const Blob& content, const Range& range) {
  constexpr u64 most = 16;
  std::string digits;
  std::string text;
  for (const char c : content.from(range.offset).head(std::min(range.size, most))) {
    digits += hex({&c, 1}) + " ";
    text += c >= ' ' && c <= '~' ? c : '.';
  }
  return digits.empty() ? "" : fmt::format("{}{} |{}|", digits, range.size > most ? "… " : "", text);
}

Finding explain_bytes(const Blob& a, const Blob& b, const std::vector<Region>& regions) {
  constexpr size_t most = 20;
  std::vector<Range> ranges = differing_ranges(a, b, most + 1);
  const u64 shorter = std::min(a.size(), b.size());
  Finding finding(Cause::content, ranges.size() > most ? fmt::format("bytes differ in more than {} ranges", most)
                                                       : "bytes differ in " + counted(ranges.size(), "range"));
  if (ranges.empty())
    finding.summary = fmt::format("{} has {} more at the end", a.size() > b.size() ? "A" : "B",
                                  counted(std::max(a.size(), b.size()) - shorter, "byte"));
  else if (a.size() != b.size())
    finding.summary += fmt::format(", and so do the sizes: {} and {}", a.size(), b.size());
  if (ranges.empty()) ranges.push_back({shorter, std::max(a.size(), b.size()) - shorter});
  for (const Range& range : std::span(ranges).first(std::min(most, ranges.size()))) {
    const auto region = std::ranges::find_if(
        regions, [&](const Region& r) { return range.offset >= r.offset && range.offset - r.offset < r.size; });
    finding.note(fmt::format("{} at {:#x}{}", counted(range.size, "byte"), range.offset,
                             region == regions.end() ? "" : ", in " + region->name));
    finding.sides(show_bytes(a, {std::min(range.offset, a.size()), range.size}),
                  show_bytes(b, {std::min(range.offset, b.size()), range.size}));
  }
  return finding;
}

}  // namespace canon
