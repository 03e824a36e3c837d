#include "verifier/compare/verify.h"

#include <fmt/core.h>

#include "cli/framework/options.h"
#include "cli/framework/output.h"
#include "support/os/atomic_file.h"
#include "support/os/file.h"
#include "verifier/compare/accept.h"
#include "verifier/reports/reports.h"

namespace canon::cli {
namespace {

constexpr Flag bitwise_option{"bitwise", 0, "Let only identical bytes pass; the report still says why they differ"};
constexpr ListOption report_option({"report", 0, "FILE",
                                    "Also write a report: .html, .xml (JUnit), .md, .json or .sarif"});
constexpr TextOption baseline_option{{"baseline", 0, "FILE", "Accept the known differences that this file lists"}};
constexpr TextOption write_baseline_option{
    {"write-baseline", 0, "FILE",
     "Create or update a baseline, so that it lists each difference that can be accepted"}};

void show_warnings(const std::vector<std::string>& warnings, bool verbose) {
  const size_t count = verbose ? warnings.size() : std::min<size_t>(warnings.size(), 3);
  for (const std::string& warning : std::span(warnings).first(count)) complain("warning: " + warning);
  if (count < warnings.size()) complain(fmt::format("warning: and {} more (-v shows them)", warnings.size() - count));
}

// --write-baseline starts from the file that it is about to replace, so that no reason or comment is lost.
std::optional<Baseline> baseline_of(const Arguments& arguments) {
  const std::optional<std::string> output = arguments.get(write_baseline_option);
  if (output && naming_failures(*output, [&] { return status_if_exists(*output); })) return read_baseline(*output);
  if (const std::optional<std::string> input = arguments.get(baseline_option); input && input != output)
    return read_baseline(*input);
  return output ? std::optional(Baseline()) : std::nullopt;
}

// A file that is replaced keeps its mode.
void save(const std::string& path, std::string text) {
  const std::optional<FileStatus> old = status_if_exists(path);
  WriteOptions options;
  if (old) options.prepare = [&](const std::string& temporary) { set_mode(temporary, old->st_mode); };
  write_file(real_path(path), Blob(std::move(text)), options);
}

void refuse_to_replace_inputs(const std::string& path, const Arguments& arguments) {
  const auto status_of = [](const std::string& name) {
    return naming_failures(name, [&] { return status_if_exists(name); });
  };
  const std::optional<FileStatus> old = status_of(path);
  for (const std::string& operand : old ? std::span(arguments.operands) : std::span<const std::string>()) {
    if (const std::optional<FileStatus> input = status_of(operand); input && same_inode(*old, *input))
      throw Failure(fmt::format("{}: the report would replace a file that is being compared", path));
  }
}

Status run(const Arguments& arguments) {
  const std::vector<std::string> report_paths = arguments.get(report_option);
  // A report name with an unknown extension is refused now, before the comparison takes its time.
  for (const std::string& path : report_paths) {
    writer_for(path);
    refuse_to_replace_inputs(path, arguments);
  }
  std::optional<Baseline> baseline = baseline_of(arguments);
  const Policy policy = comparing_policy(arguments);
  Report report = verify(arguments.operands[0], arguments.operands[1], policy);
  report.bitwise = arguments.has(bitwise_option);
  for (const std::string& warning : idle_excludes(policy))
    report.warnings.insert(report.warnings.begin(), warning + "; canon does not look into archives that are identical");
  if (const std::optional<std::string> path = arguments.get(write_baseline_option)) {
    naming_failures(*path, [&] {
      baseline = updated_baseline(*baseline, report);
      save(*path, baseline->text);
    });
  }
  if (baseline) accept_known_differences(*baseline, policy, report);
  Status status = report.passes() ? Status::done : Status::different;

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
    naming_failures(path, [&] { save(path, writer_for(path)(report)); });
  }
  return status;
}

}  // namespace

Command verify_command() {
  return {"verify",
          "Say whether two builds are the same, and why not",
          {"A B", 2, 2},
          "A and B are two files, two directories, or two .changes or .buildinfo files.\n"
          "The verdict is identical, equivalent (only noise differs), accepted (by a baseline) or different.\n"
          "Example: canon verify --report report.html first/ second/",
          with_shared_options({
              bitwise_option,
              report_option,
              baseline_option,
              write_baseline_option,
          }),
          run};
}

}  // namespace canon::cli
