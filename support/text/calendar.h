// Dates in UTC, whatever TZ and the locale say.
#pragma once

#include <optional>

#include "support/bytes/bytes.h"

namespace canon {

struct Date {
  int year = 1970;
  int month = 1;
  int day = 1;
  int hour = 0;
  int minute = 0;
  int second = 0;
};

i64 to_time(const Date& date);
Date to_date(i64 time);
// "2020-01-02 03:04:05 UTC"
std::string format_time(i64 time);
// "Thu, 02 Jan 2020 03:04:05 +0100", as in mail and Debian changelogs.
std::optional<i64> parse_mail_date(std::string_view text);

}  // namespace canon
