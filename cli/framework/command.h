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
  bool takes_several = false;  // All words up to the next option are its values.
};

// The type of an option decides what Arguments::get returns for it.
struct Flag : Option {
  constexpr Flag(std::string_view long_name, char short_name, std::string_view text)
      : Option{long_name, short_name, "", text} {}
};
struct TextOption : Option {};
struct SizeOption : Option {};
struct NumberOption : Option {
  u64 least;
  u64 most;
};
struct ListOption : Option {
  constexpr explicit ListOption(Option option) : Option(option) { repeats = true; }
};

class Arguments {
 public:
  std::vector<std::string> operands;

  void add(std::string_view option, std::string value) { values_[std::string(option)].push_back(std::move(value)); }
  bool has(const Option& option) const { return values_.contains(option.name); }
  std::optional<std::string> get(const TextOption& option) const { return last(option); }
  std::vector<std::string> get(const ListOption& option) const;
  // These two throw Failure for a value that is not of the type, or out of range.
  std::optional<u64> get(const NumberOption& option) const;
  std::optional<u64> get(const SizeOption& option) const;

 private:
  std::optional<std::string> last(const Option& option) const;

  std::map<std::string, std::vector<std::string>, std::less<>> values_;
};

struct Operands {
  std::string_view usage;  // such as "A B" or "PATH..."
  size_t least;
  size_t most = SIZE_MAX;
  bool is_a_command = false;  // They follow "--", and canon reads no option among them.
};

struct Command {
  std::string_view name;
  std::string_view summary;
  Operands operands;
  std::string_view details;
  std::vector<Option> options;
  Status (*run)(const Arguments&);
};

std::span<const Command> commands();

Command normalize_command();
Command verify_command();
Command rebuild_command();
Command audit_command();
Command inspect_command();
Command digest_command();
Command deps_command();
Command batch_command();
Command passes_command();
Command compat_command();
Command generate_command();

inline constexpr std::string_view about_canon =
    "canon rewrites build artifacts into a canonical form, and says whether two builds are the same.";
inline constexpr std::string_view exit_statuses =
    "0 done, identical, equivalent, accepted or clean; 1 different, suspect, changes found by --check, or a missing "
    "library; 2 trouble.";
std::string version_text();
// Runs one of canon's own commands. `words` starts with the name that the program was called by.
int run(const std::vector<std::string>& words);

}  // namespace canon::cli
