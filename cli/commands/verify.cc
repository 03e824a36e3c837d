#include "verifier/compare/verify.h"

#include "cli/commands/reporting.h"
#include "verifier/compare/accept.h"

namespace canon::cli {
namespace {

Status run(const Arguments& arguments) {
  Reporting reporting(arguments, arguments.operands);
  const Policy policy = comparing_policy(arguments);
  Report report = verify(arguments.operands[0], arguments.operands[1], policy);
  if (const Baseline* baseline = reporting.baseline_for(report, policy))
    accept_known_differences(*baseline, policy, report);
  return reporting.publish(report);
}

}  // namespace

Command verify_command() {
  return {"verify",
          "Say whether two builds are the same, and why not",
          {"A B", 2, 2},
          "A and B are two files, two directories, or two .changes or .buildinfo files.\n"
          "The verdict is identical, equivalent (only noise differs), accepted (by a baseline) or different.\n"
          "Example: canon verify --report report.html first/ second/",
          with_reporting_options({bitwise_option}),
          run};
}

}  // namespace canon::cli
