#include "verifier/detect/strings.h"

#include <ranges>
#include <unordered_map>

#include "support/text/regex.h"
#include "support/text/text.h"
#include "verifier/detect/line.h"

namespace canon {
namespace {

// Tables of numbers also hold short runs of printable bytes.
bool looks_like_words(std::string_view text) {
  static const Regex word("[a-z]{4}|[A-Z]{4}|\\d\\.\\d");
  const auto plain = static_cast<size_t>(std::ranges::count_if(
      text, [](char c) { return is_letter(c) || is_digit(c) || contains(" ./_-:=%\n", {&c, 1}); }));
  return text.size() >= 5 && 10 * plain >= 8 * text.size() && word.occurs_in(text);
}

// The bytes beside a string are often its length in front of it, or part of a number behind it.
std::string_view without_neighbors(std::string_view run) {
  const size_t ascii_end = static_cast<size_t>(
      std::find_if(run.rbegin(), run.rend(), [](char c) { return static_cast<u8>(c) < 0x80; }).base() - run.begin());
  if (ascii_end < run.size() && valid_utf8(run.substr(ascii_end)) != run.substr(ascii_end))
    run = run.substr(0, ascii_end);
  if (run.size() > 1 && static_cast<u8>(run[0]) == run.size() - 1) run.remove_prefix(1);
  return run;
}

void for_each_string(const Blob& data, const auto& visit) {
  constexpr size_t shortest = 4;
  constexpr size_t longest = 64 * kib;
  std::string run;
  data.stream([&](std::string_view chunk) {
    for (const char c : chunk) {
      if (is_text_byte(c) && (!run.empty() || static_cast<u8>(c) < 0x80) && run.size() < longest) {
        run += c;
        continue;
      }
      if (run.size() >= shortest) visit(without_neighbors(run));
      run.clear();
    }
  });
  if (run.size() >= shortest) visit(without_neighbors(run));
}

// Only hashes are kept, so memory stays small beside the data.
std::vector<std::string> strings_only_in(const Blob& data, const Blob& other) {
  constexpr size_t most = 5000;
  const std::hash<std::string_view> hash;
  std::vector<size_t> known;
  for_each_string(other, [&](std::string_view text) { known.push_back(hash(text)); });
  std::ranges::sort(known);
  std::vector<std::string> strings;
  for_each_string(data, [&](std::string_view text) {
    if (strings.size() < most && !std::ranges::binary_search(known, hash(text))) strings.emplace_back(text);
  });
  return strings;
}

std::string without_values(std::string_view text) { return masked(text, scan(text, Medium::binary)); }

// Many paths look alike once they are masked, so a string is tried against the first few.
bool take_partner(const std::string& text, std::vector<std::string*>& candidates, ValueFindings& values) {
  constexpr size_t most_tries = 8;
  for (size_t n = 0; n < std::min(most_tries, candidates.size()); ++n) {
    const auto candidate = candidates.end() - 1 - static_cast<std::ptrdiff_t>(n);
    LineChanges changes = compare_lines(text, **candidate, Medium::binary);
    if (!changes.rest.empty()) continue;
    values.add(std::move(changes.findings));
    (*candidate)->clear();
    candidates.erase(candidate);
    return true;
  }
  return false;
}

// A string's last name with an extension tells most paths apart.
std::string key_of(std::string_view text) {
  static const Regex file_name(R"(/([^/.]+\.[a-z]{1,4})$)");
  const auto match = file_name.search(text);
  return without_values(text) + std::string(match && !contains(text, "/tmp/cc") ? (*match)[1] : "");
}

}  // namespace

Finding StringChanges::unexplained(std::string_view rule) const {
  constexpr size_t most = 20;
  Finding finding(rule, Cause::content,
                  fmt::format("strings differ: {} only in A, {} only in B", only_a.size(), only_b.size()));
  const auto nth = [](const std::vector<std::string>& all, size_t i) {
    return i < all.size() ? std::string_view(all[i]) : "";
  };
  for (size_t i = 0; i < std::min(most, std::max(only_a.size(), only_b.size())); ++i)
    finding.excerpts(nth(only_a, i), nth(only_b, i));
  return finding;
}

StringChanges compare_strings(const Blob& a, const Blob& b) {
  StringChanges changes;
  std::vector<std::string> in_b = strings_only_in(b, a);
  std::unordered_map<std::string, std::vector<std::string*>> by_key;
  for (std::string& text : std::views::reverse(in_b)) by_key[key_of(text)].push_back(&text);
  for (std::string& text : strings_only_in(a, b)) {
    if (!take_partner(text, by_key[key_of(text)], changes.values) && looks_like_words(text))
      changes.only_a.push_back(std::move(text));
  }
  for (std::string& text : in_b) {
    if (looks_like_words(text)) changes.only_b.push_back(std::move(text));
  }
  return changes;
}

}  // namespace canon
