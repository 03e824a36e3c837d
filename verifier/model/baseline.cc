#include "verifier/model/baseline.h"

#include <map>
#include <unordered_set>

#include "support/os/file.h"
#include "support/text/path.h"
#include "support/text/regex.h"
#include "support/text/text.h"
#include "support/text/toml.h"

namespace canon {
namespace {

constexpr std::string_view table_name = "accept";
constexpr std::string_view heading =
    "# Known differences, for `canon verify --baseline`. Give each entry its reason.\n"
    "# In a path, * matches any text. A subject of \"*\" matches every subject.\n";

bool can_be_accepted(const Finding& finding) {
  return finding.certainty == Certainty::shown && finding.cause != Cause::content;
}

bool follows_its_cause(const Finding& finding) { return finding.because && !finding.needs_own_entry; }

// A baseline is UTF-8 text, so it holds names and subjects with their escapes.
class Matcher {
 public:
  explicit Matcher(const std::vector<KnownDifference>& entries) : entries_(entries), is_used_(entries.size()) {
    for (size_t i = 0; i < entries.size(); ++i) {
      if (entries[i].path.find_first_of("*?[\\") == std::string::npos)
        by_path_.emplace(entries[i].path, i);
      else
        with_globs_.push_back(i);
    }
  }

  bool lists(const Finding& finding) {
    const std::string path = printable(finding.path.text());
    const std::string subject = printable(finding.subject);
    bool is_listed = false;
    const auto look_at = [&](size_t i) {
      const KnownDifference& entry = entries_[i];
      if (entry.rule != finding.rule || (entry.subject != "*" && entry.subject != subject) ||
          finding.places > entry.places || !matches_glob(entry.path, path))
        return;
      is_listed = is_used_[i] = true;
    };
    for (auto [entry, end] = by_path_.equal_range(path); entry != end; ++entry) look_at(entry->second);
    std::ranges::for_each(with_globs_, look_at);
    return is_listed;
  }

  std::vector<KnownDifference> unused() const {
    std::vector<KnownDifference> found;
    for (size_t i = 0; i < entries_.size(); ++i) {
      if (!is_used_[i]) found.push_back(entries_[i]);
    }
    return found;
  }

 private:
  const std::vector<KnownDifference>& entries_;
  std::vector<bool> is_used_;
  std::multimap<std::string, size_t> by_path_;
  std::vector<size_t> with_globs_;
};

// A hash in a name would be another one in the next build.
std::string glob_for(const Location& path) {
  static const Regex special(R"([*?\[\\])");
  static const Regex hash(R"((^|[^0-9A-Za-z])[0-9a-f]{8,}($|[^0-9A-Za-z]))");
  std::string glob = printable(path.text());
  special.replace_all(glob, R"(\\\0)");
  hash.replace_all(glob, R"(\1*\2)");
  return glob;
}

void set_field(KnownDifference& entry, const toml_file::Item& item) {
  static const std::map<std::string, std::string KnownDifference::*> fields{{"path", &KnownDifference::path},
                                                                            {"rule", &KnownDifference::rule},
                                                                            {"subject", &KnownDifference::subject},
                                                                            {"reason", &KnownDifference::reason}};
  entry.last_line = std::max(entry.last_line, item.last_line);
  if (item.name == "places") {
    const bool is_number = item.kind == toml_file::Item::Kind::integer && item.values.size() == 1;
    entry.places = is_number ? parse_number(item.values[0]).value_or(0) : 0;
    if (entry.places == 0) throw Malformed(fmt::format("{}: places has to be a number above 0", item.line));
    return;
  }
  const auto field = fields.find(item.name);
  if (field == fields.end())
    throw Malformed(fmt::format("{}: an entry has a path, a rule, a subject, places and a reason, but no '{}'",
                                item.line, item.name));
  if (item.kind != toml_file::Item::Kind::text || item.values.size() != 1)
    throw Malformed(fmt::format("{}: the {} has to be one string", item.line, item.name));
  entry.*field->second = item.values[0];
}

}  // namespace

Baseline parse_baseline(std::string text) {
  Baseline baseline{std::move(text), {}};
  require(until_nul(baseline.text) == baseline.text, "1: the file is not UTF-8 text; save it as UTF-8");
  for (const toml_file::Item& item : toml_file::read(baseline.text)) {
    if (item.section != table_name || item.kind == toml_file::Item::Kind::table)
      throw Malformed(fmt::format("{}: a baseline holds only entries that start with [[{}]]", item.line, table_name));
    if (item.kind == toml_file::Item::Kind::listed_table)
      baseline.entries.push_back({"", "", "", "", item.line, item.line});
    else
      set_field(baseline.entries.back(), item);
  }
  for (const KnownDifference& entry : baseline.entries) {
    if (entry.path.empty() || entry.rule.empty())
      throw Malformed(fmt::format("{}: this entry needs a path and a rule", entry.first_line));
  }
  return baseline;
}

Baseline read_baseline(const std::string& path) {
  std::string text = naming_failures(path, [&] {
    const Blob file = read_file(path);
    if (file.size() > 16 * mib) throw Failure("a baseline may hold at most 16 MiB");
    return file.str();
  });
  try {
    return parse_baseline(std::move(text));
  } catch (const Malformed& error) {
    throw Failure(fmt::format("{}:{}", path, error.what()));
  }
}

void apply_baseline(const Baseline& baseline, Report& report) {
  Findings& findings = report.findings;
  Matcher matcher(baseline.entries);
  for (Finding& finding : findings) finding.is_accepted = matcher.lists(finding) && can_be_accepted(finding);
  // An effect needs no entry of its own, if each step from its cause to it is shown.
  for (Finding& finding : findings) {
    const Finding* step = &finding;
    while (!step->is_accepted && follows_its_cause(*step) && can_be_accepted(*step)) step = &findings[*step->because];
    finding.is_accepted = step->is_accepted;
  }
  std::unordered_set<std::string_view> with_findings;
  std::unordered_set<std::string_view> with_others;
  for (const Finding& finding : findings) {
    with_findings.insert(finding.path.steps()[0]);
    if (!finding.is_accepted) with_others.insert(finding.path.steps()[0]);
  }
  for (FileVerdict& file : report.files) {
    const std::string& name = file.partner.empty() ? file.path : file.partner;
    if (file.verdict < Verdict::accepted || !file.error.empty() || !with_findings.contains(name)) continue;
    if (!with_others.contains(name))
      file.verdict = Verdict::accepted;
    else if (file.verdict == Verdict::accepted)
      file.verdict = Verdict::different;
  }
  report.has_baseline = true;
  report.unused = matcher.unused();
}

Baseline updated_baseline(const Baseline& old, const Report& report) {
  Matcher matcher(old.entries);
  using Key = std::array<std::string, 3>;
  std::map<Key, KnownDifference> missing;
  for (const Finding& finding : report.findings) {
    if (matcher.lists(finding) || follows_its_cause(finding) || !can_be_accepted(finding)) continue;
    KnownDifference& entry = missing[{glob_for(finding.path), finding.rule, printable(finding.subject)}];
    entry.places = entry.reason.empty() ? finding.places : std::max(entry.places, finding.places);
    entry.reason = printable(finding.summary);
  }
  // An entry that only lacks places is written anew, with its reason.
  for (const KnownDifference& entry : old.entries) {
    const auto found = missing.find({entry.path, entry.rule, entry.subject});
    if (found != missing.end()) found->second.reason = entry.reason;
  }
  std::vector<std::string> added;
  added.reserve(missing.size());
  for (const auto& [key, entry] : missing) {
    added.push_back(fmt::format("\n[[{}]]\npath = {}\nrule = {}\nsubject = {}\nplaces = {}\nreason = {}\n", table_name,
                                toml_file::quoted(key[0]), toml_file::quoted(key[1]), toml_file::quoted(key[2]),
                                entry.places, toml_file::quoted(entry.reason)));
  }
  std::vector<std::string_view> lines = split_lines(old.text);
  for (const KnownDifference& entry : matcher.unused()) {
    if (!trim(lines.at(entry.first_line - 1)).starts_with("[[")) continue;
    for (size_t line = entry.first_line; line <= entry.last_line; ++line) lines.at(line - 1) = {};
    if (entry.first_line > 1 && trim(lines[entry.first_line - 2]).empty()) lines[entry.first_line - 2] = {};
  }
  std::string text = old.text.empty() ? std::string(heading) : join(lines, "");
  if (!text.empty() && !text.ends_with('\n')) text += '\n';
  try {
    return parse_baseline(text + join(added, ""));
  } catch (const Malformed&) {
    throw Failure(fmt::format("canon can add entries only to a baseline whose entries start with [[{}]]", table_name));
  }
}

}  // namespace canon
