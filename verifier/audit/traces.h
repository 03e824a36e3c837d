// Finds the traces of a build's origin in text and in binary data.
//
// With one build there is no second value to show that a date or a path is not meant to be there. So a value counts
// only if it is the builder's own, or has a form that only a build gives it. One pattern of short needles runs over all
// bytes, and the scanners see only the lines in which it matches.
#pragma once

#include "support/text/regex.h"
#include "verifier/audit/origin.h"
#include "verifier/detect/bytes.h"
#include "verifier/detect/values.h"

namespace canon {

// Threads may share it.
class TraceFinder {
 public:
  explicit TraceFinder(BuildOrigin origin);

  // `file` is the name of the file that holds `content`, and `place` says where in it.
  Findings find(std::string_view file, const Blob& content, Medium medium, std::string_view place = {}) const;

 private:
  struct Name {
    ValueKind kind;
    Regex pattern;  // Its group is the value.
  };
  std::string needles() const;
  std::vector<Span> spans_in(std::string_view line, Medium medium, std::vector<Span>& known) const;
  std::optional<ValueKind> judge(const Value& value, std::string_view file) const;
  void examine(std::string_view line, Range counted, std::string_view file, Medium medium, ValueFindings& found) const;

  BuildOrigin origin_;
  Regex needles_;
  std::vector<Name> names_;
};

}  // namespace canon
