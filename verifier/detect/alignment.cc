// The walk goes through both sides at once. At each byte that differs it tries, in this order:
//
// 1. A length, followed by a string of that length in which only values changed, as in Java classes and pyc files.
// 2. A value within the run of text around the byte. This needs no NUL at the string's ends.
// 3. NULs on one side only, which pad a string of another length.
// 4. A gap: a few bytes that were replaced, or else all up to the next place at which both sides agree.
//
// While both sides have the same size and no string has changed its length, nothing is ever taken to have moved.
#include "verifier/detect/alignment.h"

#include <unordered_map>

#include "support/text/text.h"
#include "verifier/detect/line.h"

namespace canon {
namespace {

constexpr u64 largest_window = 16 * mib;

class Walk {
 public:
  Walk(std::string_view a, std::string_view b, u64 base, Alignment& out)
      : a_(a), b_(b), base_(base), out_(out), may_move_(a.size() != b.size()) {}

  void run() {
    constexpr size_t most_gaps = 200'000;
    while (out_.gaps.size() < most_gaps) {
      common_ = static_cast<size_t>(std::ranges::mismatch(a_.substr(i_), b_.substr(j_)).in1 - a_.begin()) - i_;
      i_ += common_;
      j_ += common_;
      if (i_ == a_.size() && j_ == b_.size()) return;
      if (!take_counted_string() && !take_value() && !take_padding() && !take_gap()) break;
    }
    add_gap(a_.size() - i_, b_.size() - j_);
  }

 private:
  void advance(size_t in_a, size_t in_b) {
    i_ += in_a;
    j_ += in_b;
    if (in_a == in_b) return;
    may_move_ = true;
    out_.shifts.insert(static_cast<i64>(j_) - static_cast<i64>(i_));
  }

  void add_gap(size_t in_a, size_t in_b) {
    if (in_a + in_b > 0) out_.gaps.push_back({{base_ + i_, in_a}, {base_ + j_, in_b}});
    advance(in_a, in_b);
    is_after_value_ = false;
  }

  static std::string_view counted_string(std::string_view data, size_t at, size_t width, std::endian order) {
    if (!fits(at, width, data.size())) return {};
    const u64 size = load_word(data, at, width, order);
    if (size < 4 || size > 64 * kib || !fits(at + width, size, data.size())) return {};
    const std::string_view text = data.substr(at + width, size);
    return std::ranges::all_of(text, is_text_byte) && utf8_prefix(text) == text ? text : std::string_view();
  }

  bool take_counted_string() {
    constexpr auto fields =
        std::to_array<std::pair<size_t, std::endian>>({{4, big}, {4, little}, {2, big}, {2, little}, {1, little}});
    for (const auto& [width, order] : fields) {
      for (size_t back = 0; back < width && back <= common_ && patience_ > 0; ++back) {
        const std::string_view x = counted_string(a_, i_ - back, width, order);
        const std::string_view y = x.empty() ? x : counted_string(b_, j_ - back, width, order);
        // In plain text, any letter would pass for a length.
        if (y.empty() || (width == 1 && is_within_text())) continue;
        LineChanges changes = compare_lines(x, y, Medium::binary);
        if (changes.rest.empty() && !changes.findings.empty() && !moved_values_.are_among(changes.findings)) {
          accept(std::move(changes.findings), x, y);
          advance(width - back + x.size(), width - back + y.size());
          return true;
        }
        --patience_;
      }
    }
    return false;
  }

  bool is_within_text() const {
    return i_ >= 3 && std::ranges::all_of(a_.substr(i_ - 3, 3), [](char c) { return c >= ' '; });
  }

  static std::string_view text_around(std::string_view data, size_t at) {
    size_t start = at;
    size_t end = at;
    while (start > 0 && at - start < 300 && is_text_byte(data[start - 1])) --start;
    while (end < data.size() && end - at < kib && is_text_byte(data[end])) ++end;
    std::string_view text = utf8_prefix(data.substr(start, end - start));
    while (start + text.size() < at) {
      start += text.size() + 1;
      text = utf8_prefix(data.substr(start, end - start));
    }
    return text;
  }

  bool take_value() {
    const std::string_view x = text_around(a_, i_);
    const std::string_view y = text_around(b_, j_);
    if (x.size() < 6 || y.size() < 6 || patience_ == 0) return false;
    const size_t at_x = i_ - static_cast<size_t>(x.data() - a_.data());
    const size_t at_y = j_ - static_cast<size_t>(y.data() - b_.data());
    const std::vector<Span> spans_x = scan(x, Medium::binary);
    const std::vector<Span> spans_y = spans_x.empty() ? spans_x : scan(y, Medium::binary);
    for (const Span& p : spans_x) {
      if (p.start > at_x || p.end < at_x || at_x - p.start > std::min(common_, at_y)) continue;
      const auto q = std::ranges::find(spans_y, at_y - (at_x - p.start), &Span::start);
      if (q == spans_y.end() || q->end < at_y || p.in(x) == q->in(y)) continue;
      Findings findings = explain_span({x, spans_x, p}, {y, spans_y, *q});
      if (findings.empty() || moved_values_.are_among(findings)) continue;
      accept(std::move(findings), x, y);
      advance(p.end - at_x, q->end - at_y);
      return true;
    }
    --patience_;
    return false;
  }

  void accept(Findings findings, std::string_view x, std::string_view y) {
    out_.values.add(std::move(findings));
    out_.lengths.emplace(x.size(), y.size());
    is_after_value_ = true;
  }

  // How well the next bytes agree, if each side skips some. NULs agree too easily to count.
  int agreement(size_t skip_a, size_t skip_b) const {
    const std::string_view x = a_.substr(i_ + skip_a, 64);
    const std::string_view y = b_.substr(j_ + skip_b, 64);
    int score = x.size() == y.size() ? 0 : -1;
    for (size_t n = 0; n < std::min(x.size(), y.size()); ++n) score += x[n] != y[n] ? -1 : int{x[n] != '\0'};
    return score;
  }

  bool take_padding() {
    const auto nuls = [](std::string_view rest) { return std::min(rest.find_first_not_of('\0'), rest.size()); };
    if (!may_move_) return false;
    const size_t in_a = nuls(a_.substr(i_, 64 * kib));
    const size_t in_b = nuls(b_.substr(j_, 64 * kib));
    const bool is_at_end = i_ + in_a == a_.size() && j_ + in_b == b_.size();
    if (in_a == in_b) return false;
    if (!is_at_end && best_skip(in_a, in_b) == 0) return false;
    const size_t skip = is_at_end ? in_a + in_b : best_skip(in_a, in_b);
    advance(in_a > 0 ? skip : 0, in_b > 0 ? skip : 0);
    // A string in a field of fixed size takes up NULs, or leaves them.
    if (!is_after_value_ || i_ != j_) out_.has_other_padding = true;
    return true;
  }

  // One side has no NULs here. What follows the padding on the other may start with NULs of its own.
  size_t best_skip(size_t in_a, size_t in_b) const {
    size_t best = 0;
    int best_score = std::max(agreement(0, 0), -16);
    for (size_t skip = in_a + in_b; skip > 0 && skip + 8 > in_a + in_b; --skip) {
      const int score = agreement(in_a > 0 ? skip : 0, in_b > 0 ? skip : 0);
      if (score > best_score) std::tie(best, best_score) = std::tie(skip, score);
    }
    // Other padding behind the next string spoils the score, so that string is also tried alone.
    constexpr size_t shortest = 8;
    const std::string_view next = a_.substr(i_ + in_a, shortest);
    const bool is_same_string =
        next.size() == shortest && std::ranges::all_of(next, is_text_byte) && next == b_.substr(j_ + in_b, shortest);
    return best == 0 && is_same_string ? in_a + in_b : best;
  }

  size_t differing_run() const {
    size_t size = 0;
    while (i_ + size < a_.size() && j_ + size < b_.size() && a_[i_ + size] != b_[j_ + size]) ++size;
    return size;
  }

  bool take_gap() {
    const size_t run = differing_run();
    if (run == 0) return false;
    if (!may_move_ || i_ < in_place_until_ || (run <= 8 && agreement(0, 0) > -20)) {
      add_gap(run, run);
      return true;
    }
    const auto skips = searches_left_-- > 0 ? find_agreement() : std::nullopt;
    if (!skips) return false;
    if (skips->first == skips->second)
      in_place_until_ = i_ + skips->first;
    else
      add_gap(skips->first, skips->second);
    return true;
  }

  // How far each side is from the nearest 16 bytes that both have. Only every fourth place in B is indexed.
  std::optional<std::pair<size_t, size_t>> find_agreement() const {
    constexpr size_t anchor = 16;
    constexpr size_t farthest = 256 * kib;
    const std::string_view x = a_.substr(i_);
    const std::string_view y = b_.substr(j_);
    std::unordered_map<std::string_view, size_t> in_x;
    std::unordered_map<std::string_view, size_t> in_y;
    const auto match = [&](std::string_view side, size_t n, auto& own, const auto& other) {
      const std::string_view bytes = n + anchor <= side.size() ? side.substr(n, anchor) : std::string_view();
      if (all_zero(bytes)) return std::optional<size_t>();
      if (n % 4 == 0) own.try_emplace(bytes, n);
      const auto found = other.find(bytes);
      return found == other.end() ? std::nullopt : std::optional(found->second);
    };
    const auto backed_up = [&](size_t p, size_t q) {
      for (; p > 0 && q > 0 && x[p - 1] == y[q - 1]; --q) --p;
      return std::pair(p, q);
    };
    for (size_t n = 0; n < std::min(farthest, std::max(x.size(), y.size())); ++n) {
      if (n + anchor <= std::min(x.size(), y.size()) && x.substr(n, anchor) == y.substr(n, anchor))
        return std::pair(n, n);
      if (const auto q = match(x, n, in_x, in_y)) return backed_up(n, *q);
      if (const auto p = match(y, n, in_y, in_x)) return backed_up(*p, n);
    }
    return x.size() == y.size() ? std::optional(std::pair(x.size(), y.size())) : std::nullopt;
  }

  std::string_view a_;
  std::string_view b_;
  u64 base_;
  Alignment& out_;
  MovedValues moved_values_{a_, b_};
  size_t i_ = 0;
  size_t j_ = 0;
  size_t common_ = 0;  // how many equal bytes lie just before i_ and j_
  size_t in_place_until_ = 0;
  bool may_move_;
  bool is_after_value_ = false;
  size_t patience_ = 1000;  // how many more strings are scanned in vain
  int searches_left_ = 200;
};

void walk(const Blob& a, const Blob& b, u64 base, Alignment& out) {
  const Blob x = a.loaded();
  const Blob y = b.loaded();
  Walk(x.view(), y.view(), base, out).run();
}

}  // namespace

Alignment align(const Blob& a, const Blob& b) {
  constexpr u64 margin = kib;
  Alignment alignment;
  const u64 prefix = common_prefix(a, b);
  const u64 suffix = common_suffix(a.from(prefix), b.from(prefix));
  u64 start = prefix - std::min(prefix, margin);
  const u64 end_a = a.size() - (suffix - std::min(suffix, margin));
  const u64 end_b = b.size() - (a.size() - end_a);
  if (std::max(end_a, end_b) - start <= largest_window) {
    walk(a.slice(start, end_a - start), b.slice(start, end_b - start), start, alignment);
    return alignment;
  }
  // Large data is read a piece at a time, which works only as long as nothing has moved.
  while (end_a == end_b && start < end_a && alignment.shifts.empty() && alignment.gaps.size() < 1000) {
    const u64 size = std::min(largest_window / 4, end_a - start);
    walk(a.slice(start, size), b.slice(start, size), start, alignment);
    start += size;
  }
  if (start < std::max(end_a, end_b)) alignment.gaps.push_back({{start, end_a - start}, {start, end_b - start}});
  return alignment;
}

}  // namespace canon
