// The manual page and the shell completions, made from the table of commands so that they cannot drift from it.
#include <fmt/core.h>

#include "cli/framework/command.h"
#include "cli/framework/output.h"
#include "normalizers/engine/registry.h"
#include "support/text/text.h"

namespace canon::cli {
namespace {

std::string roff(std::string_view text) { return replace_all(replace_all(text, "\\", "\\e"), "-", "\\-"); }

std::string manual_page() {
  std::string page = fmt::format(
      ".TH CANON 1 \"\" \"{}\"\n.SH NAME\ncanon \\- make builds reproducible after the fact\n"
      ".SH SYNOPSIS\n.B canon\n.I COMMAND\n.RI [ OPTIONS ]\n\\&...\n.SH DESCRIPTION\n{}\n.SH COMMANDS\n",
      split(version_text(), '\n')[0], roff(about_canon));
  for (const Command& command : commands()) {
    page += fmt::format(".SS canon {} {}\n{}.\n.PP\n{}\n", command.name, roff(command.operands.usage),
                        roff(command.summary), replace_all(roff(command.details), "\nExample", "\n.PP\nExample"));
    for (const Option& option : command.options) {
      page += fmt::format(".TP\n\\fB{}\\-\\-{}\\fR{}\n{}\n",
                          option.letter != 0 ? fmt::format("\\-{}, ", option.letter) : "", roff(option.name),
                          option.value.empty() ? "" : fmt::format(" \\fI{}\\fR", option.value), roff(option.help));
    }
  }
  page += ".SH PASSES\n";
  for (const PassInfo& pass : all_passes()) {
    page += fmt::format(".TP\n\\fB{}\\fR ({})\n{}\n", roff(pass.name), roff(when_it_runs(pass)), roff(pass.summary));
  }
  return page + fmt::format(
                    ".SH ENVIRONMENT\n.TP\n.B SOURCE_DATE_EPOCH\nThe time to set, unless \\-\\-epoch is given.\n"
                    ".TP\n.B TMPDIR\nWhere unpacked data goes that does not fit in memory, and where rebuild builds.\n"
                    ".TP\n.B NO_COLOR\nTurns colour off.\n.SH EXIT STATUS\n{}\n",
                    roff(exit_statuses));
}

// The words that an option's value may be. Empty when it is a path or free text.
std::string choices_of(const Option& option) {
  if (option.value != "PASSES" && option.value != "FORMATS") {
    return contains(option.value, "|") ? replace_all(option.value, "|", " ") : "";
  }
  std::vector<std::string_view> names;
  if (option.value == "PASSES") {
    for (const PassInfo& pass : all_passes()) names.push_back(pass.name);
  } else {
    names = format_names();
  }
  return join(names, " ");
}

std::string bash_completion() {
  std::string names = "--help --version";
  std::string flags_by_command;
  std::map<std::string_view, std::string> choices;
  for (const Command& command : commands()) {
    names += fmt::format(" {}", command.name);
    flags_by_command += fmt::format("      {}) words='--help", command.name);
    for (const Option& option : command.options) {
      flags_by_command += fmt::format(" --{}", option.name);
      if (const std::string words = choices_of(option); !words.empty()) choices[option.name] = words;
    }
    flags_by_command += "' ;;\n";
  }
  std::string choices_by_flag;
  for (const auto& [name, words] : choices) choices_by_flag += fmt::format("      --{}) words='{}' ;;\n", name, words);
  return fmt::format(R"(# bash completion for canon
_canon() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} words=
  if ((COMP_CWORD == 1)); then
    words='{}'
  elif [[ $word == -* ]]; then
    case ${{COMP_WORDS[1]}} in
{}    esac
  else
    case ${{COMP_WORDS[COMP_CWORD - 1]}} in
{}    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}}
complete -o default -F _canon canon
)",
                     names, flags_by_command, choices_by_flag);
}

std::string zsh_text(std::string_view text) {
  std::string escaped = replace_all(text, "'", "'\\''");
  for (const char* special : {"[", "]", ":"}) escaped = replace_all(escaped, special, fmt::format("\\{}", special));
  return escaped;
}

std::string zsh_option(const Option& option, std::string_view flag) {
  std::string action = " ";
  if (is_one_of(option.value, {"PATH", "FILE", "DIR"})) action = "_files";
  if (const std::string words = choices_of(option); !words.empty()) action = "(" + words + ")";
  return fmt::format(" \\\n      '{}{}[{}]{}'", option.repeats ? "*" : "", flag, zsh_text(option.help),
                     option.value.empty() ? "" : fmt::format(":{}:{}", option.value, action));
}

std::string zsh_completion() {
  std::string list;
  std::string cases;
  for (const Command& command : commands()) {
    list += fmt::format("  '{}:{}'\n", command.name, zsh_text(command.summary));
    cases += fmt::format("  {})\n    _arguments", command.name);
    for (const Option& option : command.options) {
      if (option.letter != 0) cases += zsh_option(option, fmt::format("-{}", option.letter));
      cases += zsh_option(option, fmt::format("--{}", option.name));
    }
    cases += " \\\n      '*:path:_files' ;;\n";
  }
  return fmt::format(R"(#compdef canon
local -a known=(
{})
if ((CURRENT == 2)); then
  _describe command known
  return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)",
                     list, cases);
}

Status run(const Arguments& arguments) {
  const std::string& what = arguments.operands[0];
  if (!is_one_of(what, {"man", "bash", "zsh"}))
    throw Failure(fmt::format("generate takes man, bash or zsh, not '{}'", what));
  if (what == "man") print(manual_page());
  if (what == "bash") print(bash_completion());
  if (what == "zsh") print(zsh_completion());
  return Status::done;
}

}  // namespace

Command generate_command() {
  return {"generate",
          "Print the manual page, or completions for a shell",
          {"WHAT", 1, 1},
          "WHAT is man, bash or zsh. Installing canon installs all three.",
          {},
          run};
}

}  // namespace canon::cli
