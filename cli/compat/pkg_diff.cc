#include "cli/compat/compat.h"
#include "cli/framework/output.h"
#include "support/os/parallel.h"
#include "verifier/compare/verify.h"
#include "verifier/reports/reports.h"

namespace canon::cli {
namespace {

constexpr Flag check_all_option{"check-all", 'a', ""};

int run(const Arguments& arguments) {
  if (arguments.operands.size() != 2) throw UsageError("name two packages");
  set_jobs(0);
  const Report report =
      verify(arguments.operands[0], arguments.operands[1], make_policy(Profile::compare, {"rpm.release"}));
  for (const std::string& warning : report.warnings) complain("warning: " + warning);
  print(text_report(report, {arguments.has(check_all_option), wants_colour()}));
  return report.passes(report.verdict()) ? 0 : 1;
}

}  // namespace

Tool pkg_diff_tool() { return {{"pkg-diff.sh", "pkg-diff"}, "[-a] OLD NEW", 1, 1, run, {check_all_option}}; }

}  // namespace canon::cli
