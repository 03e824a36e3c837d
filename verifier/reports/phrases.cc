#include "verifier/reports/phrases.h"

#include <fmt/core.h>

#include <map>
#include <set>

#include "support/text/path.h"
#include "support/text/text.h"
#include "verifier/reports/reports.h"

namespace canon {

std::string headline(const Report& report) {
  const char* noun =
      !report.files.empty() && std::ranges::all_of(report.files, &FileVerdict::is_package) ? "package" : "file";
  const size_t affected = report.count(Verdict::different) + report.count(Verdict::missing);
  const auto among = [&](size_t count) {
    return report.many_files ? fmt::format(" in {} of {}", count, counted(report.files.size(), noun)) : "";
  };
  switch (report.verdict()) {
    case Verdict::identical:
      if (report.is_audit()) return "no trace of the builder in " + counted(report.files.size(), noun);
      return report.many_files ? counted(report.files.size(), noun) : "the same bytes";
    case Verdict::equivalent:
      return fmt::format("only noise differs{}{}", among(report.count(Verdict::equivalent)),
                         report.bitwise ? ", which --bitwise does not allow" : "");
    case Verdict::accepted:
      return fmt::format("only known differences remain{}{}", among(report.count(Verdict::accepted)),
                         report.passes() ? "" : ", and noise in other files, which --bitwise does not allow");
    default: break;
  }
  std::set<Cause> causes;
  for (size_t i = 0; i < report.findings.size(); ++i) {
    if (!report.findings[i].is_accepted) causes.insert(report.findings[report.root_of(i)].cause);
  }
  if (causes.empty()) return report.is_audit() ? "some files could not be read" : "some files could not be compared";
  return counted(causes.size(), "cause") + among(affected);
}

std::vector<Verdict> possible_verdicts(const Report& report) {
  using enum Verdict;
  std::vector<Verdict> all{identical, equivalent, accepted, different, missing};
  std::erase_if(all, [&](Verdict verdict) {
    return verdict == accepted ? !report.has_baseline
                               : report.is_audit() && (verdict == equivalent || verdict == missing);
  });
  return all;
}

std::string tally(const Report& report) {
  std::vector<std::string> counts;
  for (const Verdict verdict : possible_verdicts(report))
    counts.push_back(fmt::format("{} {}", report.count(verdict), report.name_of(verdict)));
  return join(counts, ", ");
}

std::string spoken_path(const Location& path) {
  constexpr size_t longest_name = 200;
  std::vector<std::string> names;
  for (const std::string_view name : path.steps()) names.insert(names.begin(), shortened(name, longest_name));
  return join(names, " in ");
}

std::string places(const std::vector<Location>& paths) {
  return paths.size() > 1 ? fmt::format("{}, and {} more", spoken_path(paths[0]), paths.size() - 1)
                          : spoken_path(paths.at(0));
}

std::vector<std::span<const Entry>> by_cause(const std::vector<Entry>& entries) {
  std::vector<std::span<const Entry>> runs;
  for (std::span rest(entries); !rest.empty(); rest = rest.subspan(runs.back().size())) {
    const auto has_other_cause = [&](const Entry& entry) { return entry.first().cause != rest[0].first().cause; };
    runs.emplace_back(rest.begin(), std::ranges::find_if(rest, has_other_cause));
  }
  return runs;
}

std::string summary_of(const Finding& finding) {
  if (finding.tool.empty() || contains(finding.summary, finding.tool)) return finding.summary;
  return contains(finding.summary, "of the tool") ? replace_all(finding.summary, "the tool", finding.tool)
                                                  : fmt::format("{} ({})", finding.summary, finding.tool);
}

std::string effect_line(const FindingGroup& effect, const Entry& cause) {
  const Finding& first = effect.first();
  return fmt::format("{}: {}{}", first.certainty == Certainty::likely ? "likely effect" : "effect", first.summary,
                     effect.paths == cause.paths ? "" : fmt::format(" ({})", places(effect.paths)));
}

std::vector<std::string> baseline_lines(const Report& report, size_t most_unused) {
  std::vector<std::string> lines;
  std::vector<Location> paths;
  bool has_likely = false;
  for (const Finding& finding : report.findings) {
    if (finding.is_accepted && (paths.empty() || paths.back() != finding.path)) paths.push_back(finding.path);
    has_likely |= finding.certainty == Certainty::likely && finding.cause != Cause::content;
  }
  if (!paths.empty())
    lines.push_back("not shown, because the baseline lists them: known differences in " + places(paths));
  if (report.has_baseline && has_likely)
    lines.emplace_back(
        "note: a baseline cannot accept what is only likely, because canon has not accounted for those bytes");
  for (const KnownDifference& entry : std::span(report.unused).first(std::min(most_unused, report.unused.size())))
    lines.push_back(
        fmt::format("unused in the baseline, at line {}: {} in {}", entry.first_line, entry.rule, entry.path));
  if (report.unused.size() > most_unused)
    lines.push_back(fmt::format("unused in the baseline: {} more", report.unused.size() - most_unused));
  return lines;
}

std::string trigger_text(const Finding& finding) {
  if (!finding.trigger) return "";
  const std::vector<std::string>& variations = finding.trigger->variations;
  switch (finding.trigger->kind) {
    case Trigger::Kind::any: return join(variations, " or ");
    case Trigger::Kind::all: return join(variations, " and ") + " together";
    case Trigger::Kind::chance: return "none (it differs between two builds under equal conditions)";
    case Trigger::Kind::unclear: return "none (it differs in only some builds, probably by chance)";
    case Trigger::Kind::unfinished: break;
  }
  constexpr size_t most_suspects = 6;
  return variations.size() > most_suspects ? "not found yet" : "not found yet, but among " + join(variations, ", ");
}

namespace {

std::string trigger_heading(const Finding& finding) {
  const Trigger::Kind kind = finding.trigger->kind;
  if (kind == Trigger::Kind::unfinished) return "trigger not found yet";
  return finding.trigger->variations.empty() ? "different by chance" : "triggered by " + trigger_text(finding);
}

std::vector<std::string> rebuild_lines(const Report& report) {
  std::map<std::string, std::set<Location>> by_trigger;
  for (const Finding& finding : report.findings) {
    if (finding.trigger && !finding.because) by_trigger[trigger_heading(finding)].insert(finding.path);
  }
  std::vector<std::string> lines;
  lines.reserve(by_trigger.size());
  for (const auto& [trigger, paths] : by_trigger)
    lines.push_back(fmt::format("{}: {}", trigger, places({paths.begin(), paths.end()})));
  lines.push_back(fmt::format("{} builds, which varied {}", report.builds,
                              report.varied.empty() ? "nothing" : join(report.varied, ", ")));
  for (const NotVaried& one : report.not_varied) {
    lines.push_back(fmt::format("{}: {}, because {}", one.is_partly_varied ? "tried only in part" : "not tried",
                                one.variation, one.reason));
  }
  return lines;
}

}  // namespace

std::vector<std::string> method_lines(const Report& report, size_t most_unopened) {
  if (report.command == Report::Command::rebuild) return rebuild_lines(report);
  std::vector<std::string> lines;
  if (!report.looked_for.empty())
    lines.push_back("looked for " + some_of(report.looked_for, report.looked_for.size(), 200));
  const size_t count = std::min(most_unopened, report.not_opened.size());
  for (const NotOpened& file : std::span(report.not_opened).first(count))
    lines.push_back(fmt::format("not opened: {}: {}", spoken_path(file.path), file.reason));
  if (count < report.not_opened.size())
    lines.push_back(fmt::format("not opened: {}", counted(report.not_opened.size() - count, "more file")));
  return lines;
}

std::vector<std::string_view> remarks(const Report& report) {
  std::vector<std::string_view> all;
  for (const Noise& noise : report.noise) {
    if (!noise.remark.empty()) all.push_back(noise.remark);
  }
  return all;
}

std::string escape_markup(std::string_view text) {
  std::string escaped;
  for (const char c : printable(text)) {
    switch (c) {
      case '&': escaped += "&amp;"; break;
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      case '"': escaped += "&quot;"; break;
      case '\'': escaped += "&#39;"; break;
      default: escaped += c;
    }
  }
  return escaped;
}

ReportWriter writer_for(std::string_view path) {
  if (has_extension(path, ".html") || has_extension(path, ".htm")) return html_report;
  if (has_extension(path, ".xml")) return junit_report;
  if (has_extension(path, ".md")) return markdown_report;
  if (has_extension(path, ".sarif")) return sarif_report;
  if (has_extension(path, ".json")) return json_report;
  throw Failure(fmt::format("{}: a report's name must end in .html, .xml, .md, .json or .sarif", path));
}

}  // namespace canon
