// One test case for each pair of files.
#include <fmt/core.h>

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
  for (const Difference& difference : report.differences) {
    std::string details = "  " + escape_markup(difference.summary) + "\n";
    for (const Evidence& evidence : difference.evidence) details += "    " + escape_markup(evidence.line()) + "\n";
    if (!difference.fix.empty()) details += "  fix: " + escape_markup(difference.fix) + "\n";
    for (const Location& path : difference.paths) add(path, cause_name(difference.cause), difference.summary, details);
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
  for (const FileVerdict& file : report.files) {
    const Case& test = cases[file.path];
    body += fmt::format("    <testcase classname=\"canon\" name=\"{}\">", escape_markup(file.path));
    if (!file.error.empty()) {
      ++errors;
      body += fmt::format("<error message=\"{}\"/>", escape_markup(file.error));
    } else if (!report.passes(file.verdict)) {
      ++failures;
      body += fmt::format("<failure type=\"{}\" message=\"{}\">{}</failure>", test.cause, escape_markup(test.message),
                          test.details);
    } else if (!test.details.empty()) {
      body += fmt::format("<system-out>{}</system-out>", test.details);
    }
    body += "</testcase>\n";
  }
  const std::string counts =
      fmt::format(R"(tests="{}" failures="{}" errors="{}")", report.files.size(), failures, errors);
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n  <testsuite name=\"canon verify\" {0}>\n{1}  "
      "</testsuite>\n</testsuites>\n",
      counts, body);
}

}  // namespace canon
