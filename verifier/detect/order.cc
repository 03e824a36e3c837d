#include "verifier/detect/order.h"

#include <array>

#include "support/text/regex.h"
#include "support/text/text.h"

namespace canon {
namespace {

bool have_the_same_bytes(std::string_view a, std::string_view b) {
  if (a.size() != b.size()) return false;
  std::array<int, 256> counts{};
  for (size_t i = 0; i < a.size(); ++i) {
    ++counts.at(static_cast<u8>(a[i]));
    --counts.at(static_cast<u8>(b[i]));
  }
  return std::ranges::all_of(counts, [](int count) { return count == 0; });
}

// Consumes `rest` up to and with the closing bracket, and returns that text with the items of each list sorted.
std::string take_sorted(std::string_view& rest, char closing, int depth) {
  constexpr int deepest = 32;
  constexpr std::string_view openers = "{[(";
  std::vector<std::string> items(1);
  while (!rest.empty()) {
    const char c = rest[0];
    rest.remove_prefix(1);
    if (c == closing && depth > 0) break;
    if (c == ',') {
      items.emplace_back();
    } else if (const size_t kind = openers.find(c); kind != std::string_view::npos && depth < deepest) {
      items.back() += c + take_sorted(rest, "}])"[kind], depth + 1);
    } else {
      items.back() += c;
    }
  }
  for (std::string& item : items) item = trim(item);
  if (closing != ')') std::ranges::sort(items);
  return join(items, ",") + closing;
}

std::string with_sorted_items(std::string_view text) { return take_sorted(text, '\n', 0); }

// What stands in front of a list without brackets, such as "LIBS = ", and behind it.
void trim_label(std::string_view& a, std::string_view& b) {
  const std::string_view common(a.begin(), std::ranges::mismatch(a, b).in1);
  const size_t start = common.substr(0, common.find(',')).find_last_of(":=\"'>") + 1;
  a.remove_prefix(start);
  b.remove_prefix(start);
  const std::string_view end(std::mismatch(a.rbegin(), a.rend(), b.rbegin()).first.base(), a.end());
  const size_t last_item = end.rfind(',') + 1;
  const size_t closing = std::min(end.find_first_of("\"'<;", last_item), end.size());
  a.remove_suffix(end.size() - closing);
  b.remove_suffix(end.size() - closing);
}

// Words count as items if they look like names of files or options.
bool have_the_same_words(std::string_view a, std::string_view b) {
  static const Regex item(R"([\w$@+-]*[./_-][\w./$@+=-]*\w)");
  std::vector<std::string_view> x = split(trim(a), ' ');
  std::vector<std::string_view> y = split(trim(b), ' ');
  for (size_t i = 0; i < std::min(x.size(), y.size()); ++i) {
    if (x[i] != y[i] && !item.matches(x[i])) return false;
  }
  const bool is_long_enough = x.size() >= 3 && std::ranges::all_of(std::span(x).last(3), [](std::string_view word) {
                                return item.matches(word);
                              });
  std::ranges::sort(x);
  std::ranges::sort(y);
  return is_long_enough && x == y;
}

std::string_view differing_part(std::string_view a, std::string_view b) {
  const auto* start = std::ranges::mismatch(a, b).in1;
  return {start, std::max(start, std::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend()).first.base())};
}

std::string dictionary_key(std::string_view line) {
  std::string key = lower(line);
  std::erase_if(key, [](char c) { return !is_letter(c) && !is_digit(c); });
  return key;
}

}  // namespace

bool have_the_same_items(std::string_view a, std::string_view b) {
  if (!have_the_same_bytes(a, b)) return false;
  // A list of numbers is a table, in which the position counts.
  if (std::ranges::none_of(differing_part(a, b), is_letter) && !contains(a, "\"") && !contains(a, "'")) return false;
  if (with_sorted_items(a) == with_sorted_items(b)) return true;
  trim_label(a, b);
  return with_sorted_items(a) == with_sorted_items(b) || have_the_same_words(a, b);
}

std::string_view label_of_list(std::string_view a, std::string_view b) {
  constexpr size_t longest = 40;
  const std::string_view part = differing_part(a, b);
  const auto start = static_cast<size_t>(part.data() - a.data());
  std::vector<size_t> open;  // the brackets around all that differs
  size_t depth = 0;
  for (size_t at = 0; at < start + part.size(); ++at) {
    const bool opens = a[at] == '{' || a[at] == '[';
    if (opens && at < start) open.push_back(at);
    if (opens) ++depth;
    if ((a[at] == '}' || a[at] == ']') && depth > 0) --depth;
    if (depth < open.size()) open.pop_back();
  }
  const size_t end = open.empty() ? std::min(a.find_first_of("=:"), start) : open.back();
  const std::string_view label = a.substr(end - std::min(end, longest), std::min(end, longest));
  return trim(label.substr(label.find_last_of("{[,") + 1));
}

bool are_in_two_collations(std::span<const std::string_view> a, std::span<const std::string_view> b) {
  constexpr size_t fewest = 4;  // Fewer lines are often sorted by chance.
  if (std::ranges::is_sorted(b)) std::swap(a, b);
  const auto is_sorted_by = [&](std::string (*key)(std::string_view)) { return std::ranges::is_sorted(b, {}, key); };
  return a.size() >= fewest && std::ranges::is_sorted(a) && (is_sorted_by(dictionary_key) || is_sorted_by(lower));
}

}  // namespace canon
