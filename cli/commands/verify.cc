#include "verifier/compare/verify.h"

#include <fmt/core.h>

#include "cli/framework/options.h"
#include "cli/framework/output.h"
#include "support/os/atomic_file.h"
#include "verifier/reports/reports.h"

namespace canon::cli {
namespace {

constexpr Flag bitwise_option{"bitwise", 0, "Let only identical bytes pass; the report still says why they differ"};
constexpr ListOption report_option({"report", 0, "FILE", "Also write a report: .html, .xml (JUnit), .md or .json"});

void show_warnings(const std::vector<std::string>& warnings, bool verbose) {
  const size_t count = verbose ? warnings.size() : std::min<size_t>(warnings.size(), 3);
  for (const std::string& warning : std::span(warnings).first(count)) complain("warning: " + warning);
  if (count < warnings.size()) complain(fmt::format("warning: and {} more (-v shows them)", warnings.size() - count));
}

Status run(const Arguments& arguments) {
  const std::vector<std::string> report_paths = arguments.get(report_option);
  // A report name with an unknown extension is refused now, before the comparison takes its time.
  for (const std::string& path : report_paths) writer_for(path);
  Report report = verify(arguments.operands[0], arguments.operands[1], comparing_policy(arguments));
  report.bitwise = arguments.has(bitwise_option);
  Status status = report.passes(report.verdict()) ? Status::done : Status::different;

  const bool verbose = arguments.has(verbose_option);
  if (!arguments.has(quiet_option)) show_warnings(report.warnings, verbose);
  for (const FileVerdict& file : report.files) {
    if (file.error.empty()) continue;
    complain(file.error);
    status = Status::trouble;
  }
  if (arguments.has(json_option))
    print(json_report(report));
  else if (!arguments.has(quiet_option))
    print(text_report(report, {verbose, wants_colour()}));
  for (const std::string& path : report_paths) {
    naming_failures(path, [&] { write_file(real_path(path), Blob(writer_for(path)(report))); });
  }
  return status;
}

}  // namespace

Command verify_command() {
  return {"verify",
          "Say whether two builds are the same, and why not",
          {"A B", 2, 2},
          "A and B are two files, two directories, or two .changes or .buildinfo files.\n"
          "The verdict is identical, equivalent (only noise differs) or different.\n"
          "Example: canon verify --report report.html first/ second/",
          with_shared_options({
              bitwise_option,
              report_option,
          }),
          run};
}

}  // namespace canon::cli
