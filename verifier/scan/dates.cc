#include "verifier/scan/dates.h"

#include <array>

#include "support/text/regex.h"
#include "support/text/text.h"

namespace canon {
namespace {

struct Month {
  std::string_view english;
  std::string_view translated;     // German, French, Spanish, Italian, Dutch and Estonian
  std::string_view abbreviations;  // Some are ordinary words, so they count only beside a day.
};

constexpr auto months = std::to_array<Month>({
    {"Jan(?:uary)?", "januari?|janvier|enero|gennaio|jaanuar", "janv?|ene|gen|jaan"},
    {"Feb(?:ruary)?", "februari?|février|febrero|febbraio|veebruar", "feb|févr?|veebr"},
    {"Mar(?:ch)?", "märz|marzo|maart|märts|mars", "mar|mär|mrz|mrt"},
    {"Apr(?:il)?", "april[el]?|avril|abril", "apr|avr|abr"},
    {"May", "mai|mayo|maggio|mei", "may|mag"},
    {"June?", "juu?ni|juin|junio|giugno", "jun|giu"},
    {"July?", "juu?li|juillet|julio|luglio", "jul|juil|lug"},
    {"Aug(?:ust)?", "august(?:us)?|août|agosto", "aug|aoû|ago"},
    {"Sep(?:t|tember)?", "september|septi?embre|settembre", "sept?|set"},
    {"Oct(?:ober)?", "oktoo?ber|oct[ou]bre|ottobre", "oct|okt|ott"},
    {"Nov(?:ember)?", "november|novi?embre", "nov"},
    {"Dec(?:ember)?", "de[cz]ember|décembre|dici?embre|detsember", "dec|dez|déc|dic|dets"},
});

constexpr std::string_view weekday =
    "(?i:(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?|"
    "(?:mon|diens|donners|frei|sams|sonn)tag|mittwoch|(?:lun|mar|mercre|jeu|vendre|same)di|dimanche|"
    "(?:lun|mart|mercol|giov|vener)e?dì|sabato|domenica|lunes|martes|miércoles|jueves|viernes|sábado|domingo|"
    "(?:maan|dins|woens|donder|vrij|zater|zon)dag|"
    "mo|di|mi|do|fr|sa|so|ma|wo|vr|za|zo|lun|mar|mer|mié|jeu|jue|gio|ven|vie|sam|sab|sáb|dim|dom)";
constexpr std::string_view year = R"((?:19[7-9]\d|20\d\d))";
constexpr std::string_view zone =
    R"((?:Z(?:00'00')?|(?: ?(?:UTC|GMT))? ?\\?[+-](?:0\d|1[0-4])(?:[:']?[0-5]\d'?)?| [A-Z]{1,4}[TC]\b))";

// Only the abbreviations that stand for one zone.
constexpr auto zones = std::to_array<std::pair<std::string_view, int>>(
    {{"Z", 0},     {"UTC", 0},   {"GMT", 0},   {"WET", 0},  {"WEST", 1}, {"BST", 1},  {"CET", 1},
     {"CEST", 2},  {"EET", 2},   {"EEST", 3},  {"HKT", 8},  {"JST", 9},  {"KST", 9},  {"AEST", 10},
     {"AEDT", 11}, {"NZST", 12}, {"NZDT", 13}, {"EDT", -4}, {"EST", -5}, {"CDT", -5}, {"MDT", -6},
     {"MST", -7},  {"PDT", -7},  {"PST", -8},  {"HST", -10}});

std::string pattern_of(const Month& month, bool with_abbreviations) {
  return fmt::format("{}|(?i:{}{}{})", month.english, month.translated, with_abbreviations ? "|" : "",
                     with_abbreviations ? month.abbreviations : "");
}

std::string any_month(bool with_abbreviations) {
  std::vector<std::string> all;
  all.reserve(months.size());
  for (const Month& month : months) all.push_back(pattern_of(month, with_abbreviations));
  return fmt::format(R"((?:{})\.?)", join(all, "|"));
}

int number(std::string_view digits) { return static_cast<int>(parse_number(digits).value_or(0)); }

// The last one, since "mar" is also a day of the week. 0 when there is none.
int month_named_in(std::string_view text) {
  static const Regex word(R"([A-Za-z\x80-\xff]+)");
  static const RegexSet names = [] {
    std::vector<std::string> patterns;
    patterns.reserve(months.size());
    for (const Month& month : months) patterns.push_back(fmt::format("^(?:{})$", pattern_of(month, true)));
    return RegexSet(patterns);
  }();
  int month = 0;
  while (const auto match = word.consume(text)) {
    if (const std::vector<size_t> found = names.occurring_in((*match)[0]); !found.empty())
      month = static_cast<int>(found[0]) + 1;
  }
  return month;
}

void read_zone(std::string_view text, SpelledDate& spelled) {
  static const Regex numeric(R"(([+-])(\d\d)[:']?(\d\d)?)");
  if (text.starts_with('Z')) text = "Z";
  spelled.zone = trim(text);
  if (const auto match = numeric.search(text)) {
    spelled.offset = ((*match)[1] == "-" ? -60 : 60) * (i64{number((*match)[2])} * 60 + number((*match)[3]));
  } else if (const auto* known = std::ranges::find(zones, trim(text), &decltype(zones)::value_type::first);
             known != zones.end()) {
    spelled.offset = i64{known->second} * 3600;
  }
}

void read_day(std::string_view text, SpelledDate& spelled) {
  Date& date = spelled.date;
  static const Regex digits(R"(\d+)");
  const int month = month_named_in(text);
  const bool has_slashes = contains(text, "/");
  std::vector<int> numbers;
  while (const auto match = digits.consume(text)) numbers.push_back(number((*match)[0]));
  if (month != 0) {
    date.month = month;
    spelled.has_day = numbers.size() > 1;
    for (const int value : numbers) (value > 31 ? date.year : date.day) = value;
  } else if (numbers.size() >= 3 && numbers[0] > 31) {
    std::tie(date.year, date.month, date.day) = std::tie(numbers[0], numbers[1], numbers[2]);
  } else if (numbers.size() >= 3) {
    std::tie(date.day, date.month, date.year) = std::tie(numbers[0], numbers[1], numbers[2]);
    if (has_slashes && date.day <= 12) std::swap(date.day, date.month);
    if (date.year < 100) date.year += 2000;
  }
}

}  // namespace

const std::string& date_pattern() {
  static const std::string pattern = fmt::format(
      fmt::runtime(
          R"((?:\b{weekday}\.?,? +)?(?:{month} +{day},?(?: +{clock})? +{year}|{day}\.?(?: de | |{dash}){month}(?: de |,? |{dash}){year}|)"
          R"(\b[ETKNRLP] [0-3]\d {month} +{year}|)"  // date(1) in Estonian, which `canon rebuild` uses
          R"({day} {month} {clock} {year}|{year}(?:{dash}|/)(?:0\d|1[0-2])(?:{dash}|/)[0-3]\d|{year}\.[01]\d\.[0-3]\d:\d{{4}}|)"
          R"([0-3]?\d[./][0-3]?\d[./]{year}|[0-3]\d/[0-3]\d/\d\d\b|{full_month}(?:,? |{dash}){year})(?:(?:T|,? +(?:at )?|_){clock})?)"),
      fmt::arg("weekday", weekday), fmt::arg("month", any_month(true)), fmt::arg("full_month", any_month(false)),
      fmt::arg("day", R"([0-3]?\d(?:st|nd|rd|th)?)"), fmt::arg("year", year), fmt::arg("dash", R"(\\?-)"),
      fmt::arg("clock", fmt::format(R"([0-2]?\d:[0-5]\d(?::[0-6]\d(?:[.,]\d+)?)?(?: ?[AP]M)?{}?)", zone)));
  return pattern;
}

const std::string& compact_date_pattern() {
  static const std::string pattern = fmt::format(
      R"(20[0-3]\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:[T_.-]?[0-2]\d[0-5]\d(?:[0-5]\d)?{}?)?)", zone);
  return pattern;
}

SpelledDate parse_spelled_date(std::string_view text) {
  static const Regex compact(R"((\d{8})(?:[T_.-]?(\d{4}(?:\d\d)?))?(.*))");
  static const Regex clock(fmt::format(R"((\d?\d:\d\d(?::\d\d)?)(?:[.,]\d+)?( ?[AP]M)?({}?))", zone));
  SpelledDate spelled;
  Date& date = spelled.date;
  std::string time;  // as HHMM or HHMMSS
  std::string_view half_of_day;
  if (const auto digits = compact.match(text)) {
    const std::string_view day = (*digits)[1];
    date = {number(day.substr(0, 4)), number(day.substr(4, 2)), number(day.substr(6))};
    time = (*digits)[2];
    read_zone((*digits)[3], spelled);
  } else if (const auto match = clock.search(text)) {
    time = ((*match)[1][1] == ':' ? "0" : "") + replace_all((*match)[1], ":", "");
    half_of_day = trim((*match)[2]);
    read_zone((*match)[3], spelled);
    read_day(replace_all(text, (*match)[0], " "), spelled);
  } else {
    read_day(text, spelled);
  }
  spelled.has_time = !time.empty();
  spelled.has_seconds = time.size() == 6;
  time.resize(6, '0');
  date.hour = number(time.substr(0, 2));
  if (!half_of_day.empty()) date.hour = date.hour % 12 + (half_of_day == "PM" ? 12 : 0);
  date.minute = number(time.substr(2, 2));
  date.second = number(time.substr(4));
  return spelled;
}

}  // namespace canon
