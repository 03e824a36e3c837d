// Finds, in one text, the values that a build may have picked up from its surroundings.
//
// A span is only a candidate: most dates and paths in a file are meant to be there. It is evidence of a cause once the
// same place holds another value in a second build.
#pragma once

#include <string_view>
#include <vector>

#include "support/bytes/bytes.h"

namespace canon {

enum class ValueKind : u8 {
  pdf_id,         // both strings of a trailer's /ID
  recorded_flag,  // the directory in a prefix-map flag
  uname,
  commit,
  dirty_flag,
  search_path,
  home,
  path,
  uuid,
  date,
  tool_version,
  kernel,
  host,
  user,
  jobs,
  zone_name,
  locale_name,
  charset,
  year,
  unix_time,
  time_of_day,
  temporary_name,
  address,
  hex_id,
};

struct Span {
  ValueKind kind;
  size_t start;
  size_t end;

  std::string_view in(std::string_view text) const { return text.substr(start, end - start); }
};

enum class Medium : u8 {
  text,
  binary,  // A string may follow a length byte or another string directly, so a path can start anywhere.
  path,    // the parts of one path
};

// In order, and without overlaps.
std::vector<Span> scan(std::string_view text, Medium medium);
// Such as "<date>".
std::string_view placeholder(ValueKind kind);
// The text with a placeholder for each span that lies in it. `text` may be a start of the text that was scanned.
std::string masked(std::string_view text, const std::vector<Span>& spans);

constexpr bool is_text_byte(char c) {
  return static_cast<u8>(c) >= ' ' ? c != '\x7F' : c == '\t' || c == '\n' || c == '\r';
}

}  // namespace canon
