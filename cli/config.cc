// CLI11's own reader is not used: it cuts a quoted value at "#", splits a bare one at spaces, misreads comments in
// a list, and cannot name a line. A misread --exclude would hide a real difference.
#include "cli/config.h"

#include <fmt/core.h>

#include "support/file.h"
#include "support/text.h"

namespace canon::cli {
namespace {

const Option* option_of(const Command& command, std::string_view name) {
  const auto found = std::ranges::find(command.options, name, &Option::name);
  return found == command.options.end() || is_one_of(name, {"config", "output"}) ? nullptr : &*found;
}

class ConfigReader {
 public:
  ConfigReader(std::string_view text, const Command& command, Arguments& arguments)
      : text_(text), rest_(text), command_(command), arguments_(arguments) {}

  void read() {
    while (skip_blank_lines(), !rest_.empty()) {
      if (take('['))
        read_section();
      else
        read_setting();
      skip_comment();
      require(rest_.empty() || rest_[0] == '\n', "there is more after the value");
    }
  }
  size_t line() const {
    return static_cast<size_t>(std::ranges::count(text_.substr(0, text_.size() - rest_.size()), '\n')) + 1;
  }

 private:
  bool take(char c) {
    const bool there = rest_.starts_with(c);
    if (there) rest_.remove_prefix(1);
    return there;
  }
  std::string_view take_before(std::string_view stops) {
    const std::string_view taken = rest_.substr(0, rest_.find_first_of(stops));
    rest_.remove_prefix(taken.size());
    return taken;
  }
  void skip_spaces() {
    while (take(' ') || take('\t')) {
    }
  }
  void skip_comment() {
    skip_spaces();
    if (take('#') || take(';')) take_before("\n");
  }
  void skip_blank_lines() {
    do {
      skip_comment();
    } while (take('\n'));
  }

  void read_section() {
    const std::string name = lower(trim(take_before("]\n")));
    const auto found = std::ranges::find(commands(), name, &Command::name);
    if (!take(']') || found == commands().end()) throw Malformed(fmt::format("[{}] names no command", name));
    section_ = &*found;
  }

  std::string read_value(bool in_list) {
    for (const char quote : {'"', '\''}) {
      if (!take(quote)) continue;
      std::string value;
      while (!take(quote)) {
        require(!rest_.empty() && rest_[0] != '\n', "a quote is not closed");
        if (quote == '"' && (rest_.starts_with("\\\\") || rest_.starts_with("\\\""))) take('\\');
        value += rest_[0];
        rest_.remove_prefix(1);
      }
      return value;
    }
    const std::string_view line = rest_.substr(0, rest_.find_first_of(in_list ? ",]\n" : "\n"));
    const std::string_view value = trim(line.substr(0, std::min(line.find(" #"), line.find("\t#"))));
    require(!value.empty() && !value.starts_with('#'), "a value is missing");
    require(!value.starts_with("“") && !value.starts_with("‘"), "these are typographic quotes; use plain ones");
    rest_.remove_prefix(value.size());
    return std::string(value);
  }

  std::vector<std::string> read_values() {
    skip_spaces();
    if (!take('[')) return {read_value(false)};
    std::vector<std::string> values;
    while (skip_blank_lines(), !take(']')) {
      require(!rest_.empty(), "a list is not closed");
      values.push_back(read_value(true));
      skip_blank_lines();
      require(take(',') || rest_.starts_with(']'), "a list needs a comma or ] here");
    }
    return values;
  }

  void read_setting() {
    const std::string name = replace_all(lower(trim(take_before("=\n"))), "_", "-");
    require(take('='), "expected option = value");
    const auto has_it = [&](const Command& command) {
      return (section_ == nullptr || section_ == &command) && option_of(command, name) != nullptr;
    };
    if (std::ranges::none_of(commands(), has_it))
      throw Malformed(fmt::format("'{}' is no option that can be set here", name));
    const std::vector<std::string> values = read_values();
    if (!has_it(command_)) return;
    const Option& option = *option_of(command_, name);
    require(option.repeats || values.size() == 1, "this option takes one value");
    for (const std::string& value : values) {
      const bool off = option.value.empty() && is_one_of(lower(value), {"false", "no", "off", "0"});
      require(!option.value.empty() || off || is_one_of(lower(value), {"true", "yes", "on", "1"}),
              "this option takes true or false");
      if (!off) arguments_.add(name, value);
    }
  }

  std::string_view text_;
  std::string_view rest_;
  const Command& command_;
  Arguments& arguments_;
  const Command* section_ = nullptr;
};

std::string read_text(const std::string& path) {
  const Blob file = read_file(path);
  if (file.size() > mib) throw Failure("a config file may hold at most 1 MiB");
  const std::string bytes = file.str();
  if (until_nul(bytes) != bytes) throw Failure("it is not UTF-8 text; save it as that");
  return replace_all(replace_all(without_byte_order_mark(bytes), "\r\n", "\n"), "\r", "\n");
}

}  // namespace

void apply_config(const std::string& path, const Command& command, Arguments& arguments) {
  const std::string text = naming_failures(path, [&] { return read_text(path); });
  ConfigReader reader(text, command, arguments);
  try {
    reader.read();
  } catch (const Malformed& error) {
    throw Failure(fmt::format("{}:{}: {}", path, reader.line(), error.what()));
  }
}

}  // namespace canon::cli
