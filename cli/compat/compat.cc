#include "cli/compat/compat.h"

#include <fmt/core.h>
#include <getopt.h>

#include "cli/framework/output.h"
#include "support/text/path.h"

namespace canon::cli {
namespace {

constexpr Flag help_flag{"help", 'h', ""};
constexpr Flag version_flag{"version", 'V', ""};

constexpr int first_long_code = 256;

std::optional<Tool> tool_named(std::string_view name) {
  for (Tool tool : {strip_nondeterminism_tool(), add_det_tool(), pkg_diff_tool()}) {
    if (std::ranges::count(tool.names, name) > 0) return tool;
  }
  return std::nullopt;
}

// getopt_long follows these tools in what CLI11 does not: abbreviations, and values that are optional or start with -.
Arguments parse(const std::vector<Option>& options, std::vector<std::string> words) {
  std::string letters = ":";
  std::vector<option> table;
  for (const Option& known : options) {
    int colons = known.value.empty() ? no_argument : required_argument;
    if (known.value.starts_with('[')) colons = optional_argument;
    if (known.letter != 0) letters.append(1, known.letter).append(static_cast<size_t>(colons), ':');
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the names are literals
    table.push_back({known.name.data(), colons, nullptr, first_long_code + static_cast<int>(table.size())});
  }
  table.emplace_back();
  std::vector<char*> argv;
  argv.reserve(words.size());
  for (std::string& word : words) argv.push_back(word.data());
  Arguments arguments;
  optind = 0;
  for (int code = 0; (code = ::getopt_long(static_cast<int>(argv.size()), argv.data(), letters.c_str(), table.data(),
                                           nullptr)) != -1;) {
    const auto found = code >= first_long_code ? options.begin() + (code - first_long_code)
                                               : std::ranges::find(options, static_cast<char>(code), &Option::letter);
    if (found == options.end()) throw UsageError(code == ':' ? "an option lacks its value" : "an option is unknown");
    arguments.add(found->name, optarg != nullptr ? optarg : "");
  }
  arguments.operands.assign(argv.begin() + optind, argv.end());
  return arguments;
}

int run_tool(Tool tool, std::span<const std::string> words) {
  tool.options.insert(tool.options.end(), {help_flag, version_flag});
  const std::string usage = fmt::format("usage: {} {}", tool.names[0], tool.usage);
  try {
    const Arguments arguments = parse(tool.options, {words.begin(), words.end()});
    const bool only_asks = arguments.has(help_flag) || arguments.has(version_flag);
    if (only_asks) print((arguments.has(help_flag) ? usage : version_text()) + "\n");
    const int status = only_asks ? 0 : tool.run(arguments);
    flush_output();
    return status;
  } catch (const UsageError& error) {
    complain(fmt::format("{}; {}", error.what(), usage));
    return tool.usage_status;
  } catch (const std::exception& error) {
    complain(error.what());
    return tool.failure_status;
  }
}

}  // namespace

std::optional<int> run_as_other_tool(const std::vector<std::string>& words) {
  const size_t start = words.size() > 2 && words[1] == "compat" && !tool_named(base_name(words[0])) ? 2 : 0;
  const std::optional<Tool> tool = words.empty() ? std::nullopt : tool_named(base_name(words[start]));
  return tool ? std::optional(run_tool(*tool, std::span(words).subspan(start))) : std::nullopt;
}

Command compat_command() {
  return {"compat",
          "Stand in for strip-nondeterminism, add-det or pkg-diff.sh",
          {"TOOL...", 1},
          "The words after TOOL are that tool's own flags, and the exit status is its own too.\n"
          "A link to canon with the tool's name does the same.\n"
          "Example: canon compat strip-nondeterminism --clamp-timestamp -T 1700000000 app.jar",
          {},
          [](const Arguments& arguments) -> Status {
            throw Failure(fmt::format("canon stands in for strip-nondeterminism, add-det and pkg-diff.sh, not for '{}'",
                                      arguments.operands[0]));
          }};
}

}  // namespace canon::cli
