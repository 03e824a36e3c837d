// The --config file: "option = value" lines in TOML's or INI's manner.
#pragma once

#include "cli/framework/command.h"

namespace canon::cli {

// Adds the settings that concern `command`. Throws Failure, with the line, for what it does not understand.
void apply_config(const std::string& path, const Command& command, Arguments& arguments);

}  // namespace canon::cli
