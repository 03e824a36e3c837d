#include "cli/framework/output.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

#include "support/text/text.h"

namespace canon::cli {

void print(std::string_view text) { static_cast<void>(std::fwrite(text.data(), 1, text.size(), stdout)); }

void flush_output() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) fail_with_errno("cannot write the output");
}

void complain(std::string_view message) {
  static_cast<void>(std::fflush(stdout));
  static_cast<void>(std::fputs(fmt::format("canon: {}\n", printable(message)).c_str(), stderr));
}

bool wants_colour() {
  return ::isatty(STDOUT_FILENO) != 0 && !environment("NO_COLOR") && environment("TERM") != "dumb";
}

std::string change_line(const FileResult& result) {
  return printable(result.path) + (result.applied.empty() ? "" : ": " + join(result.applied, ", ")) + "\n";
}

void Tally::add(const FileResult& result) {
  const bool is_rewritten = result.changed && !result.is_metadata_only;
  if (!result.format.empty() || is_rewritten || result.named || !result.error.empty()) ++files_;
  if (result.changed) ++(is_rewritten ? changed_ : touched_);
  constexpr size_t most_declines = 10;
  size_t declines = 0;
  bool failed = !result.error.empty();
  for (const Notice& notice : result.notices) {
    const bool declined = notice.kind == Notice::Kind::declined;
    const bool is_trouble = !declined && (style_.strict || notice.kind == Notice::Kind::bug ||
                                          (result.named && result.is_bad() && !style_.lenient));
    if (declined) ++declined_;
    if (!declined && !is_trouble) ++warned_;
    failed = failed || is_trouble;
    const bool is_surplus = declined && !style_.verbose && ++declines > most_declines;
    if (is_trouble || !(style_.quiet || (style_.brief && declined) || is_surplus))
      complain(
          fmt::format("{}{}: {}", declined || is_trouble ? "" : "warning: ", notice.location.text(), notice.message()));
  }
  if (declines > most_declines && !style_.quiet && !style_.brief)
    complain(fmt::format("{}: {} declined too (-v shows them)", result.path,
                         counted(declines - most_declines, "more member")));
  if (!result.error.empty()) complain(fmt::format("{}: {}", result.path, result.error));
  if (failed) ++failed_;
}

std::string Tally::summary(std::string_view verb) const {
  std::string text = fmt::format("{} of {} {}", changed_, counted(files_, "artifact"), verb);
  if (touched_ > 0) text += fmt::format(", {} got only a new mtime or mode", counted(touched_, "path"));
  if (declined_ > 0) text += fmt::format(", {} declined", declined_);
  if (warned_ > 0) text += ", " + counted(warned_, "warning");
  if (failed_ > 0) text += fmt::format(", {} failed", failed_);
  return text;
}

}  // namespace canon::cli
