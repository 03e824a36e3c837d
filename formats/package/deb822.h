// Debian's "Name: value" files: control, .changes and .buildinfo. An indented line continues a value.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace canon::deb822 {

// Both point into the text.
struct Field {
  std::string_view name;
  std::string_view value;
};

// Lines that are no field, such as those of a PGP armor, are passed over.
std::vector<Field> parse(std::string_view text);
// Stanzas are separated by blank lines.
void for_each_stanza(std::string_view text, const std::function<void(const std::vector<Field>&)>& visit);
std::optional<std::string_view> find(std::string_view text, std::string_view name);
// Changes only the value's bytes. A missing field is not added.
void replace(std::string& text, std::string_view name, std::string_view value);

}  // namespace canon::deb822
