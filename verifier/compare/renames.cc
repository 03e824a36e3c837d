#include "verifier/compare/renames.h"

#include <map>

#include "support/digest.h"
#include "support/text/path.h"
#include "support/text/regex.h"
#include "support/text/text.h"

namespace canon {
namespace {

std::string without_hashes(std::string_view name) {
  static const Regex hash(R"((^|[^0-9A-Za-z])[0-9a-f]{8,}($|[^0-9A-Za-z]))");
  static const Regex deb_version(R"(_[^_/]+(_[^_/]+\.(?:[ud]?deb|changes|buildinfo))$)");
  static const Regex rpm_version(R"(-[^-/]+-[^-/]+(\.\w+\.rpm)$)");
  std::string text(name);
  hash.replace_all(text, R"(\1*\2)");
  deb_version.replace_all(text, R"(_*\1)");
  rpm_version.replace_all(text, R"(-*\1)");
  return text;
}

std::vector<std::string_view> words_of(std::string_view name) {
  static const Regex word("[0-9A-Za-z]+");
  std::vector<std::string_view> words;
  while (const auto match = word.consume(name)) words.push_back((*match)[0]);
  return words;
}

}  // namespace

std::string identity_of(const Blob& content) { return content.empty() ? "" : digest(Hash::sha256, content); }

std::vector<std::pair<size_t, size_t>> pair_renamed(const std::vector<LoneFile>& a, const std::vector<LoneFile>& b) {
  std::vector<std::pair<size_t, size_t>> pairs;
  std::array<std::vector<bool>, 2> is_paired{std::vector<bool>(a.size()), std::vector<bool>(b.size())};
  const auto pair_by = [&](const std::function<std::string(const LoneFile&)>& key_of) {
    std::map<std::string, std::array<std::vector<size_t>, 2>> groups;
    for (size_t side = 0; side < 2; ++side) {
      const std::vector<LoneFile>& files = side == 0 ? a : b;
      for (size_t i = 0; i < files.size(); ++i) {
        if (!is_paired.at(side)[i]) groups[key_of(files[i])].at(side).push_back(i);
      }
    }
    for (const auto& [key, group] : groups) {
      if (key.empty() || group[0].size() != 1 || group[1].size() != 1) continue;
      pairs.emplace_back(group[0][0], group[1][0]);
      is_paired[0][group[0][0]] = is_paired[1][group[1][0]] = true;
    }
  };
  pair_by([](const LoneFile& file) { return file.identity + without_hashes(file.name); });
  pair_by([](const LoneFile& file) { return file.identity; });
  pair_by([](const LoneFile& file) { return without_hashes(file.name); });
  std::ranges::sort(pairs);
  return pairs;
}

Finding explain_rename(std::string_view a, std::string_view b, bool has_same_content) {
  constexpr size_t shortest_hash = 6;
  Finding finding("member.renamed", Cause::renamed_file, "the same content has another name in B");
  if (!has_same_content) {
    finding = consequence("member.name", "the name holds another hash or version");
    finding.follows = Follows::neighbors;
  }
  if (a == b)
    finding = Finding("member.renamed", Cause::renamed_file,
                      "on one side only, the name holds the build-id of this file and of its program");
  finding.subject = without_hashes(b);
  if (a != b) finding.excerpts(a, b);
  finding.group.emplace();
  finding.is_metadata = true;
  const std::vector<std::string_view> x = words_of(a);
  const std::vector<std::string_view> y = words_of(b);
  for (size_t i = 0; has_same_content && x.size() == y.size() && i < x.size(); ++i) {
    if (x[i] != y[i] && std::min(x[i].size(), y[i].size()) >= shortest_hash) finding.words.emplace_back(x[i], y[i]);
  }
  return finding;
}

void RenamedDirectories::add(std::string_view a, std::string_view b) {
  for (a = directory_of(a), b = directory_of(b); a != b && without_hashes(a) == without_hashes(b);
       a = directory_of(a), b = directory_of(b)) {
    names_.emplace(a);
    names_.emplace(b);
  }
}

}  // namespace canon
