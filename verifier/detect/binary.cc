#include "verifier/detect/binary.h"

#include "support/text/text.h"
#include "verifier/detect/gaps.h"
#include "verifier/detect/strings.h"

namespace canon {
namespace {

using namespace std::string_view_literals;

// A value that a linker works out from the rest of the file. It lies within `size` bytes behind its marker.
struct DerivedValue {
  std::string_view magic;
  std::string_view marker;
  u64 size;
  std::string_view name;
};

constexpr std::string_view mach_o = "\xCF\xFA\xED\xFE";
constexpr auto derived_values = std::to_array<DerivedValue>({
    {mach_o, "\x1B\0\0\0\x18\0\0\0"sv, 16, "the UUID"},
    {mach_o, "\xFA\xDE\x0C\xC0", 16 * mib, "the code signature"},
    {"MZ", "RSDS", 20, "the id of the PDB file"},
    {"\0asm"sv,
     "\x08"
     "build_id",
     33, "the build id"},
});

// Removes the gaps that lie in such values, and returns the values' names.
std::vector<std::string> take_derived_values(const Blob& a, std::vector<Gap>& gaps) {
  constexpr u64 largest = 64 * mib;
  std::vector<std::string> names;
  for (const DerivedValue& value : derived_values) {
    if (a.head(value.magic.size()) != value.magic || a.size() > largest) continue;
    const size_t marker = a.loaded().view().find(value.marker);
    if (marker == std::string_view::npos) continue;
    const auto is_inside = [&](const Gap& gap) {
      return gap.a.offset >= marker && gap.a.end() <= marker + value.marker.size() + value.size;
    };
    if (std::erase_if(gaps, is_inside) > 0) names.emplace_back(value.name);
  }
  // PE's checksum has a fixed place in the header that the DOS stub points to.
  if (a.head(2) == "MZ" && a.size() > 0x40) {
    const u64 checksum = u64{load<u32>(a.read(0x3C, 4), 0)} + 88;
    if (std::erase_if(gaps, [&](const Gap& gap) { return gap.a.offset >= checksum && gap.a.end() <= checksum + 4; }) >
        0)
      names.emplace_back("the checksum");
  }
  return names;
}

}  // namespace

Findings explain_binary(const Blob& a, const Blob& b, Offsets offsets, const std::vector<Region>& regions) {
  Alignment alignment = align(a, b);
  std::vector<Gap>& gaps = alignment.gaps;
  const std::vector<std::string> derived = take_derived_values(a, gaps);
  bool has_moved = alignment.has_other_padding;
  if (offsets == Offsets::possible && !alignment.values.empty()) {
    const std::set<i64> distances = distances_between(alignment.shifts);
    has_moved |= std::erase_if(gaps, [&](const Gap& gap) { return is_moved_offset(a, b, gap, distances); }) > 0;
  }
  std::optional<Finding> rest = explain_raw_values(a, b, gaps);
  if (!rest && !gaps.empty()) {
    rest = explain_gaps(a, b, gaps, regions);
    // The walk may have lost its way, so the strings are also compared wherever they stand.
    if (std::max(a.size(), b.size()) <= 16 * mib) {
      StringChanges strings = compare_strings(a, b);
      alignment.values.add(strings.values.take());
      if (strings.has_unexplained()) {
        Finding words = strings.unexplained(rest->rule);
        rest->summary += "; " + words.summary;
        rest->evidence.insert(rest->evidence.begin(), words.evidence.begin(), words.evidence.end());
      }
    }
  }
  Findings findings = alignment.values.take();
  if (rest) findings.push_back(std::move(*rest));
  if (findings.empty() && has_moved)
    findings.push_back(explain_bytes(a, b, regions));
  else if (has_moved)
    findings.push_back(consequence("bytes.layout", "offsets, sizes and padding differ"));
  if (!derived.empty())
    findings.push_back(consequence(
        "bytes.id", fmt::format("{} {}", join(derived, " and "), derived.size() == 1 ? "differs" : "differ")));
  return findings;
}

}  // namespace canon
