#include "verifier/audit/times.h"

#include "support/text/regex.h"
#include "support/text/text.h"
#include "verifier/scan/dates.h"

namespace canon {
namespace {

constexpr i64 hour = 3600;
constexpr i64 day = 24 * hour;

// The instants that a local time can stand for, in any zone.
Period in_any_zone(Period local) { return {local.first - 14 * hour, local.last + 12 * hour}; }

Period local_period(const SpelledDate& spelled) {
  const i64 start = to_time(spelled.date);
  const i64 length = spelled.has_seconds ? 1 : spelled.has_time ? 60 : spelled.has_day ? day : 31 * day;
  return {start, start + length - 1};
}

bool is_build_date(const SpelledDate& spelled, const BuildOrigin& origin) {
  const Period local = local_period(spelled);
  const Period instants =
      spelled.offset ? Period{local.first - *spelled.offset, local.last - *spelled.offset} : in_any_zone(local);
  if (!instants.overlaps(*origin.period)) return false;
  if (!origin.source_date) return true;
  const i64 source = *origin.source_date;
  if (!spelled.has_time) return !instants.overlaps({source, source});
  // Zones differ by multiples of a quarter of an hour. What is older than the source's date came with the source.
  constexpr i64 quarter = hour / 4;
  const bool is_source_date = in_any_zone(local).overlaps({source, source}) &&
                              ((source - local.first) % quarter + quarter) % quarter <= local.last - local.first;
  return !is_source_date && instants.last > source;
}

// Most copyright years are typed by hand. Only one that is later than the source cannot be.
bool is_build_year(const Value& value, const BuildOrigin& origin) {
  static const Regex label(R"((?i)(?:build|compile).?year|(?:built|compiled|generated|configured|packaged) in )");
  const auto year = static_cast<int>(parse_number(value.str().substr(value.str().size() - 4)).value_or(0));
  if (year < to_date(origin.period->first).year || year > to_date(origin.period->last).year) return false;
  return origin.source_date ? to_date(*origin.source_date + day).year < year : label.occurs_in(value.before());
}

// "04/03/2024" is in March in one country, and in April in another.
std::optional<SpelledDate> other_reading(std::string_view text, SpelledDate spelled) {
  if (text.find('/') > 2 || spelled.date.day > 12) return std::nullopt;
  std::swap(spelled.date.day, spelled.date.month);
  return spelled;
}

}  // namespace

std::vector<std::string> time_needles(const Period& period) {
  const Period local = period.widened(14 * hour);
  std::vector<std::string> needles;
  for (int year = to_date(local.first).year; year <= to_date(local.last).year; ++year)
    needles.push_back(fmt::format(R"({}|/\d\d/{:02}\b)", year, year % 100));
  constexpr i64 step = 100'000;
  for (i64 start = period.first / step; start <= period.last / step; ++start)
    needles.push_back(fmt::format(R"({}\d{{5}})", start));
  return needles;
}

std::string unusual_dates(const BuildOrigin& origin) {
  if (!origin.period) return "";
  std::vector<std::string> spellings;
  const Period local = origin.period->widened(14 * hour);
  for (i64 start = local.first / day * day; start <= local.last; start += day) {
    SpelledDate spelled;
    spelled.date = to_date(start);
    if (!is_build_date(spelled, origin)) continue;
    spellings.push_back(fmt::format(R"({0}\.{1:02}\.{2:02}|{1:02}-{2:02}-{0}|{2:02}-{1:02}-{0}|git{0}{1:02}{2:02})",
                                    spelled.date.year, spelled.date.month, spelled.date.day));
  }
  return join(spellings, "|");
}

bool is_build_time(const Value& value, const BuildOrigin& origin) {
  if (!origin.period || is_a_setting(value.before())) return false;
  if (value.span.kind == ValueKind::year) return is_build_year(value, origin);
  if (value.span.kind == ValueKind::unix_time) {
    // Large tables of numbers hold a few from any range.
    static const Regex table(R"(\d{6}\D{1,4}\d{6,}\D{1,4}$)");
    const auto time = static_cast<i64>(parse_number(value.str().substr(0, 10)).value_or(0));
    return origin.period->overlaps({time, time}) && time > origin.source_date.value_or(0) &&
           !table.occurs_in(value.before());
  }
  const SpelledDate spelled = parse_spelled_date(value.str());
  const std::optional<SpelledDate> other = other_reading(value.str(), spelled);
  return is_build_date(spelled, origin) || (other && is_build_date(*other, origin));
}

}  // namespace canon
