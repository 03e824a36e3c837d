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
  const auto plain = static_cast<size_t>(
      std::ranges::count_if(text, [](char c) { return is_letter(c) || is_digit(c) || contains(" ./_-:=%\n", c); }));
  return text.size() >= 5 && 10 * plain >= 8 * text.size() && word.occurs_in(text);
}

void for_each_string(const Blob& data, const auto& visit) {
  constexpr size_t shortest = 4;
  constexpr size_t longest = 64 * kib;
  const auto visit_run = [&](std::string_view rest) {
    while (rest.size() >= shortest) {
      std::string_view text = utf8_prefix(rest);
      rest.remove_prefix(std::min(text.size() + 1, rest.size()));
      // A string's length often stands in front of it, and may be a printable byte.
      if (text.size() >= shortest && static_cast<u8>(text[0]) == text.size() - 1) text.remove_prefix(1);
      if (text.size() >= shortest) visit(text);
    }
  };
  std::string run;
  data.stream([&](std::string_view chunk) {
    for (const char c : chunk) {
      if (is_text_byte(c) && run.size() < longest) {
        run += c;
      } else {
        visit_run(run);
        run.clear();
      }
    }
  });
  visit_run(run);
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
bool take_partner(const std::string& text, std::vector<std::string*>& candidates, StringChanges& strings) {
  constexpr size_t most_tries = 8;
  for (size_t n = 0; n < std::min(most_tries, candidates.size()); ++n) {
    const auto candidate = candidates.end() - 1 - static_cast<std::ptrdiff_t>(n);
    LineChanges changes = compare_lines(text, **candidate, Medium::binary);
    if (!changes.rest.empty()) continue;
    strings.values.add(std::move(changes.findings));
    strings.lengths.emplace(text.size(), (*candidate)->size());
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

// Compilers keep pieces of strings as constants of 16 bytes without a NUL, which then run into their neighbors.
// The last byte of a number in front of a string can do the same.
void drop_pieces_of(const Blob& other, std::vector<std::string>& strings) {
  constexpr size_t piece = 16;
  if (strings.empty() || strings.size() * other.size() > 64 * mib) return;
  const Blob bytes = other.loaded();
  std::erase_if(strings, [all = bytes.view()](std::string_view text) {
    return contains(all, text.substr(text.size() >= 12 ? 1 : 0)) ||
           (text.size() > piece && contains(all, text.substr(0, piece)) &&
            contains(all, std::string(text.substr(piece)) + '\0'));
  });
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
    if (!take_partner(text, by_key[key_of(text)], changes) && looks_like_words(text))
      changes.only_a.push_back(std::move(text));
  }
  for (std::string& text : in_b) {
    if (looks_like_words(text)) changes.only_b.push_back(std::move(text));
  }
  drop_pieces_of(b, changes.only_a);
  drop_pieces_of(a, changes.only_b);
  return changes;
}

}  // namespace canon
