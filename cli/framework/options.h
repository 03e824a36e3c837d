// The options that several commands share, and the Policy that they add up to.
#pragma once

#include "cli/framework/command.h"
#include "normalizers/engine/policy.h"

namespace canon::cli {

inline constexpr Option json_option{"json", 0, "", "Print the result as JSON"};

// `own`, followed by the options that every command has which runs the engine.
std::vector<Option> with_shared_options(std::vector<Option> own);
// The same, with those of the commands that write artifacts in between.
std::vector<Option> with_writing_options(std::vector<Option> own);

std::vector<std::string> comma_separated(const Arguments& arguments, std::string_view option);
// Throws Failure when SOURCE_DATE_EPOCH is no time.
std::optional<i64> epoch_from_environment();

// These also set the number of threads.
Policy comparing_policy(const Arguments& arguments);
Policy writing_policy(const Arguments& arguments);

}  // namespace canon::cli
