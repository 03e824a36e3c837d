// Commands as data. The parser, the help, the config file, the manual page and the completions all read this table.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "support/bytes/bytes.h"

namespace canon::cli {

enum class Status : u8 { done = 0, different = 1, trouble = 2 };

struct Option {
  std::string_view name;   // without the dashes
  char letter;             // or 0
  std::string_view value;  // such as PATH; empty for a flag
  std::string_view help;
  bool repeats = false;
};

class Arguments {
 public:
  std::vector<std::string> operands;

  void add(std::string_view option, std::string value) { values_[std::string(option)].push_back(std::move(value)); }
  bool has(std::string_view option) const { return values_.contains(option); }
  std::vector<std::string> all(std::string_view option) const;
  std::optional<std::string> text(std::string_view option) const;
  // Throws Failure unless it is a whole number in the range.
  std::optional<u64> number(std::string_view option, u64 least, u64 most) const;

 private:
  std::map<std::string, std::vector<std::string>, std::less<>> values_;
};

struct Command {
  std::string_view name;
  std::string_view summary;
  std::string_view operands;  // such as "A B" or "PATH..."
  std::string_view details;
  std::vector<Option> options;
  Status (*run)(const Arguments&);
};

std::span<const Command> commands();

Command normalize_command();
Command verify_command();
Command digest_command();
Command deps_command();
Command batch_command();
Command passes_command();
Command compat_command();
Command generate_command();

inline constexpr std::string_view about_canon =
    "canon rewrites build artifacts into a canonical form, and says whether two builds are the same.";
inline constexpr std::string_view exit_statuses =
    "0 done, identical or equivalent; 1 different, changes found by --check, or a missing library; 2 trouble.";
std::string version_text();
// The whole program. `words` starts with the name that it was called by.
int run(const std::vector<std::string>& words);

}  // namespace canon::cli
