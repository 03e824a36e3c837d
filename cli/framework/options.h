// The options that several commands share, and the Policy that they add up to.
#pragma once

#include "cli/framework/command.h"
#include "normalizers/engine/policy.h"

namespace canon::cli {

inline constexpr Flag json_option{"json", 0, "Print the result as JSON"};
inline constexpr Flag quiet_option{"quiet", 'q', "Print only errors"};
inline constexpr Flag verbose_option{"verbose", 'v', "Print more"};
inline constexpr Flag brief_option{"brief", 0, "Count declined files in the summary, without a line for each"};
inline constexpr Flag strict_option{"strict", 0,
                                    "Count every corrupt file as trouble, also in a directory or an archive"};

// `own`, followed by the options that every command has which runs the engine.
std::vector<Option> with_shared_options(std::vector<Option> own);
std::vector<Option> limit_options();
// The shared options, with those of the commands that write artifacts in between.
std::vector<Option> with_writing_options(std::vector<Option> own);

// What --stats prints once the command has run. Empty without that option.
std::string statistics_table(const Arguments& arguments);

std::vector<std::string> comma_separated(const Arguments& arguments, const ListOption& option);
// Throws Failure when SOURCE_DATE_EPOCH is no time.
std::optional<i64> epoch_from_environment();

// A warning for each --exclude that has matched nothing so far.
std::vector<std::string> idle_excludes(const Policy& policy);

// These also set the number of threads.
Policy comparing_policy(const Arguments& arguments, int usual_form = current_form);  // --form overrides that form.
Policy writing_policy(const Arguments& arguments);

}  // namespace canon::cli
