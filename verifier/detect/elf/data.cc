// The data sections of two ELF files: changed strings, changed variables, and addresses that only follow them.
#include "support/text/text.h"
#include "verifier/detect/detect.h"
#include "verifier/detect/elf/rules.h"
#include "verifier/detect/gaps.h"
#include "verifier/detect/strings.h"

namespace canon {
namespace {

// Other rules account for these.
bool is_compared_elsewhere(const elf::Section& section) { return section.name == ".note.go.buildid"; }

bool is_irregular(const Gap& gap) { return gap.a.size != gap.b.size; }

bool is_text_at(const Blob& data, const Range& range) {
  const std::string around =
      data.from(range.offset - std::min<u64>(range.offset, 3)).head(std::min(range.size, kib) + 6);
  return std::ranges::count_if(around, [](char c) { return c >= ' '; }) >= 4;
}

// The variables that the gaps lie in, as regions of A's section.
std::vector<Region> regions_of(const Layout& layout, const elf::Section& section, const std::vector<Gap>& gaps) {
  constexpr size_t most = 1000;
  std::vector<Region> regions;
  const bool is_loaded = (section.header.sh_flags & SHF_ALLOC) != 0;
  for (const Gap& gap : std::span(gaps).first(is_loaded ? std::min(most, gaps.size()) : 0)) {
    const Extent* variable = layout.extent_at(layout.address_of(section) + gap.a.offset);
    if (variable == nullptr || variable->section != &section) continue;
    const u64 offset = variable->address - layout.address_of(section);
    if (regions.empty() || regions.back().offset != offset)
      regions.push_back({variable->label(), offset, variable->size});
  }
  return regions;
}

}  // namespace

DataComparison::DataComparison(const ElfPair& pair, AddressMap& addresses, bool only_strings)
    : pair_(pair), addresses_(addresses), only_strings_(only_strings) {
  std::set<i64> shifts;
  for (const SectionPair& changed : pair.changed) {
    if (kind_of(*changed.a) != SectionKind::data || is_compared_elsewhere(*changed.a)) continue;
    if (only_strings && changed.a->name == ".comment") continue;
    Section& section = sections_.emplace_back(
        Section{changed, pair.a.file.content(*changed.a), pair.b.file.content(*changed.b), {}, {}});
    const bool is_shuffled = only_strings || addresses.is_reordered;
    Alignment& alignment = section.alignment;
    if (!is_shuffled) alignment = align(section.a, section.b);
    const auto in_text = [&](const Gap& gap) {
      return is_irregular(gap) || (is_text_at(section.a, gap.a) && is_text_at(section.b, gap.b));
    };
    const auto first_gaps = std::span(alignment.gaps).first(std::min<size_t>(alignment.gaps.size(), 1000));
    if (is_shuffled || std::ranges::any_of(first_gaps, in_text)) {
      StringChanges strings = compare_strings(section.a, section.b);
      alignment.values.add(strings.values.take());
      alignment.lengths.merge(strings.lengths);
      if (strings.has_unexplained()) section.other_strings = strings.unexplained("elf.strings");
      // Some linkers order strings by their hashes or their lengths, so one changed string can move others far.
      if (!strings.has_unexplained() && !alignment.values.empty() &&
          std::ranges::count_if(alignment.gaps, is_irregular) >= 2) {
        alignment.gaps.clear();
        alignment.has_other_padding = true;
        addresses.shifts[changed.a->index];
        addresses.has_moved = true;
      }
    }
    if (is_shuffled) addresses.shifts[changed.a->index];
    addresses.shifts.insert({changed.a->index, alignment.shifts.empty() ? std::set<i64>{0} : alignment.shifts});
    addresses.lengths.insert(alignment.lengths.begin(), alignment.lengths.end());
    addresses.has_moved |= !alignment.shifts.empty() && alignment.has_other_padding;
    shifts.insert(alignment.shifts.begin(), alignment.shifts.end());
  }
  for (const auto& [a, b] : pair.sections) {
    if ((a->header.sh_flags & SHF_ALLOC) != 0) shifts.insert(static_cast<i64>(b->header.sh_addr - a->header.sh_addr));
  }
  distances_ = distances_between(shifts);
}

bool DataComparison::is_address(const Section& section, const Gap& gap) const {
  const Layout& layout = addresses_.a;
  const u64 size = pair_.a.file.word_size();
  const u64 back = gap.a.offset % size;
  if ((!addresses_.has_moved && distances_.empty()) || is_irregular(gap) || gap.b.offset < back) return false;
  const auto holds_address = [&](u64 before) {
    return gap.a.offset >= before && gap.b.offset >= before && fits(gap.a.offset - before, size, section.a.size()) &&
           fits(gap.b.offset - before, size, section.b.size()) &&
           addresses_.holds_address(section.a.read(gap.a.offset - before, size),
                                    section.b.read(gap.b.offset - before, size));
  };
  const u64 address = layout.address_of(*section.pair.a) + gap.a.offset;
  if (back + gap.a.size <= size && (holds_address(back) || layout.is_relocated(address - back, size))) return true;
  // Offsets stand in tables that the compiler makes, and lengths behind a pointer. In a variable, a number is a number.
  const bool is_go = pair_.a.file.find(".go.buildinfo") != nullptr;
  const bool is_table = is_go || section.pair.a->name == ".data.rel.ro" ||
                        (layout.extent_at(address) == nullptr && (section.pair.a->header.sh_flags & SHF_WRITE) == 0);
  const bool is_behind_pointer = holds_address(back + size);
  if ((is_table || is_behind_pointer) && is_moved_offset(section.a, section.b, gap, distances_)) return true;
  // Go's runtime lists its own tables as slices, each a pointer, a length and a capacity. The lengths are rounded up.
  const auto points_to_tables = [&](u64 before) {
    const elf::Section* target =
        holds_address(before)
            ? layout.section_at(load_word(section.a.read(gap.a.offset - before, size), 0, size, pair_.a.file.order()))
            : nullptr;
    return target != nullptr && target->name.ends_with(".gopclntab");
  };
  if (is_go && (points_to_tables(back + size) || points_to_tables(back + 2 * size))) return true;
  return gap.a.size == 1 && addresses_.lengths.contains({load<u8>(section.a.read(gap.a.offset, 1), 0),
                                                         load<u8>(section.b.read(gap.b.offset, 1), 0)});
}

void DataComparison::explain(Section& section, Findings& findings) {
  const elf::Section& header = *section.pair.a;
  std::vector<Gap>& gaps = section.alignment.gaps;
  append(findings, section.alignment.values.take(header.name));
  has_moved_ |= only_strings_ || addresses_.is_reordered || section.alignment.has_other_padding;
  if (addresses_.is_reordered) gaps.clear();
  has_moved_ |= std::erase_if(gaps, [&](const Gap& gap) { return is_address(section, gap); }) > 0;
  const std::vector<Region> variables = regions_of(addresses_.a, header, gaps);
  std::vector<std::string> names;
  names.reserve(variables.size());
  for (const Region& variable : variables) names.push_back(variable.name);
  const std::string place =
      names.empty() ? std::string(header.name) : fmt::format("{}: {}", header.name, some_of(names, names.size()));
  const bool is_lined_up = !only_strings_ && !addresses_.is_reordered;
  if (is_lined_up && gaps.empty()) return;
  std::optional<Finding> rest =
      section.other_strings ? section.other_strings : explain_raw_values(section.a, section.b, gaps);
  if (!rest && !gaps.empty()) {
    rest = explain_gaps(section.a, section.b, gaps, variables);
    rest->rule = "elf.data";
  }
  if (!rest) return;
  rest->subject = header.name;
  rest->summary += ", in " + place;
  findings.push_back(std::move(*rest));
}

// When the order has changed, only variables with names can be paired.
Findings DataComparison::compare_variables() {
  const u64 size = pair_.a.file.word_size();
  std::vector<std::string> names;
  Finding finding("elf.data", Cause::content, "");
  for (const auto& [f, g] : pair_named(addresses_, false)) {
    const Blob x = addresses_.a.content(*f);
    const Blob y = addresses_.b.content(*g);
    if (f->size == g->size && x == y) continue;
    std::vector<Gap> gaps = x.empty() ? std::vector<Gap>{{{0, 0}, {0, 1}}} : align(x, y).gaps;
    std::erase_if(gaps, [&](const Gap& gap) {
      const u64 start = gap.a.offset / size * size;
      return f->size == g->size && gap.a.end() <= start + size && start + size <= std::min(x.size(), y.size()) &&
             addresses_.holds_address(x.read(start, size), y.read(start, size));
    });
    if (gaps.empty()) continue;
    names.push_back(f->label());
    if (finding.evidence.empty() && !x.empty() && !y.empty())
      finding.evidence = explain_gaps(x, y, gaps, {{f->label(), 0, f->size}}).evidence;
  }
  if (names.empty()) return {};
  finding.summary = fmt::format("{} changed: {}", counted(names.size(), "variable"), some_of(names, names.size()));
  return {finding};
}

Findings DataComparison::explain() {
  constexpr u64 largest_padding = 64;
  Findings findings;
  for (Section& section : sections_) explain(section, findings);
  if (addresses_.is_reordered && !only_strings_) append(findings, compare_variables());
  if (std::optional<Finding> order =
          addresses_.is_reordered ? find_other_order(pair_named(addresses_, false)) : std::nullopt)
    findings.push_back(std::move(*order));
  for (const auto& [a, b] : pair_.sections) {
    const u64 x = a->header.sh_size;
    const u64 y = b->header.sh_size;
    const bool is_unseen = !a->has_bytes() || addresses_.is_reordered;
    if (only_strings_ || kind_of(*a) != SectionKind::data || !is_unseen || (a->header.sh_flags & SHF_WRITE) == 0 ||
        std::max(x, y) - std::min(x, y) <= (addresses_.is_reordered ? largest_padding + x / 16 : 0))
      continue;
    Finding& finding =
        findings.emplace_back("elf.data-size", Cause::content, fmt::format("the size of {} differs", a->name));
    finding.sides(counted(x, "byte"), counted(y, "byte"));
  }
  return findings;
}

}  // namespace canon
