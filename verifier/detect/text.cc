// Two text files. A diff gives the lines that differ. Then each step takes away the lines that it accounts for: those
// that only moved, and those in which only values changed. What is left is shown as a unified diff.
#include "verifier/detect/text.h"

#include <set>
#include <unordered_map>

#include "support/text/text.h"
#include "verifier/detect/bytes.h"
#include "verifier/detect/diff.h"
#include "verifier/detect/line.h"
#include "verifier/detect/order.h"

namespace canon {
namespace {

using Lines = std::vector<std::string_view>;
using Indexes = std::vector<size_t>;
constexpr u64 largest_window = 8 * mib;

// The part of two files around their differences. It begins and ends with whole lines where it can.
struct Window {
  std::string a;
  std::string b;
  u64 first_line = 1;
  bool complete = true;  // It holds every difference.
};

Window window_of(const Blob& a, const Blob& b) {
  constexpr u64 margin = 4 * kib;
  const u64 prefix = common_prefix(a, b);
  const u64 suffix = common_suffix(a.from(prefix), b.from(prefix));
  u64 start = prefix - std::min(prefix, margin);
  if (start > 0) start += a.read(start, prefix - start).find('\n') + 1;
  const u64 skipped = suffix - std::min(suffix, margin);
  Window window;
  a.slice(0, start).stream(
      [&](std::string_view chunk) { window.first_line += static_cast<u64>(std::ranges::count(chunk, '\n')); });
  window.a = a.slice(start, a.size() - start - skipped).head(largest_window);
  window.b = b.slice(start, b.size() - start - skipped).head(largest_window);
  window.complete = std::max(a.size(), b.size()) - start - skipped <= largest_window;
  return window;
}

struct Side {
  explicit Side(std::string_view text) : whole(split_lines(text)), is_open(whole.size()) {
    lines.reserve(whole.size());
    for (const std::string_view line : whole) lines.push_back(line.ends_with('\n') ? without_line_ending(line) : line);
  }
  Indexes open_in(size_t start, size_t end) const {
    Indexes found;
    for (size_t i = start; i < end; ++i) {
      if (is_open[i]) found.push_back(i);
    }
    return found;
  }
  Indexes all_open() const { return open_in(0, lines.size()); }
  // For each line, the last one before it that is indented less.
  Lines headings() const {
    const auto indent = [](std::string_view line) { return line.find_first_not_of(" \t"); };
    Lines found;
    Lines open;
    for (const std::string_view line : lines) {
      while (!open.empty() && indent(open.back()) >= indent(line)) open.pop_back();
      found.push_back(open.empty() ? "" : trim(open.back()));
      if (!trim(line).empty()) open.push_back(line);
    }
    return found;
  }
  bool has_crlf(size_t line) const { return whole[line].ends_with("\r\n"); }

  Lines whole;
  Lines lines;                // without their endings
  std::vector<bool> is_open;  // The line differs, and no finding accounts for it yet.
};

class TextComparison {
 public:
  explicit TextComparison(const Window& window)
      : window_(window), a_(window.a), b_(window.b), hunks_(diff(a_.lines, b_.lines)) {
    for (const Hunk& hunk : hunks_) {
      for (size_t i = hunk.a_start; i < hunk.a_end; ++i) a_.is_open[i] = true;
      for (size_t j = hunk.b_start; j < hunk.b_end; ++j) b_.is_open[j] = true;
    }
    for_each_common(hunks_, a_.lines.size(), [this](size_t i, size_t j) { compare_endings(i, j); });
  }

  Findings run() {
    take_moved_lines();
    for (const Hunk& hunk : hunks_)
      take_values(a_.open_in(hunk.a_start, hunk.a_end), b_.open_in(hunk.b_start, hunk.b_end));
    Findings findings = values_.take();
    add_rest(findings);
    return findings;
  }

 private:
  void compare_endings(size_t i, size_t j) {
    if (a_.has_crlf(i) == b_.has_crlf(j) || !a_.whole[i].ends_with('\n') || !b_.whole[j].ends_with('\n') ||
        std::exchange(has_other_endings_, true))
      return;
    Finding finding("text.line-endings", Cause::line_endings, "the lines have other endings");
    finding.sides(a_.has_crlf(i) ? "CRLF" : "LF", b_.has_crlf(j) ? "CRLF" : "LF");
    values_.add(std::move(finding));
  }

  void close(size_t i, size_t j) {
    a_.is_open[i] = b_.is_open[j] = false;
    compare_endings(i, j);
  }

  // In a list over several lines, the last item has no comma.
  static std::string_view as_item(std::string_view line) {
    return line.ends_with(',') ? line.substr(0, line.size() - 1) : line;
  }

  void take_moved_lines() {
    constexpr size_t most_headings = 8;
    const Indexes open_a = a_.all_open();
    const Indexes open_b = b_.all_open();
    std::unordered_multimap<std::string_view, size_t> in_b;
    for (const size_t j : open_b) in_b.emplace(as_item(b_.lines[j]), j);
    std::vector<std::pair<size_t, size_t>> moved;
    i64 added_commas = 0;
    size_t substantial = 0;
    for (const size_t i : open_a) {
      const auto found = in_b.find(as_item(a_.lines[i]));
      if (found == in_b.end()) continue;
      added_commas += static_cast<i64>(b_.lines[found->second].size()) - static_cast<i64>(a_.lines[i].size());
      if (std::ranges::count_if(a_.lines[i], is_letter) >= 3) ++substantial;
      moved.emplace_back(i, found->second);
      in_b.erase(found);
    }
    // Any edit of code has a few blank lines and braces on both sides.
    const size_t most = std::max(open_a.size(), open_b.size());
    if (moved.empty() || added_commas != 0 || (moved.size() < most && 2 * substantial < most)) return;
    if (std::ranges::all_of(moved, [](const auto& pair) { return pair.first == pair.second; })) return;
    const Lines headings_a = a_.headings();
    const Lines headings_b = b_.headings();
    std::set<std::string_view> headings;
    for (const auto& [i, j] : moved) headings.insert({headings_a[i], headings_b[j]});
    if (headings.size() > most_headings) headings = {"many places"};
    Finding finding = describe_move(moved);
    for (const std::string_view heading : headings) {
      finding.subject = shortened(heading, 40);
      values_.add(finding);
    }
    for (const auto& [i, j] : moved) close(i, j);
  }

  Finding describe_move(const std::vector<std::pair<size_t, size_t>>& moved) const {
    const size_t start = hunks_[0].a_start;
    const bool are_items =
        std::ranges::any_of(moved, [&](const auto& pair) { return a_.lines[pair.first] != b_.lines[pair.second]; });
    Finding finding("text.line-order", Cause::line_order, "the same lines come in another order");
    if (are_items) finding = {"text.line-order", Cause::item_order, "the same items of a list come in another order"};
    if (are_in_two_collations(a_.lines, b_.lines))
      finding = {"text.line-order", Cause::locale, "the same lines are sorted by the rules of another locale"};
    finding.group.emplace();
    finding.evidence.push_back({Evidence::Kind::place, fmt::format("from line {}:", window_.first_line + start)});
    finding.excerpts(a_.lines[std::min(start, a_.lines.size() - 1)], b_.lines[std::min(start, b_.lines.size() - 1)]);
    return finding;
  }

  void take_values(const Indexes& in_a, const Indexes& in_b) {
    if (in_a.size() == in_b.size()) {
      for (size_t n = 0; n < in_a.size(); ++n) take_line(in_a[n], in_b[n]);
      return;
    }
    words_are_complete_ = false;
    if (in_a.empty() || in_b.empty() || in_a.size() + in_b.size() > patience_) return;
    patience_ -= (in_a.size() + in_b.size()) / 2;
    // Lines were also added or removed here, so counterparts are those that are equal but for their values.
    const auto masked_lines = [](const Side& side, const Indexes& indexes) {
      std::vector<std::string> all;
      for (const size_t i : indexes) all.push_back(masked(side.lines[i], scan(side.lines[i], Medium::text)));
      return all;
    };
    const std::vector<std::string> x = masked_lines(a_, in_a);
    const std::vector<std::string> y = masked_lines(b_, in_b);
    for_each_common(diff(Lines(x.begin(), x.end()), Lines(y.begin(), y.end())), x.size(),
                    [&](size_t i, size_t j) { take_line(in_a[i], in_b[j]); });
  }

  void take_line(size_t i, size_t j) {
    if (patience_ == 0) {
      words_are_complete_ = false;
      return;
    }
    LineChanges changes = compare_lines(a_.lines[i], b_.lines[j]);
    if (moved_values_.are_among(changes.findings)) changes = {{}, {WordChange(a_.lines[i], b_.lines[j])}};
    values_.add(std::move(changes.findings));
    if (changes.rest.empty()) return close(i, j);
    --patience_;
    std::ranges::move(changes.rest, std::back_inserter(words_));
  }

  void add_hunk(Finding& finding, const Hunk& hunk) const {
    constexpr size_t most_evidence = 200;
    constexpr size_t most_lines = 21;
    constexpr size_t group = 3;  // A report that shows only the first lines still shows both sides.
    const Indexes removed = a_.open_in(hunk.a_start, hunk.a_end);
    const Indexes added = b_.open_in(hunk.b_start, hunk.b_end);
    const size_t longest = std::max(removed.size(), added.size());
    if (longest == 0 || finding.evidence.size() > most_evidence) return;
    const auto place = [&](const Indexes& lines, size_t start) {
      return fmt::format("{},{}", window_.first_line + (lines.empty() ? start - 1 : lines[0]), lines.size());
    };
    finding.evidence.push_back({Evidence::Kind::place, fmt::format("@@ -{} +{} @@", place(removed, hunk.a_start),
                                                                   place(added, hunk.b_start))});
    const auto line = [](const Side& side, const Indexes& lines, size_t n) {
      return n < lines.size() ? side.lines[lines[n]] : "";
    };
    for (size_t start = 0; start < std::min(longest, most_lines); start += group) {
      for (size_t n = start; n < std::min(start + group, removed.size()); ++n)
        finding.evidence.push_back({Evidence::Kind::removed, excerpt(line(a_, removed, n), line(b_, added, n))});
      for (size_t n = start; n < std::min(start + group, added.size()); ++n)
        finding.evidence.push_back({Evidence::Kind::added, excerpt(line(b_, added, n), line(a_, removed, n))});
    }
    if (longest > most_lines) finding.note("…");
  }

  void add_rest(Findings& findings) {
    const size_t only_a = a_.all_open().size();
    const size_t only_b = b_.all_open().size();
    const bool is_cut_otherwise = window_.complete && !window_.a.empty() && !window_.b.empty() &&
                                  window_.a.ends_with('\n') != window_.b.ends_with('\n');
    if (only_a + only_b == 0 && window_.complete && !is_cut_otherwise) return;
    Finding finding("text.content", Cause::content,
                    fmt::format("text differs: {} only in A, {} only in B{}", counted(only_a, "line"), only_b,
                                window_.complete ? "" : ", in the first 8 MiB that differ; the rest was not examined"));
    for (const Hunk& hunk : hunks_) add_hunk(finding, hunk);
    if (is_cut_otherwise) {
      if (only_a + only_b == 0) finding.summary = "the end of the text differs";
      finding.note(fmt::format("{} has no final newline", window_.a.ends_with('\n') ? "B" : "A"));
    } else if (words_are_complete_ && window_.complete) {
      finding.words = std::move(words_);
    }
    findings.push_back(std::move(finding));
  }

  const Window& window_;
  Side a_;
  Side b_;
  std::vector<Hunk> hunks_;
  MovedValues moved_values_{window_.a, window_.b};
  ValueFindings values_;
  std::vector<WordChange> words_;
  bool words_are_complete_ = true;
  bool has_other_endings_ = false;
  size_t patience_ = 2000;  // how many more unexplained lines are searched for values
};

}  // namespace

bool is_text(const Blob& content) {
  const std::string head = content.head(8 * kib);
  const auto odd = static_cast<size_t>(
      std::ranges::count_if(head, [](char c) { return !is_text_byte(c) && !contains("\x1B\f\b", c); }));
  return until_nul(head).size() == head.size() && odd <= head.size() / 20;
}

std::optional<Blob> decode_utf16(const Blob& content) {
  if (!is_one_of(content.head(2), {"\xFF\xFE", "\xFE\xFF"}) || content.size() > 16 * mib) return std::nullopt;
  std::optional<std::string> text = to_utf8(content.str(), "UTF-16");
  return text ? std::optional(Blob(std::move(*text))) : std::nullopt;
}

Findings explain_text(const Blob& a, const Blob& b) {
  const Window window = window_of(a, b);
  Findings findings = TextComparison(window).run();
  if (findings.empty() && a != b) findings.push_back(explain_bytes(a, b, {}));
  return findings;
}

}  // namespace canon
