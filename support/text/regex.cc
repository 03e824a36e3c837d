#include "support/text/regex.h"

#include <fmt/core.h>
#include <re2/re2.h>
#include <re2/set.h>

#include <algorithm>
#include <stdexcept>

namespace canon {
namespace {

re2::StringPiece to_piece(std::string_view text) { return {text.data(), text.size()}; }

std::optional<Regex::Match> run(const RE2& pattern, std::string_view text, RE2::Anchor anchor, size_t start = 0) {
  std::array<re2::StringPiece, std::tuple_size_v<Regex::Match>> pieces;
  const int count = std::min(pattern.NumberOfCapturingGroups() + 1, static_cast<int>(pieces.size()));
  if (!pattern.Match(to_piece(text), start, text.size(), anchor, pieces.data(), count)) return std::nullopt;
  Regex::Match match;
  std::ranges::transform(pieces, match.begin(),
                         [](re2::StringPiece piece) { return std::string_view(piece.data(), piece.size()); });
  return match;
}

}  // namespace

std::string literal_pattern(std::string_view text) {
  std::string pattern;
  for (const char c : text) pattern += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
  return pattern;
}

Regex::Regex(const std::string& pattern) : compiled_(std::make_shared<RE2>(pattern, RE2::Latin1)) {
  if (!compiled_->ok()) throw std::logic_error(compiled_->error());
}

bool Regex::matches(std::string_view text) const { return RE2::FullMatch(to_piece(text), *compiled_); }

std::optional<Regex::Match> Regex::match(std::string_view text) const {
  return run(*compiled_, text, RE2::ANCHOR_BOTH);
}

bool Regex::occurs_in(std::string_view text) const { return RE2::PartialMatch(to_piece(text), *compiled_); }

std::optional<Regex::Match> Regex::search(std::string_view text, size_t start) const {
  return run(*compiled_, text, RE2::UNANCHORED, start);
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

struct RegexSet::Compiled {
  static RE2::Options options() {
    RE2::Options chosen(RE2::Latin1);
    chosen.set_max_mem(int64_t{32} << 20U);
    return chosen;
  }
  RE2::Set set{options(), RE2::UNANCHORED};
};

RegexSet::RegexSet(const std::vector<std::string>& patterns) {
  auto compiled = std::make_shared<Compiled>();
  for (const std::string& pattern : patterns) {
    if (std::string error; compiled->set.Add(pattern, &error) < 0) throw std::logic_error(error);
  }
  if (!compiled->set.Compile()) throw std::logic_error("a set of patterns is too large");
  compiled_ = std::move(compiled);
}

std::vector<size_t> RegexSet::occurring_in(std::string_view text) const {
  std::vector<int> found;
  compiled_->set.Match(to_piece(text), &found);
  std::ranges::sort(found);
  return {found.begin(), found.end()};
}

}  // namespace canon
