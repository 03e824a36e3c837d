// One line on standard error that is drawn over and over. It shows only on a terminal.
#pragma once

#include <chrono>

#include "workspace/batch.h"

namespace canon::cli {

// Such as "12/200 files, 1.2 MiB of 30 MiB, 2.0 MiB/s, 0:00:14 left".
std::string progress_text(const BatchProgress& progress, double seconds);

class ProgressLine {
 public:
  explicit ProgressLine(bool wanted);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { clear(); }

  void show(const BatchProgress& progress);
  // Makes room for a message.
  void clear();

 private:
  using Clock = std::chrono::steady_clock;

  bool enabled_;
  Clock::time_point start_ = Clock::now();
  std::optional<Clock::time_point> drawn_;
};

}  // namespace canon::cli
