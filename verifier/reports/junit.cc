// One test case for each pair of files, and a skipped one for each file that is excluded.
#include <fmt/core.h>

#include <numeric>
#include <unordered_map>

#include "support/text/text.h"
#include "verifier/reports/phrases.h"
#include "verifier/reports/reports.h"

namespace canon {
namespace {

struct Case {
  std::string_view cause;
  std::string message;
  std::string details;
  size_t entries = 0;
};

std::string details_of(const Finding& finding) {
  std::string details = "  " + escape_markup(summary_of(finding)) + "\n";
  for (const Evidence& evidence : finding.evidence) details += "    " + escape_markup(evidence.line()) + "\n";
  return finding.fix.empty() ? details : details + "  fix: " + escape_markup(finding.fix) + "\n";
}

std::unordered_map<std::string_view, Case> collect(const Report& report) {
  constexpr size_t most_entries = 20;
  std::unordered_map<std::string_view, Case> cases;
  for (const FileVerdict& file : report.files) cases[file.path];
  const auto add = [&](const Location& path, std::string_view cause, const std::string& message,
                       const std::string& details) {
    const auto found = cases.find(path.steps()[0]);
    if (found == cases.end()) return;
    Case* test = &found->second;
    if (test->entries == 0) *test = {cause, message, "", 0};
    if (++test->entries <= most_entries)
      test->details += fmt::format("{}  {}\n{}", cause, escape_markup(spoken_path(path)), details);
    if (test->entries == most_entries + 1) test->details += "and more\n";
  };
  // What nothing explains comes first, then the other root causes, and then their effects.
  std::vector<size_t> order(report.findings.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) {
    const Finding& finding = report.findings[i];
    return std::tuple(finding.is_accepted, finding.because.has_value(), finding.cause != Cause::content, finding.cause);
  });
  for (const size_t i : order) {
    const Finding& finding = report.findings[i];
    const Finding& root = report.findings[report.root_of(i)];
    const std::string details =
        !finding.because
            ? details_of(finding)
            : fmt::format("  {}\n", escape_markup(fmt::format(
                                        "{}; this {} from {}: {}", finding.summary,
                                        finding.certainty == Certainty::likely ? "likely follows" : "follows",
                                        spoken_path(root.path), summary_of(root))));
    add(finding.path, cause_name(root.cause), finding.summary, details);
  }
  for (const Noise& noise : report.noise) {
    for (const Location& path : noise.paths)
      add(path, noise.pass, "only noise differs", noise.remark.empty() ? "" : fmt::format("  {}\n", noise.remark));
  }
  return cases;
}

}  // namespace

std::string junit_report(const Report& report) {
  auto cases = collect(report);
  std::string body;
  size_t failures = 0;
  size_t errors = 0;
  size_t skipped = report.excluded.size();
  for (const FileVerdict& file : report.files) {
    const Case& test = cases[file.partner.empty() ? file.path : file.partner];
    body += fmt::format("    <testcase classname=\"canon\" name=\"{}\">", escape_markup(file.path));
    if (!file.error.empty()) {
      ++errors;
      body += fmt::format("<error message=\"{}\"/>", escape_markup(file.error));
    } else if (!report.passes(file.verdict)) {
      ++failures;
      body += fmt::format("<failure type=\"{}\" message=\"{}\">{}</failure>", test.cause, escape_markup(test.message),
                          test.details);
    } else if (file.verdict == Verdict::accepted) {
      ++skipped;
      body += fmt::format("<skipped message=\"accepted by the baseline\">{}</skipped>", test.details);
    } else if (!test.details.empty()) {
      body += fmt::format("<system-out>{}</system-out>", test.details);
    }
    body += "</testcase>\n";
  }
  for (const Location& path : report.excluded) {
    body += fmt::format("    <testcase classname=\"canon\" name=\"{}\"><skipped message=\"excluded\"/></testcase>\n",
                        escape_markup(path.text()));
  }
  const std::string counts = fmt::format(R"(tests="{}" failures="{}" errors="{}" skipped="{}")",
                                         report.files.size() + report.excluded.size(), failures, errors, skipped);
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n  <testsuite name=\"canon verify\" {0}>\n{1}  "
      "</testsuite>\n</testsuites>\n",
      counts, body);
}

}  // namespace canon
