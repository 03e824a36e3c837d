#include "cli/commands/reporting.h"

#include <fmt/core.h>

#include "cli/framework/output.h"
#include "support/os/atomic_file.h"
#include "support/text/path.h"
#include "verifier/reports/reports.h"

namespace canon::cli {
namespace {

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

void refuse_to_replace_inputs(const std::string& path, const std::vector<std::string>& inputs) {
  const auto status_of = [](const std::string& name) {
    return naming_failures(name, [&] { return status_if_exists(name); });
  };
  const std::optional<FileStatus> old = status_of(path);
  for (const std::string& operand : old ? std::span(inputs) : std::span<const std::string>()) {
    if (const std::optional<FileStatus> input = status_of(operand); input && same_inode(*old, *input))
      throw Failure(fmt::format("{}: the report would replace a file that is being checked", path));
  }
}

}  // namespace

std::vector<Option> with_reporting_options(std::vector<Option> own) {
  own.insert(own.end(), {report_option, baseline_option, write_baseline_option});
  return with_shared_options(std::move(own));
}

Reporting::Reporting(const Arguments& arguments, const std::vector<std::string>& inputs) : arguments_(arguments) {
  for (const std::string& path : arguments.get(report_option)) {
    writer_for(path);
    refuse_to_replace_inputs(path, inputs);
  }
  baseline_ = baseline_of(arguments);
}

void Reporting::require_directories() const {
  std::vector<std::string> paths = arguments_.get(report_option);
  if (const std::optional<std::string> path = arguments_.get(write_baseline_option)) paths.push_back(*path);
  for (const std::string& path : paths) {
    if (!status_if_exists(openable_directory_of(path))) throw Failure(path + ": its directory does not exist");
  }
}

const Baseline* Reporting::baseline_for(Report& report, const Policy& policy) {
  report.bitwise = arguments_.has(bitwise_option);
  for (const std::string& warning : idle_excludes(policy)) {
    report.warnings.insert(
        report.warnings.begin(),
        warning + (report.is_audit() ? "" : "; canon does not look into archives that are identical"));
  }
  if (const std::optional<std::string> path = arguments_.get(write_baseline_option)) {
    naming_failures(*path, [&] {
      baseline_ = updated_baseline(*baseline_, report);
      save(*path, baseline_->text);
    });
  }
  return baseline_ ? &*baseline_ : nullptr;
}

Status Reporting::publish(const Report& report) const {
  Status status = report.passes() ? Status::done : Status::different;

  const bool verbose = arguments_.has(verbose_option);
  if (!arguments_.has(quiet_option)) show_warnings(report.warnings, verbose);
  for (const FileVerdict& file : report.files) {
    if (file.error.empty()) continue;
    complain(file.error);
    status = Status::trouble;
  }
  if (arguments_.has(json_option))
    print(json_report(report));
  else if (!arguments_.has(quiet_option))
    print(text_report(report, {verbose, wants_colour()}));
  for (const std::string& path : arguments_.get(report_option)) {
    naming_failures(path, [&] { save(path, writer_for(path)(report)); });
  }
  return status;
}

}  // namespace canon::cli
