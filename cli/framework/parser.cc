// The only file that includes CLI11, which is slow to compile.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <sstream>

#include "cli/framework/command.h"
#include "cli/framework/config.h"
#include "cli/framework/output.h"
#include "support/text/text.h"

namespace canon::cli {
namespace {

void declare(CLI::App& parser, const Command& command, Arguments& arguments) {
  parser.footer(std::string(command.details));
  if (!command.operands.usage.empty()) parser.add_option("operands", arguments.operands)->group("");
  for (const Option& option : command.options) {
    const std::string names =
        (option.letter != 0 ? fmt::format("-{},--", option.letter) : "--") + std::string(option.name);
    CLI::Option* declared =
        option.value.empty() ? parser.add_flag(names) : parser.add_option(names)->type_name(std::string(option.value));
    declared->description(std::string(option.help))->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    if (option.takes_several) declared->allow_extra_args();
    if (option.value.empty()) declared->disable_flag_override();
  }
}

class Help : public CLI::Formatter {
 public:
  std::string make_usage(const CLI::App* parser, std::string /*name*/) const override {
    const auto command = std::ranges::find(commands(), parser->get_name(), &Command::name);
    if (command == commands().end()) return "Usage: canon COMMAND [OPTIONS] ...\n";
    return fmt::format("Usage: canon {} [OPTIONS] {}\n", command->name, command->operands.usage);
  }
  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_type_size() == 0 ? "" : " " + option->get_type_name();
  }
};

void check_operands(const Command& command, const Arguments& arguments) {
  if (arguments.operands.size() >= command.operands.least && arguments.operands.size() <= command.operands.most) return;
  throw Failure(
      fmt::format("usage: canon {0} [OPTIONS] {1} (canon {0} --help says more)", command.name, command.operands.usage));
}

// Removes "--" and the command behind it from `words`, and returns that command.
std::optional<std::vector<std::string>> take_command(std::vector<std::string>& words) {
  const auto command = std::ranges::find(commands(), words.size() > 1 ? words[1] : "", &Command::name);
  if (command == commands().end() || !command->operands.is_a_command) return std::nullopt;
  const auto dashes = std::ranges::find(words, "--");
  std::vector<std::string> taken(dashes == words.end() ? dashes : dashes + 1, words.end());
  words.erase(dashes, words.end());
  return taken;
}

Status parse_and_run(std::vector<std::string> words) {
  const std::optional<std::vector<std::string>> program = take_command(words);
  CLI::App parser(std::string(about_canon), "canon");
  parser.formatter(std::make_shared<Help>());
  parser.get_formatter()->column_width(26);
  parser.get_formatter()->label("Subcommands", "Commands");
  parser.set_version_flag("--version", version_text, "Print the versions of canon, its canonical form and its codecs");
  parser.require_subcommand(0, 1);
  Arguments arguments;
  for (const Command& command : commands()) {
    declare(*parser.add_subcommand(std::string(command.name), std::string(command.summary))->group("Commands"), command,
            arguments);
  }
  parser.footer(fmt::format("Exit status: {}\n`canon COMMAND --help` lists a command's options.", exit_statuses));
  try {
    parser.parse(std::vector<std::string>(words.rbegin(), words.rend() - 1));
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    parser.exit(request, text);
    print(text.str());
    return Status::done;
  } catch (const CLI::ParseError& error) {
    throw Failure(fmt::format("{} (--help lists what canon takes)", error.what()));
  }
  if (parser.get_subcommands().empty()) throw Failure("no command given (canon --help lists them)");
  const CLI::App& chosen = *parser.get_subcommands()[0];
  const Command& command = *std::ranges::find(commands(), chosen.get_name(), &Command::name);
  const auto given = [&](std::string_view name) { return chosen.get_option("--" + std::string(name))->results(); };
  // The command line comes last, so it wins.
  if (std::ranges::count(command.options, "config", &Option::name) > 0) {
    for (const std::string& path : given("config")) apply_config(path, command, arguments);
  }
  for (const Option& option : command.options) {
    for (const std::string& value : given(option.name)) arguments.add(option.name, value);
  }
  if (program) arguments.operands = arguments.operands.empty() ? *program : std::vector<std::string>();
  check_operands(command, arguments);
  const Status status = command.run(arguments);
  fmt::print(stderr, "{}", statistics_table(arguments));
  return status;
}

}  // namespace

std::optional<u64> Arguments::get(const SizeOption& option) const {
  const std::optional<std::string> given = last(option);
  if (!given) return std::nullopt;
  std::string bytes = *given;
  try {
    CLI::AsSizeValue(false)(bytes);
  } catch (const CLI::ValidationError&) {
    bytes.clear();  // CLI11's own message does not name the option.
  }
  const bool has_number = given->find_first_of("0123456789") != std::string::npos;  // CLI11 reads "M" as 0.
  if (!has_number || given->starts_with('-') || !parse_number(bytes))
    throw Failure(
        fmt::format("--{} takes a whole number with a unit, such as 500M or 8G, not '{}'", option.name, *given));
  return parse_number(bytes);
}

int run(const std::vector<std::string>& words) {
  try {
    const Status status = parse_and_run(words);
    flush_output();
    return static_cast<int>(status);
  } catch (const std::bad_alloc&) {
    complain("out of memory");
  } catch (const std::exception& error) {
    complain(error.what());
  }
  return static_cast<int>(Status::trouble);
}

}  // namespace canon::cli
