#include "verifier/model/finding.h"

#include <array>

#include "support/text/text.h"

namespace canon {

std::string Evidence::line() const {
  constexpr std::array labels{"", "A: ", "B: ", "-", "+", ""};
  return labels.at(static_cast<size_t>(kind)) + text;
}

void Finding::sides(std::string a, std::string b) {
  evidence.push_back({Evidence::Kind::a, a.empty() ? "(none)" : std::move(a)});
  evidence.push_back({Evidence::Kind::b, b.empty() ? "(none)" : std::move(b)});
}

void Finding::excerpts(std::string_view a, std::string_view b) { sides(excerpt(a, b), excerpt(b, a)); }

Finding consequence(std::string_view rule, std::string summary) {
  Finding finding(rule, Cause::content, std::move(summary));
  finding.follows = Follows::own_file;
  finding.certainty = Certainty::likely;
  return finding;
}

std::string excerpt(std::string_view text, std::string_view other) {
  constexpr size_t width = 110;
  constexpr size_t lead = 40;
  const auto at = static_cast<size_t>(std::ranges::mismatch(text, other).in1 - text.begin());
  if (std::max(text.size(), other.size()) <= width || at <= lead) return shortened(text, width);
  size_t start = at - lead;
  while (start < at && (static_cast<u8>(text[start]) & 0xC0U) == 0x80) ++start;
  return "…" + shortened(text.substr(start), width);
}

std::string some_of(const std::vector<std::string>& names, size_t total, size_t width) {
  std::string text;
  size_t shown = 0;
  for (; shown < names.size() && (shown == 0 || text.size() + names[shown].size() < width); ++shown) {
    text += (shown > 0 ? ", " : "") + shortened(names[shown], width);
  }
  return shown < total ? fmt::format("{}, and {} more", text, total - shown) : text;
}

}  // namespace canon
