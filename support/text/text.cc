#include "support/text/text.h"

#include <fmt/core.h>
#include <iconv.h>
#include <utf8proc.h>

#include <array>
#include <charconv>
#include <cstring>

namespace canon {
namespace {

struct Character {
  u32 code;
  size_t length;
};

std::optional<Character> decode_utf8(std::string_view text) {
  utf8proc_int32_t code = 0;
  const utf8proc_ssize_t length =
      utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
  return length > 0 ? std::optional(Character{static_cast<u32>(code), static_cast<size_t>(length)}) : std::nullopt;
}

// Control and format characters can move a terminal's cursor or reorder text. XML forbids U+FFFE and U+FFFF.
bool is_harmless(u32 code) {
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(code));
  return category != UTF8PROC_CATEGORY_CC && category != UTF8PROC_CATEGORY_CF && category != UTF8PROC_CATEGORY_ZL &&
         category != UTF8PROC_CATEGORY_ZP && code != 0xFFFE && code != 0xFFFF;
}

std::string escape(char byte) {
  switch (byte) {
    case '\n': return "\\n";
    case '\r': return "\\r";
    case '\t': return "\\t";
    default: return fmt::format("\\x{:02x}", static_cast<u8>(byte));
  }
}

std::string escape_unless(std::string_view text, bool (*is_allowed)(u32)) {
  std::string safe;
  while (!text.empty()) {
    const std::optional<Character> character = decode_utf8(text);
    const size_t length = character && is_allowed(character->code) ? character->length : 0;
    safe += length > 0 ? std::string(text.substr(0, length)) : escape(text[0]);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return safe;
}

}  // namespace

// string_view::find stops at each occurrence of the first byte, which is slow for a space or a common letter.
bool contains(std::string_view text, std::string_view part) {
  return part.empty() || (!text.empty() && ::memmem(text.data(), text.size(), part.data(), part.size()) != nullptr);
}

std::string lower(std::string_view text) {
  std::string lowered(text);
  std::ranges::transform(lowered, lowered.begin(), to_lower);
  return lowered;
}

std::string upper(std::string_view text) {
  std::string raised(text);
  for (char& c : raised) c = is_letter(c) ? static_cast<char>(to_lower(c) - 'a' + 'A') : c;
  return raised;
}

bool equal_ignoring_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, [](char x, char y) { return to_lower(x) == to_lower(y); });
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(space), text.size()));
  return text.substr(0, text.find_last_not_of(space) + 1);
}

std::string_view without_byte_order_mark(std::string_view text) {
  return text.substr(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
}

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view field = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(field.size() + 1, text.size()));
  return field;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> fields;
  while (!text.empty()) fields.push_back(take_until(text, separator));
  return fields;
}

std::vector<std::string_view> split_lines(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, std::min(text.find('\n'), text.size()) + 1));
    text.remove_prefix(lines.back().size());
  }
  return lines;
}

std::string_view without_line_ending(std::string_view line) {
  if (line.ends_with('\n')) line.remove_suffix(1);
  if (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string replaced;
  for (size_t at = text.find(from); !from.empty() && at != std::string_view::npos; at = text.find(from)) {
    replaced.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return replaced.append(text);
}

std::optional<u64> parse_number(std::string_view text, int base) {
  u64 value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

std::string hex(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  text.reserve(2 * bytes.size());
  for (const char byte : bytes) {
    text += digits[static_cast<u8>(byte) / 16];
    text += digits[static_cast<u8>(byte) % 16];
  }
  return text;
}

std::string from_hex(std::string_view digits) {
  std::string bytes(digits.size() / 2, '\0');
  for (size_t i = 0; i < bytes.size(); ++i)
    bytes[i] = static_cast<char>(parse_number(digits.substr(2 * i, 2), 16).value_or(0));
  return bytes;
}

std::string human_size(u64 size) {
  if (size < kib) return counted(size, "byte");
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  const size_t unit = (static_cast<size_t>(std::bit_width(size)) - 11) / 10;
  return fmt::format("{:.4g} {}", static_cast<double>(size) / static_cast<double>(kib << (10 * unit)), units.at(unit));
}

std::string counted(u64 count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string printable(std::string_view text) { return escape_unless(text, is_harmless); }

std::string valid_utf8(std::string_view text) {
  return escape_unless(text, [](u32) { return true; });
}

std::string shortened(std::string_view text, size_t most) {
  if (text.size() <= most) return std::string(text);
  for (int i = 0; i < 3 && most > 0 && (static_cast<u8>(text[most]) & 0xC0U) == 0x80; ++i) --most;
  return std::string(text.substr(0, most)) + "…";
}

std::string_view utf8_prefix(std::string_view text) {
  size_t size = 0;
  for (utf8proc_int32_t code = 0; size < text.size();) {
    const utf8proc_ssize_t step = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(&text[size]),
                                                   static_cast<utf8proc_ssize_t>(text.size() - size), &code);
    if (step <= 0) break;
    size += static_cast<size_t>(step);
  }
  return text.substr(0, size);
}

std::optional<std::string> to_utf8(std::string text, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) return std::nullopt;
  std::string result(3 * text.size(), '\0');
  char* in = text.data();
  char* out = result.data();
  size_t in_left = text.size();
  size_t out_left = result.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  result.resize(result.size() - out_left);
  return in_left == 0 ? std::optional(std::move(result)) : std::nullopt;
}

}  // namespace canon
