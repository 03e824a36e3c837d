// Results go to standard output, and messages to standard error.
#pragma once

#include <string_view>

#include "cli/framework/options.h"
#include "workspace/directory.h"

namespace canon::cli {

// `text` is already printable.
void print(std::string_view text);
// Throws Failure when the output could not be written.
void flush_output();
// One line: "canon: " and the message, made printable.
void complain(std::string_view message);
bool wants_colour();
// The file's path, and the passes that changed it if they are known.
std::string change_line(const FileResult& result);

// Prints what there is to say about each file, and works out the exit status.
class Tally {
 public:
  struct Style {
    bool strict = false;   // Every corrupt file is trouble.
    bool lenient = false;  // No corrupt file is trouble, not even one that was named.
    bool quiet = false;
    bool brief = false;  // Declined files are only counted.
    bool verbose = false;
  };

  explicit Tally(const Style& style) : style_(style) {}
  explicit Tally(const Arguments& arguments)
      : style_{arguments.has(strict_option), false, arguments.has(quiet_option), arguments.has(brief_option),
               arguments.has(verbose_option)} {}

  void add(const FileResult& result);
  Status status() const { return failed_ > 0 ? Status::trouble : Status::done; }
  size_t changed() const { return changed_ + touched_; }
  size_t failed() const { return failed_; }
  // Such as "3 of 7 files changed, 1 declined".
  std::string summary(std::string_view verb) const;

 private:
  Style style_;
  size_t files_ = 0;
  size_t changed_ = 0;
  size_t touched_ = 0;
  size_t declined_ = 0;
  size_t warned_ = 0;
  size_t failed_ = 0;
};

}  // namespace canon::cli
