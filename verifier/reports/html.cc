// One page that needs no other file and runs no script.
#include <fmt/core.h>

#include <map>
#include <set>

#include "support/text/text.h"
#include "verifier/reports/phrases.h"
#include "verifier/reports/reports.h"

namespace canon {
namespace {

constexpr size_t most_entries = 25;
constexpr size_t most_children = 300;
constexpr size_t most_open = 20;

constexpr std::string_view page_start = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
)";

constexpr std::string_view style_sheet =
#include <style.css.inc>
    ;

std::string code(std::string_view text) { return "<code>" + escape_markup(text) + "</code>"; }
std::string cause_tag(Cause cause) { return fmt::format(R"(<span class="tag cause">{}</span>)", cause_name(cause)); }

std::string side_by_side(std::span<const Evidence> evidence) {
  using enum Evidence::Kind;
  std::string rows;
  bool has_sides = false;
  const auto take = [&](Evidence::Kind one, Evidence::Kind other) {
    const auto end =
        std::ranges::find_if(evidence, [&](const Evidence& line) { return line.kind != one && line.kind != other; });
    const std::span run(evidence.begin(), end);
    evidence = evidence.subspan(run.size());
    return run;
  };
  const auto cell = [](std::span<const Evidence> run, size_t i, char side) {
    return i < run.size()
               ? fmt::format(R"(<td class="{}">{}</td>)", side, escape_markup(replace_all(run[i].text, "\t", "    ")))
               : "<td></td>";
  };
  while (!evidence.empty()) {
    for (const Evidence& line : take(note, place))
      rows += fmt::format(R"(<tr><td colspan="2">{}</td></tr>)", escape_markup(line.text));
    const std::span left = take(a, removed);
    const std::span right = take(b, added);
    for (size_t i = 0; i < std::max(left.size(), right.size()); ++i)
      rows += fmt::format("<tr>{}{}</tr>\n", cell(left, i, 'a'), cell(right, i, 'b'));
    has_sides = has_sides || !left.empty() || !right.empty();
  }
  return rows.empty() ? ""
                      : fmt::format(R"(<table class="sides">{}{}</table>)",
                                    has_sides ? "<tr><th>A</th><th>B</th></tr>" : "", rows);
}

std::string some_evidence(const std::vector<Evidence>& evidence, size_t most) {
  size_t count = std::min(most, evidence.size());
  if (count < evidence.size() && evidence[count].kind == Evidence::Kind::b) ++count;
  const std::string table = side_by_side(std::span(evidence).first(count));
  return count == evidence.size()
             ? table
             : table + fmt::format(R"(<p class="soft">and {}</p>)", counted(evidence.size() - count, "more line"));
}

std::string card(const Entry& entry) {
  constexpr size_t most_evidence = 6;
  const Finding& first = entry.first();
  std::string html = fmt::format("<article><p>{} {}</p><p>{}</p>{}", cause_tag(first.cause), code(places(entry.paths)),
                                 escape_markup(summary_of(first)), some_evidence(entry.evidence(), most_evidence));
  if (first.trigger) html += "<p><b>Trigger:</b> " + trigger_text(first) + "</p>";
  if (!first.fix.empty()) html += "<p><b>Fix:</b> " + escape_markup(first.fix) + "</p>";
  if (!entry.effects.empty()) {
    html += fmt::format("<details><summary>{}</summary><div class=\"inner\">", counted(entry.effects.size(), "effect"));
    for (const FindingGroup& effect : entry.effects)
      html += fmt::format("<p>{}</p>{}", escape_markup(effect_line(effect, entry)),
                          some_evidence(effect.evidence(), most_evidence));
    html += "</div></details>";
  }
  return html + "</article>\n";
}

struct Branch {
  std::map<std::string_view, Branch> children;
  std::vector<const Finding*> findings;
  std::vector<std::string_view> passes;
  bool differs = false;  // it, or something in it

  Branch& at(const Location& path, bool mark) {
    Branch* branch = this;
    for (const std::string_view name : path.steps()) {
      branch = &branch->children[name];
      branch->differs = branch->differs || mark;
    }
    return *branch;
  }
};

std::string details_of(const Finding& finding) {
  constexpr size_t most_evidence = 60;
  constexpr size_t most_of_an_effect = 6;
  return fmt::format("<p>{}{}</p>{}", finding.because ? "Effect: " : "", escape_markup(summary_of(finding)),
                     some_evidence(finding.evidence, finding.because ? most_of_an_effect : most_evidence));
}

std::string tags_of(const Branch& branch, const Report& report) {
  std::set<std::string> tags;
  for (const Finding* finding : branch.findings) {
    const Cause cause = report.findings[report.root_of(static_cast<size_t>(finding - report.findings.data()))].cause;
    tags.insert(finding->is_accepted ? R"(<span class="tag">accepted</span>)" : cause_tag(cause));
  }
  std::string html;
  for (const std::string& tag : tags) html += " " + tag;
  for (const std::string_view pass : branch.passes) html += fmt::format(R"( <span class="tag">{}</span>)", pass);
  return html;
}

std::string tree(const Branch& parent, const Report& report) {
  std::string html;
  size_t shown = 0;
  for (const bool differing : {true, false}) {
    for (const auto& [name, branch] : parent.children) {
      if (branch.differs != differing || ++shown > most_children) continue;
      const std::string label = code(name) + tags_of(branch, report);
      std::string inner;
      for (const Finding* finding : branch.findings) inner += details_of(*finding);
      inner += tree(branch, report);
      const bool open = branch.differs && !branch.children.empty() && branch.children.size() <= most_open;
      html += inner.empty() ? fmt::format("<div class=\"leaf\">{}</div>\n", label)
                            : fmt::format("<details{}><summary>{}</summary><div class=\"inner\">{}</div></details>\n",
                                          open ? " open" : "", label, inner);
    }
  }
  return shown > most_children
             ? html + fmt::format(R"(<div class="leaf soft">and {} more</div>)", shown - most_children)
             : html;
}

std::string noise_section(const Report& report) {
  std::string html = "<h2>Noise</h2><table class=\"noise\">\n";
  for (const Noise& noise : report.noise) {
    html += fmt::format("<tr><td><span class=\"tag\">{}</span></td><td>{}</td><td>{}</td></tr>\n", noise.pass,
                        escape_markup(noise.what), code(places(noise.paths)));
  }
  html += "</table>\n";
  for (const std::string_view remark : remarks(report))
    html += fmt::format("<p class=\"soft\">Note: {}.</p>\n", remark);
  return html;
}

}  // namespace

std::string html_report(const Report& report) {
  const std::string_view verdict = report.name_of(report.verdict());
  std::string html = fmt::format("{}<style>\n{}</style>\n<title>canon {}: {}</title></head><body>\n", page_start,
                                 style_sheet, report.command_name(), verdict);
  html += fmt::format("<h1 class=\"{}\">{}<span>: {}</span></h1>\n", report.passes() ? "passes" : "fails", verdict,
                      headline(report));
  if (!report.is_audit())
    html += fmt::format("<p class=\"soft\">A: {} &nbsp; B: {}</p>\n", code(report.a), code(report.b));
  if (report.many_files) html += fmt::format("<p class=\"soft\">{}</p>\n", tally(report));
  for (const std::string& line : method_lines(report, most_entries))
    html += fmt::format("<p class=\"soft\">{}</p>\n", escape_markup(line));
  for (const FileVerdict& file : report.files) {
    if (!file.error.empty()) html += fmt::format("<p class=\"fails\">Not checked: {}</p>\n", code(file.error));
  }
  const std::vector<Entry> entries = entries_of(report);
  if (!entries.empty()) html += "<h2>Causes</h2>\n";
  for (const std::span<const Entry> run : by_cause(entries)) {
    for (const Entry& entry : run.first(std::min(most_entries, run.size()))) html += card(entry);
    if (run.size() > most_entries)
      html +=
          fmt::format("<p class=\"soft\">And {} more with this cause, under Files.</p>\n", run.size() - most_entries);
  }
  for (const std::string& line : baseline_lines(report, most_entries))
    html += fmt::format("<p class=\"soft\">{}</p>\n", escape_markup(line));
  if (!report.noise.empty()) html += noise_section(report);
  if (!report.excluded.empty())
    html += fmt::format("<p class=\"soft\">Excluded: {}</p>\n", code(places(report.excluded)));
  Branch root;
  for (const Finding& finding : report.findings) root.at(finding.path, true).findings.push_back(&finding);
  for (const Noise& noise : report.noise) {
    for (const Location& path : noise.paths) root.at(path, false).passes.push_back(noise.pass);
  }
  if (!root.children.empty()) html += "<h2>Files</h2>\n" + tree(root, report);
  return html + "</body></html>\n";
}

}  // namespace canon
