// Two text files: what the build picked up, lines in another order, or else a short unified diff.
#include "support/text/text.h"

#include <fmt/core.h>

#include <unordered_map>

#include "verifier/causes/causes.h"
#include "verifier/causes/strings.h"

namespace canon {
namespace {

using Lines = std::vector<std::string_view>;
constexpr u64 largest_window = 8 * mib;
constexpr size_t most_evidence = 200;

// The part of two files around their differences. It begins and ends with whole lines where it can.
struct Window {
  std::string a;
  std::string b;
  u64 first_line = 1;
  bool complete = true;  // It holds every difference.
};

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

std::optional<Finding> variable_lines(const Lines& a, const Lines& b) {
  if (a.size() != b.size()) return std::nullopt;
  std::vector<TextPair> pairs;
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i] != b[i]) pairs.emplace_back(a[i], b[i]);
  }
  return explain_variable_text(pairs);
}

std::optional<Finding> reordered_lines(const Lines& a, const Lines& b, u64 first_line) {
  const auto sorted = [](const Lines& lines) {
    Lines bare;
    for (const std::string_view line : lines) bare.push_back(line.substr(0, line.find('\n')));
    std::ranges::sort(bare);
    return bare;
  };
  const auto [x, y] = std::ranges::mismatch(a, b);
  if (x == a.end() || y == b.end() || without_line_ending(*x) == without_line_ending(*y) || sorted(a) != sorted(b))
    return std::nullopt;
  Finding finding(Cause::line_order, "the same lines come in another order", usual_fix(Cause::line_order));
  finding.note(fmt::format("from line {}:", first_line + static_cast<u64>(x - a.begin())));
  add_excerpts(finding, without_line_ending(*x), without_line_ending(*y));
  finding.key = finding.summary;
  return finding;
}

// How many lines of each to skip until they agree again: the fewest in total. The search is as long as the change.
std::pair<size_t, size_t> find_agreement(std::span<const std::string_view> a, std::span<const std::string_view> b) {
  std::unordered_map<std::string_view, size_t> seen_a;
  std::unordered_map<std::string_view, size_t> seen_b;
  for (size_t n = 0; n < std::max(a.size(), b.size()); ++n) {
    if (n < a.size() && trim(a[n]).size() > 1) seen_a.emplace(a[n], n);
    if (n < b.size() && trim(b[n]).size() > 1) seen_b.emplace(b[n], n);
    if (n < a.size() && n < b.size() && a[n] == b[n]) return {n, n};
    if (n < a.size() && seen_b.contains(a[n])) return {n, seen_b[a[n]]};
    if (n < b.size() && seen_a.contains(b[n])) return {seen_a[b[n]], n};
  }
  return {a.size(), b.size()};
}

void add_hunk(Finding& finding, std::span<const std::string_view> removed, std::span<const std::string_view> added) {
  constexpr size_t most = 20;
  const auto bare = [](std::string_view line) { return line.substr(0, line.find('\n')); };
  const auto add = [&](Evidence::Kind kind, std::span<const std::string_view> lines,
                       std::span<const std::string_view> others, size_t i) {
    const std::string_view other = i < others.size() ? bare(others[i]) : "";
    std::string text = excerpt(bare(lines[i]), other);
    if (text.ends_with('\r') && other.ends_with('\r')) text.pop_back();
    if (!lines[i].ends_with('\n') && i < others.size() && others[i].ends_with('\n')) text += " (no final newline)";
    finding.evidence.push_back({kind, text});
  };
  // In groups, so that a report that shows only the first lines shows both sides.
  constexpr size_t group = 3;
  const size_t longest = std::max(removed.size(), added.size());
  for (size_t start = 0; start < std::min(longest, most); start += group) {
    for (size_t i = start; i < std::min(start + group, removed.size()); ++i)
      add(Evidence::Kind::removed, removed, added, i);
    for (size_t i = start; i < std::min(start + group, added.size()); ++i)
      add(Evidence::Kind::added, added, removed, i);
  }
  if (longest > round_up(most, group)) finding.note("…");
}

Finding unified_diff(const Lines& a, const Lines& b, const Window& window) {
  Finding finding(Cause::content, "");
  size_t only_a = 0;
  size_t only_b = 0;
  for (size_t i = 0, j = 0; i < a.size() || j < b.size();) {
    if (i < a.size() && j < b.size() && a[i] == b[j]) {
      ++i;
      ++j;
      continue;
    }
    auto [removed, added] = find_agreement(std::span(a).subspan(i), std::span(b).subspan(j));
    for (; removed > 0 && added > 0 && a[i + removed - 1] == b[j + added - 1]; --added) --removed;
    if (finding.evidence.size() < most_evidence) {
      const auto place = [&](size_t at, size_t count) {
        return fmt::format("{},{}", window.first_line + at - (count == 0 ? 1 : 0), count);
      };
      finding.note(fmt::format("@@ -{} +{} @@", place(i, removed), place(j, added)));
      add_hunk(finding, std::span(a).subspan(i, removed), std::span(b).subspan(j, added));
    }
    i += removed;
    j += added;
    only_a += removed;
    only_b += added;
  }
  finding.summary = fmt::format("text differs: {} only in A, {} only in B{}", counted(only_a, "line"), only_b,
                                window.complete ? "" : ", in the first 8 MiB that differ");
  return finding;
}

}  // namespace

bool is_text(const Blob& content) {
  const std::string head = content.head(8 * kib);
  const auto odd = static_cast<size_t>(
      std::ranges::count_if(head, [](char c) { return !is_text_byte(c) && c != '\x1B' && c != '\f'; }));
  return until_nul(head).size() == head.size() && odd <= head.size() / 20;
}

Finding explain_text(const Blob& a, const Blob& b) {
  const Window window = window_of(a, b);
  const Lines x = split_lines(window.a);
  const Lines y = split_lines(window.b);
  if (window.complete) {
    if (auto finding = reordered_lines(x, y, window.first_line)) return *finding;
    if (auto finding = variable_lines(x, y)) return *finding;
  }
  return unified_diff(x, y, window);
}

}  // namespace canon
