#include "normalizers/shared/stamps.h"

#include <ctime>

#include "normalizers/shared/text_spans.h"
#include "support/text/calendar.h"
#include "support/text/regex.h"

namespace canon {
namespace {

constexpr i64 hour = 3600;

struct Spelling {
  const char* format;
  i64 doubt;  // how much later the instant may be, for lack of a zone, an hour or a day
};

constexpr auto spellings = std::to_array<Spelling>({
    {"D:%Y%m%d%H%M%S%z", 0},
    {"%a, %d %b %Y %H:%M:%S %z", 0},
    {"D:%Y%m%d%H%M%S", 12 * hour},
    {c_time, 12 * hour},
    {"%a %b %d %H:%M:%S %Z %Y", 12 * hour},
    {"%a %b %d %Y %H:%M:%S", 12 * hour},
    {"%Y/%m/%d %H:%M:%S", 12 * hour},
    {tex_time, 12 * hour},
    {"%a %b %d %Y", 36 * hour},
    {"%b %d, %Y", 36 * hour},
    {"%b, %d %Y", 36 * hour},
    {"%d %b %Y", 36 * hour},
    {"%m/%d/%Y", 36 * hour},
    {"%b %Y", (31 * 24 + 12) * hour},
});

// The latest time that the date could mean.
std::optional<i64> parse(std::string date) {
  static const Regex iso(R"(\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)? ?(?:Z|[+-]\d\d:?\d\d)?)?)");
  static const Regex pdf(R"(^(?:D:)?(\d{14})(?:(Z)(?:00'?00'?)?|([+-]\d\d)'?(\d\d)'?)?$)");
  static const Regex year(R"(\d{4})");
  if (iso.matches(date)) return parse_iso_date(date);
  if (!year.occurs_in(date)) return std::nullopt;
  pdf.replace_first(date, R"(D:\1\2\3\4)");
  for (const auto& [format, doubt] : spellings) {
    std::tm fields{};
    fields.tm_mday = 1;
    if (::strptime(date.c_str(), format, &fields) != date.c_str() + date.size()) continue;
    return to_time({fields.tm_year + 1900, fields.tm_mon + 1, fields.tm_mday, fields.tm_hour, fields.tm_min,
                    fields.tm_sec}) -
           fields.tm_gmtoff + doubt;
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> restamp(std::string_view date, const char* format, const Clock& clock) {
  constexpr size_t longest = 64;
  const std::optional<i64> time = date.size() < longest ? parse(std::string(date)) : std::nullopt;
  if (!time || !clock.replaces(*time)) return std::nullopt;
  const std::time_t epoch = clock.epoch;
  std::tm fields{};
  std::string text(longest, '\0');
  text.resize(std::strftime(text.data(), text.size(), format, ::gmtime_r(&epoch, &fields)));
  return text;
}

}  // namespace canon
