#include "verifier/audit/audit.h"

#include "cli/commands/reporting.h"
#include "support/os/file.h"
#include "support/text/path.h"

namespace canon::cli {
namespace {

constexpr ListOption build_path_option({"build-path", 0, "DIR", "A directory that the build ran in"});
constexpr TextOption user_option{{"user", 0, "NAME", "The user who ran the build"}};
constexpr TextOption host_option{{"host", 0, "NAME", "The host that the build ran on"}};
constexpr TextOption built_option{{"built", 0, "TIME", "When the build ran: a date, or seconds since 1970"}};
// writing_policy reads it by its name.
constexpr TextOption epoch_option{
    {"epoch", 0, "SECONDS", "The date of the source (default: SOURCE_DATE_EPOCH, else a package's changelog)"}};

BuildOrigin given_origin(const Arguments& arguments) {
  BuildOrigin origin;
  for (const std::string& directory : arguments.get(build_path_option)) {
    const std::string absolute = directory.starts_with('/') ? directory : real_path(directory);
    if (clean_path(absolute) == ".") throw Failure("--build-path cannot be /, because every absolute path lies in it");
    origin.directories.push_back("/" + clean_path(absolute));
  }
  origin.user = arguments.get(user_option).value_or("");
  origin.host = arguments.get(host_option).value_or("");
  if (const std::optional<std::string> time = arguments.get(built_option)) origin.period = parse_build_time(*time);
  return origin;
}

Status run(const Arguments& arguments) {
  Reporting reporting(arguments, arguments.operands);
  const Policy policy = writing_policy(arguments);
  BuildOrigin origin = given_origin(arguments);
  origin.source_date = policy.epoch;
  Report report = audit(arguments.operands, origin, policy);
  if (const Baseline* baseline = reporting.baseline_for(report, policy)) apply_baseline(*baseline, report);
  return reporting.publish(report);
}

}  // namespace

Command audit_command() {
  return {"audit",
          "Look at one build for what would differ in the next",
          {"PATH...", 1},
          "It looks for the build's directory, time, user, host and kernel, for random names, and for noise.\n"
          "Their defaults come from a .buildinfo file or an rpm's header, and else from this machine and its clock.\n"
          "Example: canon audit --build-path \"$PWD\" dist/",
          with_reporting_options({build_path_option, user_option, host_option, built_option, epoch_option}),
          run};
}

}  // namespace canon::cli
