// Stand-ins for other tools: their flags and exit codes, with canon's results.
#pragma once

#include "cli/framework/command.h"

namespace canon::cli {

struct Tool {
  std::vector<std::string_view> names;
  std::string_view usage;
  int usage_status;
  int failure_status;
  int (*run)(const Arguments&);
  std::vector<Option> options;  // A value in brackets is optional.
};

// A mistake in the flags.
struct UsageError : Failure {
  using Failure::Failure;
};

Tool strip_nondeterminism_tool();
Tool add_det_tool();
Tool pkg_diff_tool();

// The exit status, if `words` call for a stand-in: `canon compat TOOL ...`, or a link with the tool's name.
std::optional<int> run_as_other_tool(const std::vector<std::string>& words);

}  // namespace canon::cli
