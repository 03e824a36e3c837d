#include "normalizers/shared/text_spans.h"

#include <fmt/core.h>

#include "support/text/calendar.h"
#include "support/text/regex.h"
#include "support/text/text.h"

namespace canon {
namespace {

struct WrittenDate {
  std::string_view day;
  std::string_view time;
  std::string_view zone;
};

std::optional<WrittenDate> find_date(std::string_view text) {
  static const Regex pattern(R"(^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:?\d\d)?)?)");
  const std::optional<Regex::Match> match = pattern.search(text);
  return match ? std::optional(WrittenDate{(*match)[1], (*match)[2], (*match)[3]}) : std::nullopt;
}

int number_at(std::string_view text, size_t at, size_t size = 2) {
  return static_cast<int>(at < text.size() ? parse_number(text.substr(at, size)).value_or(0) : 0);
}

i64 latest_meaning(const WrittenDate& date) {
  constexpr i64 hour = 3600;
  i64 time = to_time({number_at(date.day, 0, 4), number_at(date.day, 5), number_at(date.day, 8),
                      number_at(date.time, 0), number_at(date.time, 3), number_at(date.time, 6)});
  if (date.time.empty()) time += 24 * hour;
  if (date.zone.size() <= 1) return date.zone.empty() ? time + 12 * hour : time;
  const i64 offset = number_at(date.zone, 1) * hour + i64{60} * number_at(date.zone, date.zone.size() - 2);
  return date.zone[0] == '-' ? time + offset : time - offset;
}

void erase_spans(std::string& text, const TextSpans& spans) {
  if (spans.empty()) return;
  auto end = text.begin() + (spans[0].data() - text.data());  // of what is kept so far
  for (size_t i = 0; i < spans.size(); ++i) {
    const char* next = i + 1 < spans.size() ? spans[i + 1].data() : std::string_view(text).end();
    end = std::copy(spans[i].end(), next, end);
  }
  text.erase(end, text.end());
}

}  // namespace

std::optional<i64> parse_iso_date(std::string_view text) {
  const std::optional<WrittenDate> date = find_date(text);
  return date ? std::optional(latest_meaning(*date)) : std::nullopt;
}

void fix_iso_date(std::string& text, std::string_view date, const Clock& clock) {
  const std::optional<WrittenDate> old = find_date(date);
  if (!old || !clock.replaces(latest_meaning(*old))) return;
  const auto overwrite = [&](std::string_view piece, std::string with) {
    with.resize(piece.size(), '0');
    if (!piece.empty()) with.copy(&text[static_cast<size_t>(piece.data() - text.data())], with.size());
  };
  const Date now = to_date(clock.epoch);
  overwrite(old->day, fmt::format("{:04}-{:02}-{:02}", now.year, now.month, now.day));
  overwrite(old->time, fmt::format("{:02}:{:02}:{:02}.", now.hour, now.minute, now.second));
  if (old->zone.size() > 1) overwrite(old->zone, old->zone[3] == ':' ? "+00:00" : "+0000");
}

std::string read_whole(const Blob& bytes) {
  if (bytes.size() > 64 * mib) throw Unsupported("the file is larger than 64 MiB, which is the limit for this format");
  return bytes.str();
}

Text read_text(const Blob& bytes) {
  std::string head = bytes.head(256 * kib);
  const Blob rest = bytes.from(head.size());
  return {std::move(head), rest};
}

Blob write_text(const Text& text) { return Blob::join({Blob(text.head), text.rest}); }

std::string_view take_java_line(std::string_view& rest) {
  const size_t end = std::min(rest.find_first_of("\r\n"), rest.size());
  const std::string_view line = rest.substr(0, end + (rest.substr(end, 2) == "\r\n" ? 2 : 1));
  rest.remove_prefix(line.size());
  return line;
}

void track_spans(Edits& edits, const Edits::Field& field, const std::function<TextSpans()>& find,
                 const Edits::Edit& edit) {
  const auto all_spans = [&] {
    Edits::Value value;
    for (const std::string_view span : find()) value.add(span);
    return value;
  };
  edits.track(field, all_spans, edit);
}

void erase_found(std::string& text, Edits& edits, const Edits::Field& field, const std::function<TextSpans()>& find) {
  track_spans(edits, field, find, [&] { erase_spans(text, find()); });
}

}  // namespace canon
