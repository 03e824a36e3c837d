// Two builds have different values of one kind at the same place. These rules say whether that names a cause.
#pragma once

#include <map>

#include "verifier/model/finding.h"
#include "verifier/scan/scanner.h"

namespace canon {

// A span, with the text that was scanned and all the spans in it.
struct Value {
  std::string_view text;
  const std::vector<Span>& spans;
  Span span;

  std::string_view str() const { return span.in(text); }
  // The words in front of it on its line.
  std::string_view before() const;
};

// The value with some of its line, whatever the length of that line.
std::string_view with_context(const Value& value);
// Its place, in words that stay the same from one build to the next.
std::string subject_of(const Value& value);
// Whether the words in front of a time show that someone chose it, as with an expiry date.
bool is_a_setting(std::string_view before);

// None when the change may well be meant, as with another port number or a path below /etc.
std::optional<Finding> explain_value(const Value& a, const Value& b);

// A list that was reordered, or lined up wrongly, has different values at one place, although no value has changed.
class MovedValues {
 public:
  MovedValues(std::string_view a, std::string_view b) : a_(a), b_(b) {}
  // Whether each side also has the other's value of one of the findings.
  bool are_among(const Findings& findings);

 private:
  std::string_view a_;
  std::string_view b_;
  std::map<WordChange, bool> known_;
  u64 bytes_to_search_ = 256 * mib;
};

// Keeps one finding for each rule and subject.
class ValueFindings {
 public:
  void add(Finding finding);
  void add(Findings findings);
  bool empty() const { return findings_.empty(); }
  // `place`, such as a section's name, goes in front of each subject.
  Findings take(std::string_view place = {});

 private:
  Findings findings_;
  std::map<std::string, size_t> indexes_;
  std::map<std::string, size_t> subject_counts_;
};

}  // namespace canon
