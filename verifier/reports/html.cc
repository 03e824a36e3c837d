// One page that needs no other file and runs no script.
#include <fmt/core.h>

#include <map>

#include "support/text/text.h"
#include "verifier/reports/phrases.h"
#include "verifier/reports/reports.h"

namespace canon {
namespace {

constexpr size_t most_entries = 25;
constexpr size_t most_children = 300;

constexpr std::string_view page_start = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
)";

constexpr std::string_view style_sheet =
#include <style_sheet.inc>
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
    for (const Evidence& line : take(note, context))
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

std::string card(const Difference& difference) {
  constexpr size_t most_evidence = 6;
  const size_t count = std::min(most_evidence, difference.evidence.size());
  std::string html =
      fmt::format("<article><p>{} {}</p><p>{}</p>{}", cause_tag(difference.cause), code(places(difference.paths)),
                  escape_markup(difference.summary), side_by_side(std::span(difference.evidence).first(count)));
  if (count < difference.evidence.size())
    html +=
        fmt::format(R"(<p class="soft">{} under Files</p>)", counted(difference.evidence.size() - count, "more line"));
  if (!difference.fix.empty()) html += "<p><b>Fix:</b> " + escape_markup(difference.fix) + "</p>";
  return html + "</article>\n";
}

struct Branch {
  std::map<std::string_view, Branch> children;
  const Difference* difference = nullptr;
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

std::string details_of(const Difference& difference, const Location& path) {
  const bool is_first = path == difference.paths[0];
  const std::string source =
      is_first || difference.key.empty()
          ? ""
          : fmt::format(R"( <span class="soft">(as in {})</span>)", code(spoken_path(difference.paths[0])));
  constexpr size_t most_repeated = 6;
  const std::span evidence =
      std::span(difference.evidence)
          .first(is_first ? difference.evidence.size() : std::min(most_repeated, difference.evidence.size()));
  return fmt::format("<p>{}{}</p>{}", escape_markup(difference.summary), source, side_by_side(evidence));
}

std::string tree(const Branch& parent, const Location& parent_path) {
  std::string html;
  size_t shown = 0;
  for (const bool differing : {true, false}) {
    for (const auto& [name, branch] : parent.children) {
      if (branch.differs != differing || ++shown > most_children) continue;
      const Location path = parent_path.text().empty() ? Location(std::string(name)) : parent_path.member(name);
      std::string label = code(name) + (branch.difference != nullptr ? " " + cause_tag(branch.difference->cause) : "");
      for (const std::string_view pass : branch.passes) label += fmt::format(R"( <span class="tag">{}</span>)", pass);
      const std::string inner =
          (branch.difference != nullptr ? details_of(*branch.difference, path) : "") + tree(branch, path);
      const bool open = branch.differs && !branch.children.empty();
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
  const std::string_view verdict = verdict_name(report.verdict());
  std::string html = fmt::format("{}<style>\n{}</style>\n<title>canon verify: {}</title></head><body>\n", page_start,
                                 style_sheet, verdict);
  html += fmt::format("<h1 class=\"{}\">{}<span>: {}</span></h1>\n",
                      report.passes(report.verdict()) ? "passes" : "fails", verdict, headline(report));
  html += fmt::format("<p class=\"soft\">A: {} &nbsp; B: {}</p>\n", code(report.a), code(report.b));
  if (report.many_files) html += fmt::format("<p class=\"soft\">{}</p>\n", tally(report));
  for (const FileVerdict& file : report.files) {
    if (!file.error.empty()) html += fmt::format("<p class=\"fails\">Not compared: {}</p>\n", code(file.error));
  }
  if (!report.differences.empty()) html += "<h2>Causes</h2>\n";
  for (const std::span<const Difference> run : by_cause(report)) {
    for (const Difference& difference : run.first(std::min(most_entries, run.size()))) html += card(difference);
    if (run.size() > most_entries)
      html +=
          fmt::format("<p class=\"soft\">And {} more with this cause, under Files.</p>\n", run.size() - most_entries);
  }
  if (!report.noise.empty()) html += noise_section(report);
  if (!report.excluded.empty())
    html += fmt::format("<p class=\"soft\">Excluded: {}</p>\n", code(places(report.excluded)));
  Branch root;
  for (const Difference& difference : report.differences) {
    for (const Location& path : difference.paths) root.at(path, true).difference = &difference;
  }
  for (const Noise& noise : report.noise) {
    for (const Location& path : noise.paths) root.at(path, false).passes.push_back(noise.pass);
  }
  if (!root.children.empty()) html += "<h2>Files</h2>\n" + tree(root, {});
  return html + "</body></html>\n";
}

}  // namespace canon
