#include "verifier/detect/values.h"

#include <cstdlib>

#include "support/text/path.h"
#include "support/text/regex.h"
#include "support/text/text.h"
#include "verifier/detect/usual_findings.h"
#include "verifier/scan/dates.h"
#include "verifier/scan/paths.h"

namespace canon {
namespace {

using Result = std::optional<Finding>;

// The two values, and the words in front of and behind them on their line.
struct ValueChange {
  std::string_view a;
  std::string_view b;
  std::string_view before;
  std::string_view after;
};

Finding likely(Finding finding) {
  finding.certainty = Certainty::likely;
  return finding;
}

Finding with_fix(Finding finding, std::string fix) {
  finding.fix = std::move(fix);
  return finding;
}

// Whether the label in front of the value holds one of the words.
Regex label_with(const std::string& words) {
  return Regex(fmt::format(R"((?i)(?:{})[\w-]*(?: (?:on|at|is|in|of))?[\s"'\\:=(\[<>]*$)", words));
}

Finding date_finding(Cause cause, std::string summary) { return {"text.date", cause, std::move(summary)}; }

// All outcomes have one rule, so that a baseline's entry holds whichever days two builds fall on.
Result explain_date(const ValueChange& change) {
  if (is_a_setting(change.before)) return std::nullopt;
  const SpelledDate a = parse_spelled_date(change.a);
  const SpelledDate b = parse_spelled_date(change.b);
  const i64 apart = to_time(a.date) - to_time(b.date);
  if (a.zone != b.zone && a.offset && b.offset && apart == *a.offset - *b.offset)
    return date_finding(Cause::timezone, "the file holds one instant in two time zones");
  if (apart == 0 && a.zone == b.zone && (change.a.size() != change.b.size() || !contains(change.a, ".")))
    return date_finding(Cause::locale, "the file holds one date in two spellings");
  const bool zones_are_unknown = !a.offset || !b.offset;
  if (zones_are_unknown && a.has_seconds && apart != 0 && apart % 1800 == 0 && std::abs(apart) <= i64{14} * 3600 &&
      (a.zone != b.zone || (a.zone.empty() && a.date.second != 0)))
    return date_finding(Cause::timezone, "the times are a whole number of half hours apart, as in two time zones");
  return usual_finding(ValueKind::date);
}

Result explain_unix_time(const ValueChange& change) {
  static const Regex label = label_with("date|time|stamp|epoch|built|created|generated|modified|updated");
  static const Regex other_label(R"([A-Za-z])");
  if (is_a_setting(change.before)) return std::nullopt;
  Finding finding = usual_finding(ValueKind::unix_time);
  if (label.occurs_in(change.before)) return finding;
  return other_label.occurs_in(change.before) ? std::nullopt : Result(likely(finding));
}

// The path with the temporary names in it masked. A directory from mktemp that has files below it is a build directory.
std::string without_temporary_names(std::string_view path) {
  std::vector<std::string_view> names = split(path, '/');
  for (std::string_view& name : names) {
    const bool is_last = &name == &names.back();
    if (is_temporary_name(name) &&
        (is_last ||
         !(name.starts_with("tmp") || name.substr(name.size() - std::min<size_t>(name.size(), 7)).starts_with('-'))))
      name = "*";
  }
  return join(names, "/");
}

// Another file must not pass for the same file in another directory.
bool name_the_same_file(std::string_view a, std::string_view b) {
  static const Regex has_extension(R"(.+\.[A-Za-z]\w{0,7})");
  if (base_name(a) == base_name(b)) return true;
  const std::string_view parent = base_name(directory_of(a));
  return !has_extension.matches(base_name(a)) && !has_extension.matches(base_name(b)) &&
         !(parent == base_name(directory_of(b)) &&
           is_one_of(parent, {"bin", "sbin", "lib", "etc", "share", "include"}));
}

Result explain_path(const ValueChange& change) {
  static const Regex in_home(R"((?:/home/[^/]+|/Users/[^/]+|/root)(|/\.(?:config|cache|local)\b.*))");
  static const Regex directory_label =
      label_with("srcdir|builddir|build.?(?:path|dir|root)|source.?dir|\\bc?pwd|\\bcwd");
  const std::string a = replace_all(change.a, "\\", "/");
  const std::string b = replace_all(change.b, "\\", "/");
  if (a.starts_with("//") || b.starts_with("//")) return std::nullopt;  // the rest of a URL
  if (is_shell(a) && is_shell(b))
    return with_fix({"text.shell", Cause::environment, "the file names the builder's shell"},
                    "name the shell in the build's configuration");
  if (contains(a, "/tmp/") && without_temporary_names(a) == without_temporary_names(b))
    return usual_finding(ValueKind::temporary_name);
  const auto home_a = in_home.match(a);
  const auto home_b = in_home.match(b);
  if (home_a && home_b && (*home_a)[1] == (*home_b)[1]) return usual_finding(ValueKind::home);
  if (is_system_path(a) || is_system_path(b)) {
    const bool is_same_program = is_program_path(a) && is_program_path(b) && base_name(a) == base_name(b);
    if (!is_same_program && "/usr" + a != b && "/usr" + b != a) return std::nullopt;
    return with_fix(
        {"text.tool-path", Cause::environment, "the file says where the builder found a program or library"},
        "give the program's path in the build's configuration, or leave it to PATH at run time");
  }
  if (!name_the_same_file(a, b) || !(is_build_path(a) || is_build_path(b) || directory_label.occurs_in(change.before)))
    return std::nullopt;
  return usual_finding(ValueKind::path);
}

Result explain_tool_version(const ValueChange& change) {
  static const Regex jdk("(?i)(?:build-jdk(?:-spec)?|created-by): $");
  static const Regex named(R"(([A-Za-z][\w+.:-]*?):?[ /(,-]*(?:version |v)?$)");
  Finding finding = usual_finding(ValueKind::tool_version);
  finding.reach = Reach::tool_output;
  if (jdk.occurs_in(change.before)) {
    finding.tool = "JDK";
    finding.reach = Reach::classes;
  } else if (const auto name = named.search(change.before)) {
    finding.tool = (*name)[1];
  }
  const auto [low, high] = std::minmax(change.a, change.b);
  finding.group = fmt::format("{} {}", low, high);
  return finding;
}

Result explain_user(const ValueChange& change) {
  static const Regex tool(
      "(?i)g?cc|clang|rustc|javac|msvc|icc|go|make|cmake|ninja|maven|gradle|ant|the|an?|hand|default");
  if (tool.matches(change.a) || tool.matches(change.b)) return std::nullopt;
  return usual_finding(ValueKind::user);
}

Result explain_uuid(const ValueChange& change) {
  // Versions 3 and 5 are hashes of a name, and so follow from something else.
  const auto is_made_up = [](std::string_view uuid) { return contains("1467", uuid.substr(14, 1)); };
  const Finding finding = usual_finding(ValueKind::uuid);
  return is_made_up(change.a) && is_made_up(change.b) ? finding : likely(finding);
}

Result explain_address(const ValueChange& change) {
  static const Regex constant("0x0*[1-9a-f].*(?:0{6}|f{6}).*");
  static const Regex definition(R"(^\s*#\s*define\b)");
  if ((constant.matches(change.a) && constant.matches(change.b)) || definition.occurs_in(change.before))
    return std::nullopt;
  return usual_finding(ValueKind::address);
}

Result explain_hex_id(const ValueChange& change) {
  static const Regex digest_label =
      label_with("sha|md5|sum|digest|hash|integrity|crc|key|secret|password|fingerprint|signature|colou?r|0x");
  static const Regex id_label = label_with("\\bid|[a-z_-]id\\b|seed|nonce|random|salt|boundary");
  static const Regex listed_file(R"(^[ \t]+\*?\S)");
  const auto is_random = [](std::string_view id) {
    return std::ranges::any_of(id, is_letter) && std::ranges::any_of(id, is_digit);
  };
  if (change.a.size() != change.b.size() || !(is_random(change.a) || is_random(change.b))) return std::nullopt;
  if (digest_label.occurs_in(change.before) || (change.a.size() >= 32 && listed_file.occurs_in(change.after)))
    return std::nullopt;
  Finding finding = usual_finding(ValueKind::hex_id);
  if (id_label.occurs_in(change.before)) return finding;
  return change.a.size() >= 16 ? Result(likely(finding)) : std::nullopt;
}

Result apply_rule(ValueKind kind, const ValueChange& change) {
  switch (kind) {
    using enum ValueKind;
    case user: return explain_user(change);
    case path: return explain_path(change);
    case uuid: return explain_uuid(change);
    case date: return explain_date(change);
    case year:
    case time_of_day: return is_a_setting(change.before) ? std::nullopt : Result(usual_finding(kind));
    case unix_time: return explain_unix_time(change);
    case tool_version: return explain_tool_version(change);
    case address: return explain_address(change);
    case hex_id: return explain_hex_id(change);
    default: return usual_finding(kind);
  }
}

std::string_view last_line(std::string_view text, size_t most) {
  text.remove_prefix(text.size() - std::min(text.size(), most));
  return text.substr(text.rfind('\n') + 1);
}

}  // namespace

bool is_a_setting(std::string_view before) {
  static const Regex label = label_with(
      "expir|valid|until|deadline|not.?after|\\bdue|birth|timeout|duration|interval|delay|period|limit|size|\\bmax|"
      "\\bmin|api.?version");
  static const Regex schedule(R"((?i)\b(?:on.?calendar|schedule|cron)\b)");
  return label.occurs_in(before) || schedule.occurs_in(before);
}

std::string_view with_context(const Value& value) {
  const std::string_view before = last_line(value.text.substr(0, value.span.start), 200);
  const std::string_view after = value.text.substr(value.span.end, 40);
  return trim(std::string_view(before.begin(), after.substr(0, after.find('\n')).end()));
}

std::string subject_of(const Value& value) {
  constexpr size_t reach = 256;
  const size_t start = value.span.start - std::min(value.span.start, reach);
  std::vector<Span> near;
  for (auto span = std::ranges::lower_bound(value.spans, start, {}, &Span::start); span->start < value.span.start;
       ++span)
    near.push_back({span->kind, span->start - start, span->end - start});
  const std::string before = masked(value.text.substr(start, value.span.start - start), near);
  return std::string(trim(fmt::format("{}{}", last_line(before, 32), placeholder(value.span.kind))));
}

std::string_view Value::before() const { return last_line(text.substr(0, span.start), 80); }

std::optional<Finding> explain_value(const Value& a, const Value& b) {
  const ValueChange change{a.str(), b.str(), a.before(), a.text.substr(a.span.end, 8)};
  Result finding = apply_rule(a.span.kind, change);
  if (!finding) return finding;
  finding->subject = subject_of(a);
  finding->excerpts(with_context(a), with_context(b));
  finding->words.emplace_back(change.a, change.b);
  if (!finding->group) finding->group.emplace();
  return finding;
}

bool MovedValues::are_among(const Findings& findings) {
  constexpr size_t shortest = 8;  // A year or a flag occurs in any long text.
  const auto has_moved = [this](const WordChange& word) {
    if (word.first.size() < shortest || word.first.starts_with(word.second) || word.second.starts_with(word.first))
      return false;
    const auto [entry, is_new] = known_.try_emplace(word);
    if (is_new && bytes_to_search_ >= b_.size()) {
      bytes_to_search_ -= b_.size();
      entry->second = contains(b_, word.first) && contains(a_, word.second);
    }
    return entry->second;
  };
  return std::ranges::any_of(findings, [&](const Finding& finding) {
    return finding.cause != Cause::environment && std::ranges::any_of(finding.words, has_moved);
  });
}

void ValueFindings::add(Finding finding) {
  constexpr size_t most_subjects = 8;
  constexpr size_t most_evidence = 20;
  const auto key = [&] { return fmt::format("{} {} {}", finding.rule, cause_name(finding.cause), finding.subject); };
  if (!indexes_.contains(key()) && ++subject_counts_[finding.rule] > most_subjects) finding.subject = "further places";
  const auto [entry, is_new] = indexes_.try_emplace(key(), findings_.size());
  if (is_new) return findings_.push_back(std::move(finding));
  Finding& kept = findings_[entry->second];
  kept.certainty = std::max(kept.certainty, finding.certainty);
  kept.places += finding.places;
  if (!kept.words.empty() && finding.words.size() == 1 && kept.words.back() == finding.words[0]) return;
  if (kept.evidence.size() < most_evidence) std::ranges::move(finding.evidence, std::back_inserter(kept.evidence));
  std::ranges::move(finding.words, std::back_inserter(kept.words));
}

void ValueFindings::add(Findings findings) {
  for (Finding& finding : findings) add(std::move(finding));
}

Findings ValueFindings::take(std::string_view place) {
  for (Finding& finding : findings_) {
    if (!place.empty()) finding.subject = fmt::format("{}: {}", place, finding.subject);
  }
  indexes_.clear();
  subject_counts_.clear();
  return std::exchange(findings_, {});
}

}  // namespace canon
