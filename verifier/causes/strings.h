// Text that differs only in what a build picks up from its surroundings: the date, the directory and the host.
#pragma once

#include "verifier/model/report.h"

namespace canon {

using TextPair = std::pair<std::string_view, std::string_view>;

// None unless the rules explain every pair in full.
std::optional<Finding> explain_variable_text(const std::vector<TextPair>& pairs);

// The NUL-terminated strings that only one of two binary ranges holds.
struct StringChanges {
  std::vector<std::pair<std::string, std::string>> explained;  // by the rules
  std::vector<std::string> only_a;                             // the rest, if they look like words
  std::vector<std::string> only_b;

  void add(const Blob& a, const Blob& b);
  bool has_unexplained() const { return !only_a.empty() || !only_b.empty(); }
  std::optional<Finding> finding() const;
};

// For data of no known format: every byte that differs must lie in such text.
std::optional<Finding> explain_binary_strings(const Blob& a, const Blob& b);

// Adds both as evidence, cut down to where they differ.
void add_excerpts(Finding& finding, std::string_view a, std::string_view b);
std::string excerpt(std::string_view text, std::string_view other);

constexpr bool is_text_byte(char c) {
  return static_cast<u8>(c) >= ' ' ? c != '\x7F' : c == '\t' || c == '\n' || c == '\r';
}

}  // namespace canon
