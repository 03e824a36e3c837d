#include "verifier/audit/traces.h"

#include "support/text/path.h"
#include "support/text/text.h"
#include "verifier/audit/times.h"
#include "verifier/detect/usual_findings.h"
#include "verifier/scan/paths.h"

namespace canon {
namespace {

// The directories of sbuild, mock, OBS and rpmbuild, and the caches that Rust and Go compile from.
constexpr std::string_view builders_directory =
    R"(/build/[\w.+~-]+-[A-Za-z0-9]{6}/[\w.+~-]+-\d|/builddir/build/BUILD|/(?:root|home/[\w.-]+)/(?:rpmbuild/BUILD|\.cargo/registry/src/|\.rustup/toolchains/|go/pkg/mod/))";
constexpr std::string_view other_needles =
    R"(/tmp/|cc[A-Za-z0-9]{6}\.[os]| at 0x[57][0-9a-f]{11}|Linux [\w.-]+ \d\.\d[\w.+~-]* #\d)";

// Such a name also occurs as an ordinary word.
bool is_too_common(std::string_view name) {
  static const Regex common(
      "(?i)admin|agent|alpine|app|archlinux|build|buildd|builder|centos|debian|default|desktop|developer|docker|fedora|"
      "github|"
      "gitlab|guest|laptop|linux|local|localhost|localhost.localdomain|master|nobody|none|python|runner|sandbox|server|"
      "ubuntu|unknown|users?|vagrant|worker|[a-z]{1,4}|.{1,3}");
  return common.matches(name);
}

// People write dates and the names of machines into such files, and paste the output of commands.
bool is_history(std::string_view file) {
  static const Regex name("(?i)(?:changelog|changes|news|history|release.?notes).*");
  return name.matches(base_name(file));
}

bool is_prose(std::string_view file) {
  static const Regex name(R"((?i)(?:^|/)(?:readme|examples?/|tests?/|testdata/)|\.(?:md|rst|pod|adoc|info)(?:\.gz)?$)");
  return name.occurs_in(file);
}

// The name that mktemp was given still has its Xs, and one that a person made up has no mix of kinds of character.
bool names_temporary_file(std::string_view path) {
  static const Regex mixed(R"([a-z][A-Z].*[a-z0-9]|\d[A-Za-z]|[A-Za-z]\d.*[A-Za-z]|\d{6})");
  return std::ranges::any_of(split(path, '/'), [](std::string_view name) {
    return is_temporary_name(name) && !contains(name, "XXX") && mixed.occurs_in(name.substr(2));
  });
}

// JSON may have a backslash before each slash.
std::string spellings_of(const std::string& directory) {
  std::vector<std::string> names;
  for (const std::string_view name : split(std::string_view(directory).substr(1), '/'))
    names.push_back(literal_pattern(name));
  return "/" + join(names, R"(\\?/)");
}

// A directory may follow a flag such as -I, or another string of a binary. One with a single name may also end a
// longer path, as /build does. In LLVM's bitcode, a checksum follows it.
std::string directory_pattern(const std::string& directory) {
  const std::string_view before = directory.rfind('/') == 0 ? R"((?:^|[^\w.~}>)/-]|(?:^|\s)-[ILB]|://))" : "";
  return fmt::format(R"({}({}(?:/[\w.+~@%/-]*)?)(?:$|[^\w.+~@%-]|\.(?:$|\W)|[0-9a-f]{{32}}))", before,
                     spellings_of(directory));
}

// A user's name in an e-mail address is an author's.
std::string name_pattern(const std::string& name, ValueKind kind) {
  return fmt::format(R"((?:^|[^\w.-])({})(?:$|[^\w@.-]|\.(?:$|\W){}))", literal_pattern(name),
                     kind == ValueKind::user ? R"(|@[\w-]+(?:$|[^\w.-]))" : R"(|\.)");
}

}  // namespace

TraceFinder::TraceFinder(BuildOrigin origin) : origin_(std::move(origin)), needles_(needles()) {
  using enum ValueKind;
  for (const std::string& directory : origin_.directories)
    names_.push_back({path, Regex(directory_pattern(directory))});
  if (!origin_.home.empty()) names_.push_back({home, Regex(directory_pattern(origin_.home))});
  if (!is_too_common(origin_.host)) names_.push_back({host, Regex(name_pattern(origin_.host, host))});
  if (!is_too_common(origin_.user)) names_.push_back({user, Regex(name_pattern(origin_.user, user))});
  if (const std::string days = unusual_dates(origin_); !days.empty())
    names_.push_back({date, Regex(fmt::format(R"((?:^|[^\d.-])({})(?:$|[^\d.-]|\.(?:$|\D)))", days))});
  // A bare version such as 6.1.0 could be that of anything.
  if (contains(origin_.kernel, "-"))
    names_.push_back({kernel, Regex(fmt::format(R"((?:^|[^\d.])({})\b)", literal_pattern(origin_.kernel)))});
  if (!origin_.user.empty() && !origin_.host.empty() && origin_.host != "localhost")
    names_.push_back({host, Regex(name_pattern(fmt::format("{}@{}", origin_.user, origin_.host), host))});
}

std::string TraceFinder::needles() const {
  std::vector<std::string> all = origin_.period ? time_needles(*origin_.period) : std::vector<std::string>();
  all.emplace_back(builders_directory);
  all.emplace_back(other_needles);
  for (const std::string& directory : origin_.directories) all.push_back(spellings_of(directory));
  for (const std::string& name : {origin_.home, origin_.user, origin_.host, origin_.kernel}) {
    if (name.empty()) continue;
    // The scanners find a common name only behind a label, which ends in one of these.
    const std::string plain = literal_pattern(name);
    all.push_back(is_too_common(name)
                      ? fmt::format(R"((?:[:=("'@]|[Bb]y|[Hh]ost|machine|[Uu]ser|name) *{0}\b|{0}@)", plain)
                      : plain);
  }
  return join(all, "|");
}

// `known` gets the builder's own names. The result also has the scanners' spans that overlap none of them.
std::vector<Span> TraceFinder::spans_in(std::string_view line, Medium medium, std::vector<Span>& known) const {
  const auto is_free = [&](const Span& span) {
    return std::ranges::none_of(known,
                                [&](const Span& other) { return span.start < other.end && other.start < span.end; });
  };
  const std::vector<Span> scanned = scan(line, medium);
  for (const Name& name : names_) {
    if (name.kind == ValueKind::date && std::ranges::count(scanned, ValueKind::date, &Span::kind) > 0) continue;
    for (size_t at = 0; const auto match = name.pattern.search(line, at);) {
      const auto start = static_cast<size_t>((*match)[1].data() - line.data());
      at = start + (*match)[1].size();
      const bool is_flag = name.kind == ValueKind::path && std::ranges::any_of(scanned, [&](const Span& span) {
                             return span.kind == ValueKind::recorded_flag && span.start == start;
                           });
      if (const Span span{is_flag ? ValueKind::recorded_flag : name.kind, start, at}; is_free(span))
        known.push_back(span);
    }
  }
  std::vector<Span> all = known;
  std::ranges::copy_if(scanned, std::back_inserter(all), is_free);
  std::ranges::sort(all, {}, &Span::start);
  return all;
}

// For a span of the scanners: the kind of trace that it is, if any.
std::optional<ValueKind> TraceFinder::judge(const Value& value, std::string_view file) const {
  static const Regex builders{std::string(builders_directory)};
  // Documentation tools print the default values of a function's arguments.
  static const Regex default_value(R"(=(?:\s|<[^>]*>)*(?:<|&lt;)[^=]*$)");
  const ValueKind kind = value.span.kind;
  const std::string_view text = value.str();
  const auto if_so = [](bool holds, ValueKind result) { return holds ? std::optional(result) : std::nullopt; };
  switch (kind) {
    using enum ValueKind;
    case date:
    case year:
    case unix_time: return if_so(is_build_time(value, origin_), kind);
    case user: return if_so(text == origin_.user, kind);
    case host: {
      const std::string_view name = text.substr(text.find('@') + 1);
      return if_so(name == origin_.host && name != "localhost", kind);
    }
    case recorded_flag:
    case path:
      if (builders.occurs_in(text)) return if_so(!is_prose(file), kind);
      return if_so(contains(text, "/tmp/") && names_temporary_file(text) && !is_prose(file), temporary_name);
    case temporary_name: return if_so(names_temporary_file(text) && !is_prose(file), kind);
    case uname: return if_so(contains(text, " #") && !is_prose(file), kind);
    case address: return if_so(default_value.occurs_in(value.before()) && !is_prose(file), kind);
    default: return std::nullopt;
  }
}

// Only the values that start in `counted` are reported. The rest of the line is their context.
void TraceFinder::examine(std::string_view line, Range counted, std::string_view file, Medium medium,
                          ValueFindings& found) const {
  std::vector<Span> known;
  const std::vector<Span> spans = spans_in(line, medium, known);
  for (const Span& span : spans) {
    if (span.start < counted.offset || span.start >= counted.end()) continue;
    const Value value{line, spans, span};
    const bool is_known = std::ranges::count(known, span.start, &Span::start) > 0;
    const std::optional<ValueKind> kind = is_known ? span.kind : judge(value, file);
    if (!kind || (is_history(file) && (!is_known || *kind != ValueKind::path))) continue;
    Finding finding = usual_finding(*kind);
    finding.subject = subject_of(value);
    const std::string_view context = with_context(value);
    finding.note(excerpt(context, {context.begin(), value.str().begin()}));
    finding.group.emplace();
    found.add(std::move(finding));
  }
}

Findings TraceFinder::find(std::string_view file, const Blob& content, Medium medium, std::string_view place) const {
  constexpr size_t piece = 256 * kib;
  constexpr size_t longest_value = 256;
  constexpr size_t reach = 4 * longest_value;  // of a line, to each side of a needle
  const auto ends_line = [](char c) { return c == '\n' || !is_text_byte(c); };
  ValueFindings found;
  u64 done = 0;  // All values that start before this offset have been examined.
  for (u64 offset = 0; offset < content.size(); offset += piece) {
    const u64 base = offset - std::min<u64>(offset, reach);
    const Blob bytes = content.slice(base, std::min(content.size(), offset + piece + reach) - base).loaded();
    const std::string_view text = bytes.view();
    while (const auto needle = needles_.search(text, std::min<u64>(std::max(done, offset) - base, text.size()))) {
      const auto at = static_cast<size_t>((*needle)[0].data() - text.data());
      if (base + at >= offset + piece) break;
      size_t start = at;
      while (start > 0 && at - start < longest_value && !ends_line(text[start - 1])) --start;
      size_t end = at + 1;
      while (end < text.size() && end - at < reach && !ends_line(text[end])) ++end;
      const size_t first = std::max<u64>(done, base + start) - base;
      const size_t last = end - at == reach ? end - longest_value : end;
      examine(text.substr(start, end - start), {first - start, last - first}, file, medium, found);
      done = base + last;
    }
  }
  return found.take(place);
}

}  // namespace canon
