#include "support/text/calendar.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <ctime>

namespace canon {

namespace chrono = std::chrono;

i64 to_time(const Date& date) {
  const chrono::year_month month = chrono::year(date.year) / chrono::January + chrono::months(date.month - 1);
  const i64 days = chrono::sys_days(month / 1).time_since_epoch().count() + date.day - 1;
  return ((days * 24 + date.hour) * 60 + date.minute) * 60 + date.second;
}

Date to_date(i64 time) {
  constexpr i64 end_of_year_9999 = 253402300799;
  const chrono::sys_seconds moment{chrono::seconds(std::clamp(time, -end_of_year_9999, end_of_year_9999))};
  const auto midnight = chrono::floor<chrono::days>(moment);
  const chrono::year_month_day day(midnight);
  const auto seconds = static_cast<int>((moment - midnight).count());
  const auto number = [](auto field) { return static_cast<int>(static_cast<unsigned>(field)); };
  return {static_cast<int>(day.year()),
          number(day.month()),
          number(day.day()),
          seconds / 3600,
          seconds / 60 % 60,
          seconds % 60};
}

std::string format_time(i64 time) {
  const Date d = to_date(time);
  return fmt::format("{:04}-{:02}-{:02} {:02}:{:02}:{:02} UTC", d.year, d.month, d.day, d.hour, d.minute, d.second);
}

std::optional<i64> parse_mail_date(std::string_view text) {
  const std::string after_weekday(text.substr(text.find(',') + 1));
  std::tm fields{};
  if (::strptime(after_weekday.c_str(), " %d %b %Y %H:%M:%S %z", &fields) == nullptr) return std::nullopt;
  return to_time(
             {fields.tm_year + 1900, fields.tm_mon + 1, fields.tm_mday, fields.tm_hour, fields.tm_min, fields.tm_sec}) -
         fields.tm_gmtoff;
}

}  // namespace canon
