#include "verifier/causes/strings.h"

#include <array>
#include <unordered_map>

#include "support/text/path.h"
#include "support/text/regex.h"
#include "support/text/text.h"
#include "verifier/causes/causes.h"
#include "verifier/causes/ranges.h"

namespace canon {
namespace {

std::string mask_hosts(std::string text) {
  static const Regex uname(
      R"(\b(Linux|Darwin|FreeBSD|NetBSD|OpenBSD|SunOS) [\w.-]+ \d+\.\d+[\w.+~-]* (#\d|Darwin|FreeBSD|NetBSD|GENERIC)[^\n"']*)");
  static const Regex kernel(
      R"(\b(Linux[ -]\d\.\d+\.\d+[\w.+~-]*|\d\.\d+\.\d+[-+][\w.+~-]*(amd64|arm64|generic|azure|aws|gcp|default|x86_64|aarch64)\b))");
  static const Regex builder(
      R"((?i)(\b(?:built|compiled|generated|configured)(?: [^\n]{0,60}?)? (?:by [\w.-]+@|on host |on machine )|\b(?:build|compile)[ _-]?(?:host(?:name)?|machine|user)["']?\s*[:= ]\s*["']?)[\w.@-]+)");
  uname.replace_all(text, "<uname>");
  kernel.replace_all(text, "<kernel>");
  builder.replace_all(text, "\\1<host>");
  return text;
}

bool is_build_path(std::string_view path) {
  static const Regex build_area(
      R"(/(tmp|var/tmp|home|Users|root|usr/src|scratch|__w|work[^/]*)/.*|.*/[^/]*((?i)build|workspace|jenkins)[^/]*(/.*)?)");
  static const Regex system_area(
      R"(/(usr/(bin|sbin|lib[^/]*|share|include|local)|etc|s?bin|lib[^/]*|dev|proc|sys|run)/.*)");
  static const Regex source_file(R"(.*/.*/.*\.(c|cc|cpp|cxx|h|hpp|rs|go|java|py|S|f90))");
  return !system_area.matches(path) && (build_area.matches(path) || source_file.matches(path));
}

// A file's own name stays, so that another file does not pass for another directory.
std::string mask_paths(std::string text) {
  static const Regex absolute(
      R"((?:^|[\s"'`=:,;(<\[>\x00-\x1f\x7f-\xff]|-[ILB]|file://)((?:/[\w.+~@%\x80-\xff-]+){2,}))");
  static const Regex file_name(R"(.+\.[A-Za-z][A-Za-z0-9]{0,4})");
  std::string masked;
  std::string_view rest = text;
  size_t copied = 0;
  while (const auto match = absolute.consume(rest)) {
    const std::string_view path = (*match)[1];
    if (!is_build_path(path)) continue;
    const auto start = static_cast<size_t>(path.data() - text.data());
    const std::string name(base_name(path));
    masked.append(text, copied, start - copied).append("<directory>").append(file_name.matches(name) ? name : "");
    copied = start + path.size();
  }
  return masked.append(text, copied);
}

std::string mask_times(std::string text) {
  static const std::string month = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}";
  static const std::string weekday = "(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? +)?";
  static const std::string year = R"((?:19[7-9]\d|20\d\d))";
  static const std::string clock =
      R"([0-2]?\d:[0-5]\d(?::[0-6]\d(?:[.,]\d+)?)?(?: ?[AP]M)?(?:Z| ?[+-]\d\d(?::?\d\d)?| [A-Z]{1,3}[TC]\b)?)";
  static const std::string month_and_day = "(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\\d|3[01])";
  static const Regex date(R"(\b(?:)" + weekday + month + R"( +\d\d?,?(?: )" + clock + ")? " + year + "|" + weekday +
                          R"((?:\d\d?[ -])?)" + month + "[ -]" + year + "|" + year +
                          R"([-/](?:0\d|1[0-2])[-/][0-3]\d|[0-3]?\d[./][0-3]?\d[./])" + year +
                          ")(?:(?:T|,? +(?:at )?|_)" + clock + ")?");
  static const Regex compact(R"(\b)" + year + month_and_day + R"([T_-]?[0-2]\d[0-5]\d(?:[0-5]\d)?Z?\b)");
  static const Regex labelled(
      R"((?i)((?:date|time|timestamp|epoch|built)["']?\s*[:= ]\s*["']?)(?:1\d{9}(?:\d{3}|\.\d+)?|)" + year +
      month_and_day + R"()\b)");
  static const Regex time_of_day(R"((^|[^\w:])[0-2]\d:[0-5]\d:[0-5]\d($|[^\w:]))");
  date.replace_all(text, "<date>");
  compact.replace_all(text, "<date>");
  labelled.replace_all(text, "\\1<date>");
  time_of_day.replace_all(text, "\\1<time>\\2");
  return text;
}

struct Rule {
  Cause cause;
  std::string (*mask)(std::string);
  const char* summary;
};

constexpr std::array<Rule, 3> rules{{
    {Cause::build_host, mask_hosts, "the file names the build host"},
    {Cause::build_path, mask_paths, "the file names the build directory"},
    {Cause::timestamp, mask_times, "the file holds a date or time"},
}};

std::string masked(std::string_view text, size_t first_rule = 0) {
  std::string result(text);
  for (const Rule& rule : std::span(rules).subspan(first_rule)) result = rule.mask(std::move(result));
  return result;
}

// The most fundamental rule that it takes to make the two equal.
std::optional<size_t> needed_rule(const TextPair& pair) {
  for (size_t rule = rules.size(); rule-- > 0;) {
    if (masked(pair.first, rule) == masked(pair.second, rule)) return rule;
  }
  return std::nullopt;
}

// Tables of numbers also hold short runs of printable bytes.
bool looks_like_words(std::string_view text) {
  static const Regex word("[a-z]{4}|[A-Z]{4}|\\d\\.\\d");
  const auto plain = static_cast<size_t>(std::ranges::count_if(
      text, [](char c) { return is_letter(c) || is_digit(c) || contains(" ./_-:=%\n", {&c, 1}); }));
  return text.size() >= 5 && 10 * plain >= 8 * text.size() && word.occurs_in(text);
}

void for_each_string(const Blob& data, const auto& visit) {
  constexpr size_t shortest = 4;
  constexpr size_t longest = 64 * kib;
  std::string run;
  data.stream([&](std::string_view chunk) {
    for (const char c : chunk) {
      if (is_text_byte(c) && (!run.empty() || static_cast<u8>(c) < 0x80) && run.size() < longest) {
        run += c;
        continue;
      }
      if (run.size() >= shortest) visit(run);
      run.clear();
    }
  });
  if (run.size() >= shortest) visit(run);
}

// Only hashes are kept, so memory stays small beside the data.
std::vector<std::string> strings_only_in(const Blob& data, const Blob& other) {
  constexpr size_t most = 20000;
  const std::hash<std::string> hash;
  std::vector<size_t> known;
  for_each_string(other, [&](const std::string& text) { known.push_back(hash(text)); });
  std::ranges::sort(known);
  std::vector<std::string> strings;
  for_each_string(data, [&](const std::string& text) {
    if (strings.size() < most && !std::ranges::binary_search(known, hash(text))) strings.push_back(text);
  });
  return strings;
}

// The whole run of text around a range, on both sides.
std::optional<std::pair<std::string, std::string>> text_around(const Blob& a, const Blob& b, const Range& range) {
  constexpr u64 reach = 256;
  const u64 start = range.offset - std::min(range.offset, reach);
  std::string x = a.from(start).head(std::min(range.size, 16 * reach) + 2 * reach);
  std::string y = b.from(start).head(x.size());
  const auto is_text_at = [&](size_t i) { return is_text_byte(x[i]) && is_text_byte(y[i]); };
  size_t first = range.offset - start;
  size_t last = first;
  while (first > 0 && is_text_at(first - 1)) --first;
  while (last < x.size() && is_text_at(last)) ++last;
  if (start + last < range.offset + range.size) return std::nullopt;
  return std::pair(x.substr(first, last - first), y.substr(first, last - first));
}

}  // namespace

std::string excerpt(std::string_view text, std::string_view other) {
  constexpr size_t width = 110;
  constexpr size_t lead = 40;
  const auto at = static_cast<size_t>(std::ranges::mismatch(text, other).in1 - text.begin());
  if (std::max(text.size(), other.size()) <= width || at <= lead) return shortened(text, width);
  size_t start = at - lead;
  while (start < at && (static_cast<u8>(text[start]) & 0xC0U) == 0x80) ++start;
  return "…" + shortened(text.substr(start), width);
}

void add_excerpts(Finding& finding, std::string_view a, std::string_view b) {
  finding.sides(excerpt(a, b), excerpt(b, a));
}

std::optional<Finding> explain_variable_text(const std::vector<TextPair>& pairs) {
  std::array<std::vector<TextPair>, rules.size()> by_rule;
  for (const TextPair& pair : pairs) {
    const std::optional<size_t> rule = needed_rule(pair);
    if (!rule) return std::nullopt;
    by_rule.at(*rule).push_back(pair);
  }
  std::optional<Finding> finding;
  for (size_t i = 0; i < rules.size(); ++i) {
    constexpr size_t most = 10;
    const Rule& rule = rules.at(i);
    const std::vector<TextPair>& found = by_rule.at(i);
    if (found.empty()) continue;
    if (finding)
      finding->note(std::string("also, ") + rule.summary);
    else
      finding.emplace(rule.cause, rule.summary, usual_fix(rule.cause));
    finding->key += rule.summary;
    for (const auto& [a, b] : std::span(found).first(std::min(most, found.size())))
      add_excerpts(*finding, trim(a), trim(b));
  }
  return finding;
}

void StringChanges::add(const Blob& a, const Blob& b) {
  std::vector<std::string> in_b = strings_only_in(b, a);
  std::vector<bool> matched(in_b.size());
  std::unordered_map<std::string, std::vector<size_t>> by_mask;
  for (size_t j = in_b.size(); j-- > 0;) by_mask[masked(in_b[j])].push_back(j);
  for (std::string& text : strings_only_in(a, b)) {
    std::vector<size_t>& partners = by_mask[masked(text)];
    if (!partners.empty()) {
      explained.emplace_back(std::move(text), in_b[partners.back()]);
      matched[partners.back()] = true;
      partners.pop_back();
    } else if (looks_like_words(text)) {
      only_a.push_back(std::move(text));
    }
  }
  for (size_t j = 0; j < in_b.size(); ++j) {
    if (!matched[j] && looks_like_words(in_b[j])) only_b.push_back(std::move(in_b[j]));
  }
}

std::optional<Finding> StringChanges::finding() const {
  return has_unexplained() ? std::nullopt : explain_variable_text({explained.begin(), explained.end()});
}

std::optional<Finding> explain_binary_strings(const Blob& a, const Blob& b) {
  constexpr size_t most = 200;
  if (a.size() != b.size()) {
    // A longer path shifts what follows it, and its length may be stored in front of it.
    if (std::max(a.size(), b.size()) > 16 * mib) return std::nullopt;
    StringChanges changes;
    changes.add(a, b);
    u64 size = a.size();
    for (const auto& [x, y] : changes.explained) size += y.size() - x.size();
    return size == b.size() ? changes.finding() : std::nullopt;
  }
  const std::vector<Range> ranges = differing_ranges(a, b, most + 1);
  if (ranges.size() > most) return std::nullopt;
  std::vector<std::pair<std::string, std::string>> texts;
  for (const Range& range : ranges) {
    auto text = text_around(a, b, range);
    if (!text) return std::nullopt;
    if (texts.empty() || texts.back() != *text) texts.push_back(std::move(*text));
  }
  return explain_variable_text({texts.begin(), texts.end()});
}

}  // namespace canon
