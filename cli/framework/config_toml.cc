// The only file that includes toml++, which is slow to compile.
#include <toml++/toml.h>

#include <algorithm>

#include "cli/framework/config_syntax.h"

namespace canon::cli {
namespace {

bool add_value(const toml::node& node, Setting& setting) {
  if (const toml::array* list = node.as_array())
    return std::all_of(list->begin(), list->end(), [&](const toml::node& item) { return add_value(item, setting); });
  if (const auto* text = node.as_string()) setting.values.push_back(text->get());
  if (const auto* flag = node.as_boolean()) setting.values.emplace_back(flag->get() ? "true" : "false");
  if (const auto* number = node.as_integer()) setting.values.push_back(std::to_string(number->get()));
  // A bare 0x10 or 2024_01 is a file's name in `exclude`, and a number elsewhere.
  return node.is_string() || node.is_boolean() || (node.is_integer() && setting.name != "exclude");
}

bool add_table(const toml::table& table, const std::string& section, std::vector<Setting>& settings) {
  for (const auto& [key, node] : table) {
    const std::string name(key.str());
    const size_t line = node.source().begin.line;
    if (const toml::table* inner = node.as_table()) {
      const std::string inner_section = section.empty() ? name : std::string(section).append(".").append(name);
      settings.push_back({line, inner_section, "", {}});
      if (!add_table(*inner, inner_section, settings)) return false;
    } else if (!add_value(node, settings.emplace_back(Setting{line, section, name, {}}))) {
      return false;
    }
  }
  return true;
}

}  // namespace

std::optional<std::vector<Setting>> read_toml(std::string_view text) {
  constexpr std::ptrdiff_t most_dots_in_a_line = 1000;  // toml++ recurses for each part of a dotted key.
  for (size_t at = 0; at < text.size();) {
    const std::string_view line = text.substr(at, text.find('\n', at) - at);
    if (std::ranges::count(line, '.') > most_dots_in_a_line) return std::nullopt;
    at += line.size() + 1;
  }
  std::vector<Setting> settings;
  try {
    if (!add_table(toml::parse(text), "", settings)) return std::nullopt;
  } catch (const toml::parse_error&) {
    return std::nullopt;
  }
  std::ranges::stable_sort(settings, {}, &Setting::line);
  return settings;
}

}  // namespace canon::cli
