#include "verifier/reports/phrases.h"

#include <fmt/core.h>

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
    case Verdict::identical: return report.many_files ? counted(report.files.size(), noun) : "the same bytes";
    case Verdict::equivalent:
      return fmt::format("only noise differs{}{}", among(report.count(Verdict::equivalent)),
                         report.bitwise ? ", which --bitwise does not allow" : "");
    default:
      return report.differences.empty() ? "some files could not be compared"
                                        : counted(by_cause(report).size(), "cause") + among(affected);
  }
}

std::string tally(const Report& report) {
  std::vector<std::string> counts;
  for (const Verdict verdict : {Verdict::identical, Verdict::equivalent, Verdict::different, Verdict::missing}) {
    counts.push_back(fmt::format("{} {}", report.count(verdict), verdict_name(verdict)));
  }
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

std::vector<std::span<const Difference>> by_cause(const Report& report) {
  std::vector<std::span<const Difference>> runs;
  for (std::span rest(report.differences); !rest.empty(); rest = rest.subspan(runs.back().size())) {
    runs.emplace_back(rest.begin(), std::ranges::find_if(
                                        rest, [&](const Difference& other) { return other.cause != rest[0].cause; }));
  }
  return runs;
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
  if (has_extension(path, ".json")) return json_report;
  throw Failure(fmt::format("{}: a report's name must end in .html, .xml, .md or .json", path));
}

}  // namespace canon
