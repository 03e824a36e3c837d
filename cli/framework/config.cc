// A config file is TOML, or INI lines with bare values. toml++ reads every file that is valid TOML.
#include "cli/framework/config.h"

#include <fmt/core.h>

#include "cli/framework/config_syntax.h"
#include "support/os/file.h"
#include "support/text/text.h"

namespace canon::cli {
namespace {

// A `check` outside any section is meant for normalize. In digest, it would change what the operands are.
const Option* option_of(const Command& command, std::string_view name) {
  const auto found = std::ranges::find(command.options, name, &Option::name);
  return found == command.options.end() || is_one_of(name, {"config", "output"}) ||
                 (command.name == "digest" && name == "check")
             ? nullptr
             : &*found;
}

void add_setting(const Setting& setting, const Command& command, Arguments& arguments) {
  const std::string section = lower(setting.section);
  const std::string name = replace_all(lower(setting.name), "_", "-");
  const auto check = [&](bool holds, const std::string& complaint) {
    if (!holds) throw ConfigError(setting.line, complaint);
  };
  check(section.empty() || std::ranges::count(commands(), section, &Command::name) > 0,
        fmt::format("[{}] names no command", section));
  if (name.empty() && setting.values.empty()) return;
  const auto applies_to = [&](const Command& some) {
    return (section.empty() || section == some.name) && option_of(some, name) != nullptr;
  };
  check(std::ranges::any_of(commands(), applies_to), fmt::format("'{}' is not an option that can be set here", name));
  if (!applies_to(command)) return;
  const Option& option = *option_of(command, name);
  check(option.repeats || setting.values.size() == 1, "this option takes one value");
  for (const std::string& value : setting.values) {
    const bool off = option.value.empty() && is_one_of(lower(value), {"false", "no", "off", "0"});
    check(!option.value.empty() || off || is_one_of(lower(value), {"true", "yes", "on", "1"}),
          "this option takes true or false");
    if (!off) arguments.add(name, value);
  }
}

std::string read_text(const std::string& path) {
  const Blob file = read_file(path);
  if (file.size() > mib) throw Failure("a config file may hold at most 1 MiB");
  const std::string bytes = file.str();
  if (until_nul(bytes) != bytes) throw Failure("the file is not UTF-8 text; save it as UTF-8");
  return replace_all(replace_all(without_byte_order_mark(bytes), "\r\n", "\n"), "\r", "\n");
}

}  // namespace

void apply_config(const std::string& path, const Command& command, Arguments& arguments) {
  const std::string text = naming_failures(path, [&] { return read_text(path); });
  try {
    const std::optional<std::vector<Setting>> toml = read_toml(text);
    for (const Setting& setting : toml ? *toml : read_ini(text)) add_setting(setting, command, arguments);
  } catch (const ConfigError& error) {
    throw Failure(fmt::format("{}:{}: {}", path, error.line, error.what()));
  }
}

}  // namespace canon::cli
