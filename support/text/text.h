// Text helpers that do not depend on the locale.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

#include "support/bytes/bytes.h"

namespace canon {

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr char to_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }
constexpr bool is_letter(char c) { return to_lower(c) >= 'a' && to_lower(c) <= 'z'; }
constexpr bool is_hex_digit(char c) { return is_digit(c) || (to_lower(c) >= 'a' && to_lower(c) <= 'f'); }
inline bool contains(std::string_view text, char c) { return text.find(c) != std::string_view::npos; }
bool contains(std::string_view text, std::string_view part);
inline bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return static_cast<u8>(c) < 0x80; });
}
inline bool is_one_of(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, text) != choices.end();
}

std::string lower(std::string_view text);
std::string upper(std::string_view text);
bool equal_ignoring_case(std::string_view a, std::string_view b);
std::string_view trim(std::string_view text);
std::string_view without_byte_order_mark(std::string_view text);
// Removes the first field and its separator from `text`, and returns the field.
std::string_view take_until(std::string_view& text, char separator);
std::vector<std::string_view> split(std::string_view text, char separator);
// Each line keeps its ending.
std::vector<std::string_view> split_lines(std::string_view text);
std::string_view without_line_ending(std::string_view line);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

std::string join(const auto& items, std::string_view separator) { return fmt::to_string(fmt::join(items, separator)); }

// The whole text must be digits of `base`.
std::optional<u64> parse_number(std::string_view text, int base = 10);
std::string hex(std::string_view bytes);
// `digits` holds an even number of hex digits.
std::string from_hex(std::string_view digits);
std::string human_size(u64 size);
// "1 file", "2 files".
std::string counted(u64 count, std::string_view noun);

// Valid UTF-8 without control or direction-changing characters: those, and invalid bytes, become escapes.
std::string printable(std::string_view text);
// The longest start of the text that is valid UTF-8.
std::string_view utf8_prefix(std::string_view text);
// Escapes only the invalid bytes.
std::string valid_utf8(std::string_view text);
// The text in UTF-8. None when it is not valid in `encoding`, which is a name that iconv knows.
std::optional<std::string> to_utf8(std::string text, const char* encoding);
// At most about `most` bytes, cut between characters.
std::string shortened(std::string_view text, size_t most);

}  // namespace canon
