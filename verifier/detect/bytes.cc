#include "verifier/detect/bytes.h"

#include "support/text/text.h"

namespace canon {
namespace {

constexpr size_t most_ranges = 20;
constexpr u64 largest_gap = 4;

// Up to 16 bytes in hex, and as text.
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

std::vector<Gap> first_merged(const std::vector<Gap>& gaps) {
  std::vector<Gap> merged;
  for (const Gap& gap : gaps) {
    if (!merged.empty() && gap.a.offset <= merged.back().a.end() + largest_gap) {
      merged.back().a.size = gap.a.end() - merged.back().a.offset;
      merged.back().b.size = gap.b.end() - merged.back().b.offset;
    } else if (merged.size() <= most_ranges) {
      merged.push_back(gap);
    }
  }
  return merged;
}

}  // namespace

std::vector<Range> differing_ranges(const Blob& a, const Blob& b, size_t most) {
  constexpr u64 window = 128 * kib;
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

u64 common_suffix(const Blob& a, const Blob& b) {
  const u64 most = std::min(a.size(), b.size());
  for (u64 done = 0; done < most; done += mib) {
    const u64 size = std::min(mib, most - done);
    const std::string x = a.read(a.size() - done - size, size);
    const std::string y = b.read(b.size() - done - size, size);
    if (x != y) return done + static_cast<u64>(std::mismatch(x.rbegin(), x.rend(), y.rbegin()).first - x.rbegin());
  }
  return most;
}

Finding explain_gaps(const Blob& a, const Blob& b, const std::vector<Gap>& gaps, const std::vector<Region>& regions) {
  const std::vector<Gap> shown = first_merged(gaps);
  Finding finding("bytes.content", Cause::content,
                  shown.size() > most_ranges ? fmt::format("bytes differ in more than {} ranges", most_ranges)
                                             : "bytes differ in " + counted(shown.size(), "range"));
  const u64 shorter = std::min(a.size(), b.size());
  if (shown.size() == 1 && shown[0].a.offset == shorter)
    finding.summary = fmt::format("{} has {} more at the end", a.size() > b.size() ? "A" : "B",
                                  counted(std::max(a.size(), b.size()) - shorter, "byte"));
  else if (a.size() != b.size())
    finding.summary += fmt::format(", and so do the sizes: {} and {}", a.size(), b.size());
  for (const Gap& gap : std::span(shown).first(std::min(most_ranges, shown.size()))) {
    const auto region = std::ranges::find_if(
        regions, [&](const Region& r) { return gap.a.offset >= r.offset && gap.a.offset - r.offset < r.size; });
    finding.note(fmt::format("{} at {:#x}{}", counted(std::max(gap.a.size, gap.b.size), "byte"), gap.a.offset,
                             region == regions.end() ? "" : ", in " + region->name));
    finding.sides(show_bytes(a, gap.a), show_bytes(b, gap.b));
  }
  return finding;
}

Finding explain_bytes(const Blob& a, const Blob& b, const std::vector<Region>& regions) {
  std::vector<Gap> gaps;
  for (const Range& range : differing_ranges(a, b, most_ranges + 1)) gaps.push_back({range, range});
  const u64 shorter = std::min(a.size(), b.size());
  if (gaps.empty()) gaps.push_back({{shorter, a.size() - shorter}, {shorter, b.size() - shorter}});
  return explain_gaps(a, b, gaps, regions);
}

}  // namespace canon
