#include "normalizers/java/osgi.h"

#include "normalizers/shared/text_spans.h"
#include "support/text/regex.h"
#include "support/text/text.h"

namespace canon {
namespace {

std::string with_sorted_uses(std::string_view clause) {
  static const Regex uses(R"re(; *uses:="([\w.,$ ]*[\w$])")re");
  const auto match = uses.search(clause);
  if (!match) return std::string(clause);
  std::vector<std::string_view> packages = split((*match)[1], ',');
  for (std::string_view& package : packages) package = trim(package);
  std::ranges::sort(packages);
  return std::string(clause).replace(static_cast<size_t>((*match)[1].data() - clause.data()), (*match)[1].size(),
                                     join(packages, ","));
}

// None unless each clause names one package. bnd's own instructions have wildcards, of which the first to match wins.
std::optional<std::vector<std::string>> clauses_of(std::string_view value) {
  static const Regex clause(R"re(^ *([\w.$-]+(?:; *[\w.:-]+=(?:"[^"\\]*"|[^",; ]*))*) *(,|$))re");
  std::vector<std::string> clauses;
  for (bool has_more = true; has_more;) {
    const auto match = clause.consume(value);
    if (!match) return std::nullopt;
    clauses.push_back(with_sorted_uses((*match)[1]));
    has_more = !(*match)[2].empty();
  }
  return clauses;
}

}  // namespace

std::optional<std::string> sorted_package_list(std::string_view attribute) {
  constexpr size_t longest_line = 72;
  const std::string_view name = attribute.substr(0, attribute.find(':'));
  if (attribute.size() > mib || !is_ascii(attribute) || !attribute.ends_with('\n')) return std::nullopt;
  const std::string_view ending = attribute.ends_with("\r\n") ? "\r\n" : "\n";
  std::string text;
  for (std::string_view rest = attribute; !rest.empty();)
    text += without_line_ending(take_java_line(rest)).substr(text.empty() ? 0 : 1);
  std::optional<std::vector<std::string>> clauses = clauses_of(std::string_view(text).substr(name.size() + 2));
  if (!clauses) return std::nullopt;
  // One package may be exported in several versions, whose order stays.
  std::ranges::stable_sort(*clauses, {}, [](std::string_view clause) { return clause.substr(0, clause.find(';')); });
  text = fmt::format("{}: {}", name, join(*clauses, ","));
  std::string lines;
  for (size_t at = 0; at < text.size();) {
    const size_t size = longest_line - (at > 0 ? 1 : 0);
    lines += fmt::format("{}{}{}", at > 0 ? " " : "", text.substr(at, size), ending);
    at += size;
  }
  return lines;
}

}  // namespace canon
