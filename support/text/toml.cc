// The only file that includes toml++, which is slow to compile.
#include "support/text/toml.h"

// toml++ asserts things about its input that it checks only later, so "[[=" would abort. With NDEBUG it assumes them.
#undef NDEBUG
#define TOML_ASSERT(condition) static_assert(true)

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <sstream>

#include "support/text/text.h"

namespace canon::toml_file {
namespace {

using enum Item::Kind;

void add_value(const toml::node& node, Item& item) {
  if (const toml::array* list = node.as_array()) {
    for (const toml::node& element : *list) add_value(element, item);
  } else if (const auto* string = node.as_string()) {
    item.values.push_back(string->get());
  } else if (const auto* flag = node.as_boolean()) {
    item.values.emplace_back(flag->get() ? "true" : "false");
  } else if (const auto* number = node.as_integer()) {
    item.values.push_back(std::to_string(number->get()));
    item.kind = std::max(item.kind, integer);
  } else {
    item.kind = other;
  }
}

void add_table(const toml::table& values, const std::string& section, std::vector<Item>& items) {
  for (const auto& [key, node] : values) {
    const std::string name(key.str());
    const std::string inner = section.empty() ? name : fmt::format("{}.{}", section, name);
    const auto add_inner = [&](const toml::node& element, Item::Kind kind) {
      items.push_back({kind, element.source().begin.line, element.source().begin.line, inner, "", {}});
      add_table(*element.as_table(), inner, items);
    };
    if (node.is_table()) {
      add_inner(node, table);
    } else if (node.is_array_of_tables()) {
      for (const toml::node& element : *node.as_array()) add_inner(element, listed_table);
    } else {
      items.push_back({text, node.source().begin.line, node.source().end.line, section, name, {}});
      add_value(node, items.back());
    }
  }
}

}  // namespace

std::vector<Item> read(std::string_view source) {
  constexpr std::ptrdiff_t most_dots = 1000;  // toml++ recurses for each part of a dotted key.
  size_t number = 0;
  for (const std::string_view line : split_lines(source)) {
    ++number;
    if (std::ranges::count(line, '.') > most_dots)
      throw Malformed(fmt::format("{}: a line may hold at most {} dots", number, most_dots));
  }
  std::vector<Item> items;
  try {
    add_table(toml::parse(source), "", items);
  } catch (const toml::parse_error& error) {
    throw Malformed(fmt::format("{}: this is not valid TOML: {}", error.source().begin.line, error.description()));
  }
  return items;
}

std::string quoted(const std::string& content) {
  std::ostringstream out;
  const toml::value value(content);
  out << toml::toml_formatter(value, toml::format_flags::allow_unicode_strings);
  return out.str();
}

}  // namespace canon::toml_file
