// One test case for each pair of files, and a skipped one for whatever was left out.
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
  if (finding.trigger) details += "  trigger: " + trigger_text(finding) + "\n";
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
  size_t skipped = 0;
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
  size_t tests = report.files.size();
  const auto skip = [&](std::string_view name, std::string_view why) {
    ++tests;
    ++skipped;
    body += fmt::format("    <testcase classname=\"canon\" name=\"{}\"><skipped message=\"{}\"/></testcase>\n",
                        escape_markup(name), escape_markup(why));
  };
  for (const Location& path : report.excluded) skip(path.text(), "excluded");
  for (const NotVaried& one : report.not_varied) skip("variation " + one.variation, one.reason);
  for (const NotOpened& file : report.not_opened) skip("content of " + file.path.text(), file.reason);
  const std::string counts =
      fmt::format(R"(tests="{}" failures="{}" errors="{}" skipped="{}")", tests, failures, errors, skipped);
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n  <testsuite name=\"canon {2}\" {0}>\n{1}  "
      "</testsuite>\n</testsuites>\n",
      counts, body, report.command_name());
}

}  // namespace canon
