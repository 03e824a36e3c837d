// Results go to standard output, and messages to standard error.
#pragma once

#include <string_view>

#include "cli/command.h"
#include "normalizers/folder.h"

namespace canon::cli {

// `text` is already printable.
void print(std::string_view text);
// Throws Failure when the output could not be written.
void flush_output();
// One line: "canon: " and the message, made printable.
void complain(std::string_view message);
bool wants_colour();

// Prints what there is to say about each file, and works out the exit status.
class Tally {
 public:
  Tally(bool strict, bool quiet) : strict_(strict), quiet_(quiet) {}

  void add(const FileResult& result);
  Status status() const { return failed_ > 0 ? Status::trouble : Status::done; }
  size_t changed() const { return changed_; }
  // Such as "3 of 7 files changed, 1 declined".
  std::string summary(std::string_view verb) const;

 private:
  bool strict_;
  bool quiet_;
  size_t files_ = 0;
  size_t changed_ = 0;
  size_t declined_ = 0;
  size_t warned_ = 0;
  size_t failed_ = 0;
};

}  // namespace canon::cli
