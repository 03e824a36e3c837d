// For a CI job's summary. Text from an artifact appears only in indented code blocks, which nothing in it can end.
#include <fmt/core.h>

#include "support/text/text.h"
#include "verifier/reports/phrases.h"
#include "verifier/reports/reports.h"

namespace canon {
namespace {

constexpr size_t most_entries = 10;
constexpr size_t most_paths = 5;
constexpr size_t most_evidence = 20;

std::string code_line(std::string_view text) { return "    " + printable(text) + "\n"; }

std::string entry(const Difference& difference) {
  std::string text;
  const std::vector<Location>& paths = difference.paths;
  for (const Location& path : std::span(paths).first(std::min(most_paths, paths.size())))
    text += code_line(spoken_path(path));
  if (paths.size() > most_paths) text += code_line(fmt::format("and {} more", paths.size() - most_paths));
  text += code_line("  " + difference.summary);
  const size_t count = std::min(most_evidence, difference.evidence.size());
  for (const Evidence& evidence : std::span(difference.evidence).first(count))
    text += code_line("    " + evidence.line());
  if (count < difference.evidence.size())
    text += code_line("    … " + counted(difference.evidence.size() - count, "more line"));
  return text + (difference.fix.empty() ? "\n" : fmt::format("\n**Fix:** {}\n\n", difference.fix));
}

}  // namespace

std::string markdown_report(const Report& report) {
  std::string text = fmt::format("## canon verify: {}\n\n{}{}\n\n", verdict_name(report.verdict()), headline(report),
                                 report.many_files ? " (" + tally(report) + ")" : "");
  text += code_line("A: " + report.a) + code_line("B: " + report.b) + "\n";
  for (const std::span<const Difference> run : by_cause(report)) {
    text += fmt::format("### {}\n\n", cause_name(run[0].cause));
    for (const Difference& difference : run.first(std::min(most_entries, run.size()))) text += entry(difference);
    if (run.size() > most_entries) text += fmt::format("And {} more with this cause.\n\n", run.size() - most_entries);
  }
  if (!report.noise.empty()) text += "### Noise\n\n";
  for (const Noise& noise : report.noise) text += code_line(fmt::format("{:20} {}", noise.pass, places(noise.paths)));
  for (const std::string_view remark : remarks(report)) text += fmt::format("\nNote: {}.\n", remark);
  for (const FileVerdict& file : report.files) {
    if (!file.error.empty()) text += "\nNot compared:\n\n" + code_line(file.error);
  }
  if (!report.excluded.empty()) text += "\nExcluded:\n\n" + code_line(places(report.excluded));
  return text;
}

}  // namespace canon
