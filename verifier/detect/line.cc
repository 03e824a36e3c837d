// Each line is cut into tokens: the scanners' spans, words, and single other characters. A diff of the tokens, in which
// all spans of one kind count as equal, puts each value beside its counterpart.
#include "verifier/detect/line.h"

#include "support/text/regex.h"
#include "support/text/text.h"
#include "verifier/detect/diff.h"
#include "verifier/detect/order.h"

namespace canon {
namespace {

bool is_word_byte(char c) { return is_letter(c) || is_digit(c) || static_cast<u8>(c) >= 0x80; }

class Tokens {
 public:
  Tokens(std::string_view text, Medium medium) : text_(text), spans_(scan(text, medium)) {
    size_t next = 0;
    for (size_t at = 0; at < text.size();) {
      const size_t limit = next < spans_.size() ? spans_[next].start : text.size();
      const bool is_span = at == limit;
      size_t end = is_span ? spans_[next].end : at + 1;
      while (!is_span && end < limit && is_word_byte(text[at]) && is_word_byte(text[end])) ++end;
      starts_.push_back(at);
      keys_.push_back(is_span ? placeholder(spans_[next++].kind) : text.substr(at, end - at));
      at = end;
    }
    starts_.push_back(text.size());
  }

  const std::vector<std::string_view>& keys() const { return keys_; }
  std::string_view text(size_t start, size_t end) const {
    return text_.substr(starts_[start], starts_[end] - starts_[start]);
  }
  // The token has to be a span.
  Value value(size_t token) const {
    return {text_, spans_, *std::ranges::lower_bound(spans_, starts_[token], {}, &Span::start)};
  }
  // The tokens, with all that joins them to make up one word, such as a version.
  std::string_view whole_word(size_t start, size_t end) const {
    const auto joins = [](char c) { return is_word_byte(c) || contains(".+~-", c); };
    size_t first = starts_[start];
    size_t last = starts_[end];
    for (int n = 0; n < 64 && first > 0 && joins(text_[first - 1]); ++n) --first;
    for (int n = 0; n < 64 && last < text_.size() && joins(text_[last]); ++n) ++last;
    return text_.substr(first, last - first);
  }

 private:
  std::string_view text_;
  std::vector<Span> spans_;
  std::vector<std::string_view> keys_;
  std::vector<size_t> starts_;
};

Finding about_line(Finding finding, std::string subject, std::string_view a, std::string_view b) {
  finding.subject = std::move(subject);
  finding.group.emplace();
  finding.excerpts(trim(a), trim(b));
  return finding;
}

std::string with_ascii_quotes(std::string_view text) {
  static const Regex quote("\xE2\x80[\x98\x99\x9A\x9C\x9D\x9E]|\xC2[\xAB\xBB]|[`\"]");
  std::string plain(text);
  quote.replace_all(plain, "'");
  return plain;
}

std::optional<Finding> explain_locale(std::string_view a, std::string_view b) {
  if (is_ascii(a) && is_ascii(b)) return std::nullopt;
  if (to_utf8(std::string(a), "ISO-8859-1") == b || to_utf8(std::string(b), "ISO-8859-1") == a)
    return about_line({"text.encoding", Cause::locale, "the text is in another character encoding"}, "", a, b);
  if (with_ascii_quotes(a) != with_ascii_quotes(b)) return std::nullopt;
  return about_line({"text.quotes", Cause::locale, "the text has the quotation marks of another locale"}, "", a, b);
}

// Scanning costs time, so most of a long line's common start and end stays out of it.
void trim_common_ends(std::string_view& a, std::string_view& b) {
  constexpr size_t context = 512;
  const auto start = static_cast<size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
  a.remove_prefix(start - std::min(start, context));
  b.remove_prefix(start - std::min(start, context));
  const auto end = static_cast<size_t>(std::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend()).first - a.rbegin());
  a.remove_suffix(end - std::min(end, context));
  b.remove_suffix(end - std::min(end, context));
}

void add_hunk(const Tokens& x, const Tokens& y, const Hunk& hunk, LineChanges& changes) {
  static const Regex dirty("[-+.]dirty");
  const std::string_view removed = x.text(hunk.a_start, hunk.a_end);
  const std::string_view added = y.text(hunk.b_start, hunk.b_end);
  const std::string_view word_a = x.whole_word(hunk.a_start, hunk.a_end);
  const std::string_view word_b = y.whole_word(hunk.b_start, hunk.b_end);
  if ((removed.empty() && dirty.matches(added)) || (added.empty() && dirty.matches(removed))) {
    changes.findings.push_back(about_line(
        {"text.dirty", Cause::vcs_state, "the file says whether the checkout had changes"}, "<dirty>", word_a, word_b));
  } else if (hunk.removed() == 1 && hunk.added() == 1 && removed.size() >= 6) {
    changes.rest.emplace_back(removed, added);
  } else {
    changes.rest.emplace_back(word_a, word_b);
  }
}

}  // namespace

Findings explain_span(const Value& a, const Value& b) {
  if (a.span.kind != b.span.kind) return {};
  if (std::optional<Finding> finding = explain_value(a, b)) return {std::move(*finding)};
  if (a.span.kind != ValueKind::path) return {};
  LineChanges parts = compare_lines(a.str(), b.str(), Medium::path);
  return parts.rest.empty() ? std::move(parts.findings) : Findings();
}

LineChanges compare_lines(std::string_view a, std::string_view b, Medium medium) {
  if (a == b) return {};
  if (std::optional<Finding> finding = explain_locale(a, b)) return {{std::move(*finding)}, {}};
  if (medium != Medium::path && have_the_same_items(a, b)) {
    Finding finding("text.item-order", Cause::item_order, "the same items come in another order within a line");
    return {{about_line(std::move(finding), std::string(label_of_list(a, b)), a, b)}, {}};
  }
  trim_common_ends(a, b);
  const Tokens x(a, medium);
  const Tokens y(b, medium);
  const std::vector<Hunk> hunks = diff(x.keys(), y.keys());
  LineChanges changes;
  size_t common = 0;
  for_each_common(hunks, x.keys().size(), [&](size_t i, size_t j) {
    ++common;
    if (x.text(i, i + 1) == y.text(j, j + 1)) return;
    Findings findings = explain_span(x.value(i), y.value(j));
    if (findings.empty()) changes.rest.emplace_back(x.text(i, i + 1), y.text(j, j + 1));
    std::ranges::move(findings, std::back_inserter(changes.findings));
  });
  for (const Hunk& hunk : hunks) add_hunk(x, y, hunk, changes);
  // Two lines that have little in common are not counterparts, even if each holds a date.
  if (!changes.rest.empty() && !changes.findings.empty() && 4 * common < 3 * std::max(x.keys().size(), y.keys().size()))
    return {{}, {{std::string(a), std::string(b)}}};
  return changes;
}

}  // namespace canon
