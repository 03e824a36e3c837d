// What verify, rebuild and audit do with a report: the baseline, the files, the output and the exit status.
#pragma once

#include "cli/framework/options.h"
#include "verifier/model/baseline.h"

namespace canon::cli {

inline constexpr Flag bitwise_option{"bitwise", 0,
                                     "Let only identical bytes pass; the report still says why they differ"};

// `own`, followed by these options and the shared ones.
std::vector<Option> with_reporting_options(std::vector<Option> own);

class Reporting {
 public:
  // Refuses a bad baseline or report name now, before the work takes its time.
  Reporting(const Arguments& arguments, const std::vector<std::string>& inputs);

  // Throws Failure if a file to be written has no directory.
  void require_directories() const;
  // Completes a fresh report, and writes the baseline if that was asked for. Null without a baseline.
  const Baseline* baseline_for(Report& report, const Policy& policy);
  Status publish(const Report& report) const;

 private:
  const Arguments& arguments_;
  std::optional<Baseline> baseline_;
};

}  // namespace canon::cli
