#include <algorithm>

#include "cli/framework/config_syntax.h"
#include "support/text/toml.h"

namespace canon::cli {

std::optional<std::vector<Setting>> read_toml(std::string_view text) {
  using Kind = toml_file::Item::Kind;
  std::optional<std::vector<toml_file::Item>> items = if_readable([&] { return toml_file::read(text); });
  if (!items) return std::nullopt;
  std::vector<Setting> settings;
  for (toml_file::Item& item : *items) {
    // A bare 0x10 or 2024_01 is a file's name in `exclude`, and a number elsewhere.
    if (item.kind == Kind::listed_table || item.kind == Kind::other ||
        (item.kind == Kind::integer && item.name == "exclude"))
      return std::nullopt;
    settings.push_back({item.line, std::move(item.section), std::move(item.name), std::move(item.values)});
  }
  std::ranges::stable_sort(settings, {}, &Setting::line);
  return settings;
}

}  // namespace canon::cli
