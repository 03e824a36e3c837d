// Dates and times as people and programs spell them.
#pragma once

#include <optional>
#include <string>

#include "support/text/calendar.h"

namespace canon {

// Regular expressions without groups. The first matches a date with or without its time, and the second a date that
// is only digits, such as 20240304 or 20240304T050607Z.
const std::string& date_pattern();
const std::string& compact_date_pattern();

struct SpelledDate {
  Date date;
  bool has_day = true;
  bool has_time = false;
  bool has_seconds = false;
  std::string zone;           // as it is written
  std::optional<i64> offset;  // of that zone in seconds, if canon knows it
};

// `text` matches one of the patterns. What it leaves out stays as in a new Date.
SpelledDate parse_spelled_date(std::string_view text);

}  // namespace canon
