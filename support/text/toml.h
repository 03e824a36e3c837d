// TOML as a flat list of values, for config files, baselines and the table of tools.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/bytes/bytes.h"

namespace canon::toml_file {

struct Item {
  enum class Kind : u8 {
    table,
    listed_table,  // one element of an array of tables, as [[name]] starts it
    text,          // strings and booleans, alone or in an array
    integer,       // the same, with at least one integer
    other,         // It holds a float, a date or a table in an array, for which `values` has nothing.
  };
  Kind kind;
  size_t line;
  size_t last_line;
  std::string section;  // the dotted name of the table
  std::string name;     // empty for a table
  std::vector<std::string> values;
};

// A table comes before its values. Throws Malformed, with the line at the start of the message.
std::vector<Item> read(std::string_view source);
// A TOML string on one line. `content` is valid UTF-8.
std::string quoted(const std::string& content);

}  // namespace canon::toml_file
