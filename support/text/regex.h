// Regular expressions over bytes, matched by RE2 in linear time.
//
// RE2's string type changed between releases, from its own StringPiece to Abseil's string_view. This class keeps that
// type out of the rest of canon.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace re2 {
class RE2;
}

namespace canon {

class Regex {
 public:
  // The whole match, then up to three groups. They point into the text. A group that did not take part is empty.
  using Match = std::array<std::string_view, 4>;

  explicit Regex(const std::string& pattern);

  // These two test the whole text.
  bool matches(std::string_view text) const;
  std::optional<Match> match(std::string_view text) const;

  // These find the first match anywhere in the text. `consume` also removes all up to its end from `rest`.
  bool occurs_in(std::string_view text) const;
  std::optional<Match> search(std::string_view text, size_t start = 0) const;
  std::optional<Match> consume(std::string_view& rest) const;

  // In `replacement`, \1 stands for the first group.
  void replace_first(std::string& text, const std::string& replacement) const;
  // Returns the number of matches.
  int replace_all(std::string& text, const std::string& replacement) const;

 private:
  std::shared_ptr<const re2::RE2> compiled_;
};

// A pattern that matches just this text.
std::string literal_pattern(std::string_view text);

// Tries many patterns in one pass over a text.
class RegexSet {
 public:
  explicit RegexSet(const std::vector<std::string>& patterns);
  // The indexes of those that occur in the text, in ascending order.
  std::vector<size_t> occurring_in(std::string_view text) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace canon
