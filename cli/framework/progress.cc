#include "cli/framework/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

#include "support/text/text.h"

namespace canon::cli {
namespace {

void draw(const std::string& text) { static_cast<void>(std::fputs(("\r\033[K" + text).c_str(), stderr)); }

}  // namespace

std::string progress_text(const BatchProgress& progress, double seconds) {
  std::string text = fmt::format("{}/{} files, {} of {}", progress.files_done, progress.files,
                                 human_size(progress.bytes_done), human_size(progress.bytes));
  const auto worked = static_cast<double>(progress.bytes_done - progress.bytes_resumed);
  if (worked <= 0 || seconds <= 0) return text;
  constexpr double longest = 1e9;
  const auto left =
      static_cast<u64>(std::min(static_cast<double>(progress.bytes - progress.bytes_done) * seconds / worked, longest));
  return fmt::format("{}, {}/s, {}:{:02}:{:02} left", text, human_size(static_cast<u64>(worked / seconds)), left / 3600,
                     left / 60 % 60, left % 60);
}

ProgressLine::ProgressLine(bool wanted)
    : enabled_(wanted && ::isatty(STDERR_FILENO) != 0 && environment("TERM") != "dumb") {}

void ProgressLine::show(const BatchProgress& progress) {
  const Clock::time_point now = Clock::now();
  if (!enabled_ || (drawn_ && now - *drawn_ < std::chrono::milliseconds(100))) return;
  draw(progress_text(progress, std::chrono::duration<double>(now - start_).count()));
  drawn_ = now;
}

void ProgressLine::clear() {
  if (std::exchange(drawn_, std::nullopt)) draw("");
}

}  // namespace canon::cli
