// A Python package's RECORD: one CSV row "path,sha256=digest,size" for each file. The digest is in base64.
#pragma once

#include <optional>
#include <string>

namespace canon::wheel {

// The views point into the line.
struct Row {
  std::string path;
  std::string_view written_path;
  std::string_view digest;  // with its algorithm in front; empty for a file that is not checked
  std::string_view size;
};

// `line` has no line ending. Throws Unsupported for a name that goes on in the next line.
std::optional<Row> parse_row(std::string_view line);

}  // namespace canon::wheel
