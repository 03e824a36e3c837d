#include "formats/package/wheel_record.h"

#include "support/text/text.h"

namespace canon::wheel {

// Only the path can hold a comma or a quote.
std::optional<Row> parse_row(std::string_view line) {
  const size_t second = line.rfind(',');
  const size_t first = second == std::string_view::npos ? second : line.substr(0, second).rfind(',');
  if (std::ranges::count(line, '"') % 2 != 0) throw Unsupported("a name in the wheel's RECORD spans lines");
  if (first == std::string_view::npos) return std::nullopt;
  const std::string_view path = line.substr(0, first);
  return Row{path.starts_with('"') ? replace_all(path.substr(1, path.size() - 2), "\"\"", "\"") : std::string(path),
             path, line.substr(first + 1, second - first - 1), line.substr(second + 1)};
}

}  // namespace canon::wheel
