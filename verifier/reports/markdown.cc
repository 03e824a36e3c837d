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

std::string entry_text(const Entry& entry) {
  std::string text;
  const std::vector<Location>& paths = entry.paths;
  for (const Location& path : std::span(paths).first(std::min(most_paths, paths.size())))
    text += code_line(spoken_path(path));
  if (paths.size() > most_paths) text += code_line(fmt::format("and {} more", paths.size() - most_paths));
  text += code_line("  " + summary_of(entry.first()));
  const std::vector<Evidence> evidence = entry.evidence();
  const size_t count = std::min(most_evidence, evidence.size());
  for (const Evidence& line : std::span(evidence).first(count)) text += code_line("    " + line.line());
  if (count < evidence.size()) text += code_line("    … " + counted(evidence.size() - count, "more line"));
  if (!entry.effects.empty()) {
    text += fmt::format("\n<details><summary>{}</summary>\n\n", counted(entry.effects.size(), "effect"));
    for (const FindingGroup& effect : entry.effects) text += code_line(effect_line(effect, entry));
    text += "\n</details>\n";
  }
  if (entry.first().trigger) text += fmt::format("\n**Trigger:** {}\n", trigger_text(entry.first()));
  // A fix holds characters that mean something in Markdown, such as * and <.
  return text + (entry.first().fix.empty() ? "\n" : "\n**Fix:**\n\n" + code_line(entry.first().fix) + "\n");
}

}  // namespace

std::string markdown_report(const Report& report) {
  std::string text = fmt::format("## canon {}: {}\n\n{}{}\n\n", report.command_name(), report.name_of(report.verdict()),
                                 headline(report), report.many_files ? " (" + tally(report) + ")" : "");
  if (!report.is_audit()) text += code_line("A: " + report.a) + code_line("B: " + report.b);
  for (const std::string& line : method_lines(report, most_entries)) text += code_line(line);
  text += "\n";
  const std::vector<Entry> entries = entries_of(report);
  for (const std::span<const Entry> run : by_cause(entries)) {
    text += fmt::format("### {}\n\n", cause_name(run[0].first().cause));
    for (const Entry& entry : run.first(std::min(most_entries, run.size()))) text += entry_text(entry);
    if (run.size() > most_entries) text += fmt::format("And {} more with this cause.\n\n", run.size() - most_entries);
  }
  if (const std::vector<std::string> lines = baseline_lines(report, most_entries); !lines.empty()) {
    text += "### Baseline\n\n";
    for (const std::string& line : lines) text += code_line(line);
    text += "\n";
  }
  if (!report.noise.empty()) text += "### Noise\n\n";
  for (const Noise& noise : report.noise) text += code_line(fmt::format("{:20} {}", noise.pass, places(noise.paths)));
  for (const std::string_view remark : remarks(report)) text += fmt::format("\nNote: {}.\n", remark);
  for (const FileVerdict& file : report.files) {
    if (!file.error.empty()) text += "\nNot checked:\n\n" + code_line(file.error);
  }
  if (!report.excluded.empty()) text += "\nExcluded:\n\n" + code_line(places(report.excluded));
  return text;
}

}  // namespace canon
