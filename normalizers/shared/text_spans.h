// For the formats whose noise is a few stamps in otherwise untouched text.
#pragma once

#include "normalizers/engine/format.h"

namespace canon {

// As java.util.Date prints itself, for RE2: "Thu Jan 02 03:04:05 UTC 2020".
inline constexpr std::string_view java_date_pattern =
    R"((?:Mon|Tue|Wed|Thu|Fri|Sat|Sun) [A-Z][a-z]{2} \d\d \d\d:\d\d:\d\d [A-Za-z0-9+:-]{1,12} \d{4})";

// A date such as "2020-01-02", "2020-01-02 03:04+0100" or "2020-01-02T03:04:05Z", at the start of `text`.
// Without a zone or an hour, it gives the latest time that the date could mean.
std::optional<i64> parse_iso_date(std::string_view text);
// Overwrites the digits of such a date with the epoch's, if the clock replaces it. `date` points into `text`.
void fix_iso_date(std::string& text, std::string_view date, const Clock& clock);

// The whole file in memory. Throws Unsupported past 64 MiB.
std::string read_whole(const Blob& bytes);

// A file of which only the first 256 KiB are looked at.
struct Text {
  std::string head;
  Blob rest;
};
Text read_text(const Blob& bytes);
Blob write_text(const Text& text);

// Removes the first line from `rest`, and returns it with its ending. For Java, a lone CR ends one too.
std::string_view take_java_line(std::string_view& rest);

// Pieces of one text, in order.
using TextSpans = std::vector<std::string_view>;

// Records the spans that `find` gives, before and after `edit`.
void track_spans(Edits& edits, const Edits::Field& field, const std::function<TextSpans()>& find,
                 const Edits::Edit& edit);
// Erases the spans that `find` gives.
void erase_found(std::string& text, Edits& edits, const Edits::Field& field, const std::function<TextSpans()>& find);

}  // namespace canon
