// add-det's handlers: which files each takes, and which of those count against the exit status.
#pragma once

#include <span>

#include "support/bytes/blob.h"

namespace canon::cli::add_det {

// An unsupported file fails only --check. An error fails every run but one with --brp alone.
enum class Fault : u8 { none, unsupported, error };

struct Input {
  Blob content;
  bool is_corrupt;  // as canon's own reader found, which reads more of a file than add-det does
  i64 epoch;
};

struct FileHandler {
  std::string_view name;
  std::string_view format;  // canon's
  std::string_view extension;
  Fault (*find_fault)(const Input&);
};

inline constexpr std::string_view zero_mtime_handler = "pyc-zero-mtime";

std::span<const FileHandler> file_handlers();

}  // namespace canon::cli::add_det
