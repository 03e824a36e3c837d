// INI lines: "option = value" with a bare value, ";" comments, and options that repeat. TOML allows none of these.
//
// CLI11's reader is not used: it cuts a quoted value at "#", splits a bare one at spaces, and cannot name a line.
// A misread --exclude would hide a real difference.
#include "cli/framework/config_syntax.h"
#include "support/text/text.h"

namespace canon::cli {
namespace {

class IniReader {
 public:
  explicit IniReader(std::string_view text) : rest_(text) {}

  std::vector<Setting> read() {
    std::vector<Setting> settings;
    for (skip_blank_lines(); !rest_.empty(); skip_blank_lines()) {
      settings.push_back(take('[') ? read_heading() : read_setting());
      skip_comment();
      expect(rest_.empty() || rest_[0] == '\n', "there is more after the value");
    }
    return settings;
  }

 private:
  void expect(bool holds, const char* complaint) const {
    if (!holds) throw ConfigError(line_, complaint);
  }
  bool take(char c) {
    const bool there = rest_.starts_with(c);
    if (there) rest_.remove_prefix(1);
    if (there && c == '\n') ++line_;
    return there;
  }
  std::string_view take_before(std::string_view stops) {
    const std::string_view taken = rest_.substr(0, rest_.find_first_of(stops));
    rest_.remove_prefix(taken.size());
    return taken;
  }
  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t"), rest_.size())); }
  void skip_comment() {
    skip_spaces();
    if (take('#') || take(';')) take_before("\n");
  }
  void skip_blank_lines() {
    do {
      skip_comment();
    } while (take('\n'));
  }

  Setting read_heading() {
    section_ = trim(take_before("]\n"));
    expect(take(']') && !section_.empty(), "expected [command]");
    return {line_, section_, "", {}};
  }

  // Escapes mean what they do in TOML. A string with one that TOML lacks, such as a glob's \*, keeps its backslashes.
  std::string read_quoted(char quote) {
    const std::string_view start = rest_;
    std::string value;
    take(quote);
    while (!take(quote)) {
      expect(!rest_.empty() && rest_[0] != '\n', "a quote is not closed");
      if (quote == '"' && (rest_.starts_with("\\\\") || rest_.starts_with("\\\""))) take('\\');
      value += rest_[0];
      rest_.remove_prefix(1);
    }
    const auto toml = read_toml(std::string("value = ").append(start.substr(0, start.size() - rest_.size())));
    return toml ? toml->at(0).values.at(0) : value;
  }

  std::string read_value(bool in_list) {
    if (rest_.starts_with('"') || rest_.starts_with('\'')) return read_quoted(rest_[0]);
    std::string_view value = rest_.substr(0, rest_.find_first_of(in_list ? ",]\n" : "\n"));
    for (const char* comment : {" #", "\t#", " ;", "\t;"}) value = trim(value.substr(0, value.find(comment)));
    expect(!value.empty() && !value.starts_with('#') && !value.starts_with(';'), "a value is missing");
    expect(!value.starts_with("“") && !value.starts_with("‘"), "these are typographic quotes; use plain ones");
    rest_.remove_prefix(value.size());
    return std::string(value);
  }

  Setting read_setting() {
    Setting setting{line_, section_, "", {}};
    const std::string_view key = trim(take_before("=\n"));
    expect(take('=') && !key.empty(), "expected option = value");
    // The key may be quoted, or start with its command.
    const auto toml = read_toml(std::string(key) + " = true");
    setting.name = toml && !toml->empty() ? toml->back().name : key;
    if (toml && toml->size() > 1) setting.section += (section_.empty() ? "" : ".") + toml->back().section;
    skip_spaces();
    if (!take('[')) {
      setting.values = {read_value(false)};
      return setting;
    }
    for (skip_blank_lines(); !take(']'); skip_blank_lines()) {
      expect(!rest_.empty(), "a list is not closed");
      setting.values.push_back(read_value(true));
      skip_blank_lines();
      expect(take(',') || rest_.starts_with(']'), "a list needs a comma or ] here");
    }
    return setting;
  }

  std::string_view rest_;
  size_t line_ = 1;
  std::string section_;
};

}  // namespace

std::vector<Setting> read_ini(std::string_view text) { return IniReader(text).read(); }

}  // namespace canon::cli
