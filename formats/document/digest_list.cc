#include "formats/document/digest_list.h"

#include <array>

#include "support/text/path.h"
#include "support/text/regex.h"
#include "support/text/text.h"

namespace canon::digest_list {
namespace {

constexpr size_t shortest_token = 22;  // MD5 in base64

// The bytes of both base64 alphabets, which include the hex digits.
constexpr auto token_bytes = [] {
  std::array<bool, 256> table{};
  for (size_t i = 0; i < table.size(); ++i) {
    const auto c = static_cast<char>(i);
    table[i] = is_letter(c) || is_digit(c) || c == '+' || c == '/' || c == '-' || c == '_';
  }
  return table;
}();

bool is_token_byte(char c) { return token_bytes[static_cast<u8>(c)]; }

bool is_hex(std::string_view text) { return std::ranges::all_of(text, is_hex_digit); }

void find_hex(std::string_view run, const std::function<void(const Token&)>& visit) {
  for (size_t at = 0; at < run.size(); ++at) {
    const size_t start = at;
    while (at < run.size() && is_hex_digit(run[at])) ++at;
    const std::string_view digits = run.substr(start, at - start);
    if (const auto hash = digits.size() % 2 == 0 ? hash_of_size(digits.size() / 2) : std::nullopt)
      visit({*hash, from_hex(digits), digits});
  }
}

void find_base64(std::string_view text, size_t start, size_t end, const std::function<void(const Token&)>& visit) {
  constexpr size_t label_size = 7;
  const auto is_label = [&](size_t at) {
    return at < text.size() && text.substr(at).starts_with("sha") && hash_named(text.substr(at, label_size - 1));
  };
  if (text[start + label_size - 1] == '-' && is_label(start)) start += label_size;
  const size_t size = end - start;
  const std::optional<Hash> hash = hash_of_size(size * 3 / 4);
  if (!hash || size % 4 == 1) return;
  const size_t padding = padding_to(size, 4);
  const bool is_padded = padding > 0 && text.substr(end, padding) == std::string_view("==", padding);
  const std::string_view digits = text.substr(start, size);
  if ((is_padded || is_label(start - label_size)) && !is_hex(digits))
    visit({*hash, from_base64(digits), text.substr(start, size + (is_padded ? padding : 0))});
}

// sha256sum puts a backslash in front of a line whose name has escapes. `canon digest` also writes \t and \xNN.
std::string unescaped(std::string_view name) {
  std::string plain;
  for (size_t i = 0; i < name.size(); ++i) {
    const bool is_escape = name[i] == '\\' && i + 1 < name.size();
    if (is_escape) ++i;
    if (is_escape && name[i] == 'x' && i + 2 < name.size() && is_hex(name.substr(i + 1, 2))) {
      plain += from_hex(name.substr(i + 1, 2));
      i += 2;
    } else {
      const size_t control = is_escape ? std::string_view("nrt").find(name[i]) : std::string_view::npos;
      plain += control != std::string_view::npos ? std::string_view("\n\r\t")[control] : name[i];
    }
  }
  return plain;
}

// The layout of .sfv files, "NAME CRC", is too common to be taken for a checksum without the extension.
std::optional<Line> parse_sfv_line(std::string_view line) {
  static const Regex layout(R"((.*\S) +([0-9A-Fa-f]{8}))");
  const std::optional<Regex::Match> match = layout.match(line);
  return match ? std::optional(Line{std::string((*match)[2]), std::string((*match)[1])}) : std::nullopt;
}

}  // namespace

bool is_utf16(std::string_view head) {
  return head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF") ||
         (head.size() >= 4 && head[0] != '\0' && head[1] == '\0' && head[2] != '\0' && head[3] == '\0') ||
         (head.size() >= 4 && head[0] == '\0' && is_token_byte(head[1]) && head[2] == '\0' && is_token_byte(head[3]));
}

std::optional<Hash> hash_of_size(size_t size) {
  switch (size) {
    case 16: return Hash::md5;
    case 20: return Hash::sha1;
    case 28: return Hash::sha224;
    case 32: return Hash::sha256;
    case 48: return Hash::sha384;
    case 64: return Hash::sha512;
    default: return std::nullopt;
  }
}

void for_each_token(std::string_view text, const std::function<void(const Token&)>& visit) {
  // Each try reads backwards from where the shortest token would end, so most bytes of ordinary text are never read.
  for (size_t start = 0; start + shortest_token <= text.size();) {
    size_t end = start + shortest_token;
    size_t first = end;
    while (first > start && is_token_byte(text[first - 1])) --first;
    if (first > start) {
      start = first;
      continue;
    }
    while (end < text.size() && is_token_byte(text[end])) ++end;
    find_hex(text.substr(start, end - start), visit);
    // In a URL, "%3A" may stand right in front of a digest.
    if (start > 0 && text[start - 1] == '%' && is_hex(text.substr(start, end - start)))
      find_hex(text.substr(start + 2, end - start - 2), visit);
    find_base64(text, start, end, visit);
    start = end + 1;
  }
}

std::string spell_like(const Token& token, std::string_view value) {
  const std::string_view old = token.written;
  if (is_hex(old)) return old == lower(old) ? hex(value) : upper(hex(value));
  // Lists with padding mostly use the standard alphabet, and those without it the URL-safe one.
  const bool is_url_safe = old.find_first_of("-_") != std::string_view::npos ||
                           (old.find_first_of("+/=") == std::string_view::npos && old.size() % 4 != 0);
  std::string text = base64url(value);
  if (!is_url_safe) text = replace_all(replace_all(text, "-", "+"), "_", "/");
  text.resize(old.size(), '=');
  return text;
}

void for_each_window(const Blob& file, const std::function<void(std::string&)>& visit) {
  for (u64 at = 0; at < file.size();) {
    std::string window = file.from(at).head(mib);
    size_t cut = window.size() == mib ? window.rfind('\n') : window.size() - 1;
    if (cut == std::string::npos || cut < window.size() / 2) cut = window.find_last_of(" \",");
    if (cut != std::string::npos && cut >= window.size() / 2) window.resize(cut + 1);
    at += window.size();
    visit(window);
  }
}

std::optional<Line> parse_line(std::string_view line) {
  static const Regex gnu(R"(([0-9A-Fa-f]{32,128}) [ *](.+))");
  static const Regex bsd(R"([A-Za-z][\w/-]* ?\((.+)\) ?= ([0-9A-Fa-f]{32,128}))");
  line = without_line_ending(line);
  const bool has_escapes = line.starts_with('\\');
  if (has_escapes) line.remove_prefix(1);
  const auto make = [&](std::string_view digest, std::string_view name) {
    // "-" is what sha256sum calls its standard input.
    return Line{std::string(digest), has_escapes ? unescaped(name) : std::string(name == "-" ? "" : name)};
  };
  constexpr size_t crc_digits = 8;
  if (trim(line).size() >= crc_digits && is_hex(trim(line))) return make(trim(line), "");
  if (line.size() <= 32) return std::nullopt;
  if (const auto match = is_hex_digit(line[31]) ? gnu.match(line) : std::nullopt) return make((*match)[1], (*match)[2]);
  if (const auto match = contains(line, "= ") ? bsd.match(line) : std::nullopt) return make((*match)[2], (*match)[1]);
  return std::nullopt;
}

std::vector<Line> parse_checksum_file(std::string_view name, const Blob& content) {
  const bool is_sfv = has_extension(name, ".sfv");
  std::vector<Line> lines;
  const auto add_lines = [&](std::string_view text) {
    for (text = without_byte_order_mark(text); !text.empty();) {
      const std::string_view line = take_until(text, '\n');
      if (trim(line).empty() || line[0] == '#' || line[0] == ';') continue;
      std::optional<Line> parsed = is_sfv ? parse_sfv_line(trim(line)) : parse_line(line);
      // Several digests without names are some program's data.
      if (!parsed || (!lines.empty() && parsed->name.empty())) return false;
      lines.push_back(std::move(*parsed));
    }
    return true;
  };
  // The first lines rule out nearly every file, without a read of the rest.
  const std::string head = content.head(kib);
  if (contains(head, '\0') || !add_lines(std::string_view(head).substr(0, head.rfind('\n') + 1))) return {};
  if (lines.empty() && content.size() > mib) return {};
  lines.clear();
  bool is_list = true;
  for_each_window(content, [&](const std::string& text) { is_list = is_list && add_lines(text); });
  if (!is_list) return {};
  return lines;
}

std::vector<std::string_view> words_of(std::string_view text) {
  constexpr std::string_view separators{" \t\r\n\"'`=,:;()[]{}|<>*\\\0", 23};
  std::vector<std::string_view> words;
  for (size_t at = text.find_first_not_of(separators); at != std::string_view::npos;) {
    const size_t end = text.find_first_of(separators, at);
    words.push_back(text.substr(at, end - at));
    at = text.find_first_not_of(separators, end);
  }
  return words;
}

}  // namespace canon::digest_list
