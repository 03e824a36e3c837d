#include "rebuild/rebuild.h"

#include "cli/commands/reporting.h"
#include "cli/framework/output.h"
#include "support/text/text.h"
#include "verifier/compare/accept.h"

namespace canon::cli {
namespace {

constexpr u64 usual_most_builds = 20;

constexpr TextOption source_option{
    {"source", 0, "DIR", "The directory to copy and build in (default: the current one)"}};
constexpr ListOption artifacts_option({"artifacts", 0, "PATH...",
                                       "What the build makes: files, directories or globs, starting at the source",
                                       true, true});
constexpr ListOption vary_option({"vary", 0, "LIST",
                                  "Pick variations, as in time,umask, or leave some out, as in --vary=-time"});
constexpr TextOption keep_option{{"keep", 0, "DIR", "Keep each build's log and artifacts in this new directory"}};
constexpr NumberOption max_builds_option{
    {"max-builds", 0, "N", "Stop looking for triggers after this many builds (default: 20)"}, 2, 1000};

Status explain_failure(const BuildFailure& failure) {
  if (!failure.log_end.empty()) complain("the build's log ends with:");
  for (const std::string& line : failure.log_end) complain("  " + replace_all(line, "\t", "    "));
  complain(failure.what());
  return Status::trouble;
}

Status run(const Arguments& arguments) {
  const BuildRequest request{.source = arguments.get(source_option).value_or("."),
                             .command = arguments.operands,
                             .artifacts = arguments.get(artifacts_option),
                             .variations = parse_variations(comma_separated(arguments, vary_option)),
                             .keep = arguments.get(keep_option),
                             .say = [&](const std::string& line) {
                               if (!arguments.has(quiet_option)) complain(line);
                             }};
  if (request.artifacts.empty()) throw Failure("say what the build makes with --artifacts, such as --artifacts dist");
  const u64 most_builds = arguments.get(max_builds_option).value_or(usual_most_builds);
  Reporting reporting(arguments, {});
  const Policy policy = comparing_policy(arguments);
  try {
    Builder builder(request);
    reporting.require_directories();  // By now, the directory of --keep exists.
    const Rebuilt result = rebuild(builder, most_builds, policy, [&](Report& report, const Policy& used) {
      if (const Baseline* baseline = reporting.baseline_for(report, used))
        accept_known_differences(*baseline, used, report);
    });
    const Status status = reporting.publish(result.report);
    return result.failure ? explain_failure(*result.failure) : status;
  } catch (const BuildFailure& failure) {
    return explain_failure(failure);
  }
}

}  // namespace

Command rebuild_command() {
  return {"rebuild",
          "Build a source tree under different conditions, and say what makes the results differ",
          {"--artifacts PATH... -- COMMAND...", 1, SIZE_MAX, true},
          "COMMAND runs in a fresh copy of the source: twice, and more often if the artifacts differ.\n"
          "The variations are build-path, time, timezone, locale, umask, user, host, kernel, home, cpus,\n"
          "file-order, aslr and shell.\n"
          "Example: canon rebuild --artifacts dist -- make dist",
          with_reporting_options(
              {source_option, artifacts_option, vary_option, keep_option, max_builds_option, bitwise_option}),
          run};
}

}  // namespace canon::cli
