// A finding is usually the same path, rule and subject. But other values may get another explanation: a translated date
// can be `content` in one build and a date in the next. So a finding that is new in its file stands in for the most
// similar ones that are absent.
#include "rebuild/sightings.h"

#include <fmt/core.h>

#include <map>
#include <set>

#include "support/text/path.h"

namespace canon {
namespace {

// A file with a random or dated name is missing under another name each time.
std::string place_of(const Finding& finding) {
  const std::string& path = finding.path.text();
  return finding.cause == Cause::missing_file ? fmt::format("{}/", directory_of(path)) : path;
}

// 0 when they have nothing to do with each other.
int similarity(const Finding& known, const Finding& found, bool file_shows_others) {
  if (known.rule == found.rule) return 4;
  if (found.follows != Follows::nothing) return 0;
  if (known.cause == found.cause) return 3;
  if (known.cause == Cause::content && !known.because) return 2;
  return file_shows_others ? 0 : 1;
}

}  // namespace

std::vector<bool> sightings(const Findings& known, const Findings& found) {
  using Key = std::tuple<std::string_view, std::string_view, std::string_view>;
  const auto key_of = [](const Finding& finding) { return Key(finding.path.text(), finding.rule, finding.subject); };
  std::set<Key> found_keys;
  for (const Finding& finding : found) found_keys.insert(key_of(finding));

  std::vector<bool> shows(known.size());
  std::set<Key> known_keys;
  std::map<std::string, std::vector<size_t>> absent;
  std::set<std::string> with_sightings;
  for (size_t i = 0; i < known.size(); ++i) {
    known_keys.insert(key_of(known[i]));
    shows[i] = found_keys.contains(key_of(known[i]));
    if (!shows[i]) absent[place_of(known[i])].push_back(i);
    if (shows[i] && !known[i].because) with_sightings.insert(place_of(known[i]));
  }
  std::set<std::pair<std::string, std::string_view>> tried;
  for (const Finding& finding : found) {
    const std::string place = place_of(finding);
    if (known_keys.contains(key_of(finding)) || !tried.emplace(place, finding.rule).second) continue;
    const auto score = [&](size_t i) { return similarity(known[i], finding, with_sightings.contains(place)); };
    int best = 1;
    for (const size_t i : absent[place]) best = std::max(best, score(i));
    for (const size_t i : absent[place]) shows[i] = shows[i] || score(i) == best;
  }
  return shows;
}

}  // namespace canon
