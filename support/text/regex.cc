#include "support/text/regex.h"

#include <re2/re2.h>

#include <algorithm>

namespace canon {
namespace {

re2::StringPiece to_piece(std::string_view text) { return {text.data(), text.size()}; }

std::optional<Regex::Match> run(const RE2& pattern, std::string_view text, RE2::Anchor anchor) {
  std::array<re2::StringPiece, std::tuple_size_v<Regex::Match>> pieces;
  const int count = std::min(pattern.NumberOfCapturingGroups() + 1, static_cast<int>(pieces.size()));
  if (!pattern.Match(to_piece(text), 0, text.size(), anchor, pieces.data(), count)) return std::nullopt;
  Regex::Match match;
  std::ranges::transform(pieces, match.begin(),
                         [](re2::StringPiece piece) { return std::string_view(piece.data(), piece.size()); });
  return match;
}

}  // namespace

Regex::Regex(const std::string& pattern) : compiled_(std::make_shared<RE2>(pattern, RE2::Latin1)) {}

bool Regex::matches(std::string_view text) const { return RE2::FullMatch(to_piece(text), *compiled_); }

std::optional<Regex::Match> Regex::match(std::string_view text) const {
  return run(*compiled_, text, RE2::ANCHOR_BOTH);
}

bool Regex::occurs_in(std::string_view text) const { return RE2::PartialMatch(to_piece(text), *compiled_); }

std::optional<Regex::Match> Regex::search(std::string_view text) const {
  return run(*compiled_, text, RE2::UNANCHORED);
}

std::optional<Regex::Match> Regex::consume(std::string_view& rest) const {
  const std::optional<Match> found = search(rest);
  if (found) rest = {found->front().end(), rest.end()};
  return found;
}

void Regex::replace_first(std::string& text, const std::string& replacement) const {
  RE2::Replace(&text, *compiled_, replacement);
}

int Regex::replace_all(std::string& text, const std::string& replacement) const {
  return RE2::GlobalReplace(&text, *compiled_, replacement);
}

}  // namespace canon
