// The two syntaxes of a config file.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace canon::cli {

struct Setting {
  size_t line;
  std::string section;
  std::string name;  // empty for a section's heading
  std::vector<std::string> values;
};

struct ConfigError : std::runtime_error {
  ConfigError(size_t where, const std::string& complaint) : std::runtime_error(complaint), line(where) {}
  size_t line;
};

// In the order of their lines. None when the text is not TOML, or when it has a bare value that TOML would not read
// as it is written, such as 1.10.
std::optional<std::vector<Setting>> read_toml(std::string_view text);
// Throws ConfigError.
std::vector<Setting> read_ini(std::string_view text);

}  // namespace canon::cli
