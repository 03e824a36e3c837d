#include "verifier/model/entries.h"

#include <map>
#include <span>
#include <unordered_map>

#include "support/text/text.h"

namespace canon {
namespace {

std::string identity_of(const Finding& finding) {
  std::string identity =
      fmt::format("{}\n{}\n{}\n{}\n", finding.rule, cause_name(finding.cause), finding.tool, finding.fix);
  if (finding.trigger)
    identity += fmt::format("{} {}\n", static_cast<int>(finding.trigger->kind), join(finding.trigger->variations, " "));
  if (finding.group) return identity + *finding.group;
  identity += finding.summary;
  for (const Evidence& evidence : finding.evidence) {
    if (evidence.kind != Evidence::Kind::place) identity += "\n" + evidence.line();
  }
  return identity;
}

void add(FindingGroup& group, const Finding& finding) {
  group.findings.push_back(&finding);
  if (group.paths.empty() || group.paths.back() != finding.path) group.paths.push_back(finding.path);
}

// A list that follows its files is no difference of its own.
bool is_listed_in_differences(const Finding& finding) {
  return !finding.is_accepted && (!finding.because || finding.follows != Follows::neighbors);
}

}  // namespace

std::vector<Evidence> FindingGroup::evidence() const {
  std::vector<Evidence> all;
  for (const Finding* finding : findings) {
    if (finding->path != paths[0]) break;
    all.insert(all.end(), finding->evidence.begin(), finding->evidence.end());
  }
  return all;
}

std::vector<Entry> entries_of(const Report& report) {
  // An accepted cause is still shown when one of its effects is not accepted.
  std::vector<bool> is_shown(report.findings.size());
  for (size_t i = 0; i < is_shown.size(); ++i) {
    if (!report.findings[i].is_accepted) is_shown[report.root_of(i)] = true;
  }
  std::vector<Entry> entries;
  std::unordered_map<std::string, size_t> by_identity;
  std::vector<size_t> entry_of(is_shown.size());
  for (size_t i = 0; i < is_shown.size(); ++i) {
    if (!is_shown[i]) continue;
    entry_of[i] = by_identity.try_emplace(identity_of(report.findings[i]), entries.size()).first->second;
    if (entry_of[i] == entries.size()) entries.emplace_back();
    add(entries[entry_of[i]], report.findings[i]);
  }
  for (size_t i = 0; i < is_shown.size(); ++i) {
    const Finding& effect = report.findings[i];
    if (!effect.because || effect.is_accepted) continue;
    std::vector<FindingGroup>& groups = entries[entry_of[report.root_of(i)]].effects;
    const auto found =
        std::ranges::find_if(groups, [&](const FindingGroup& group) { return group.first().rule == effect.rule; });
    add(found == groups.end() ? groups.emplace_back() : *found, effect);
  }
  for (Entry& entry : entries) {
    std::ranges::stable_sort(entry.effects, {}, [](const FindingGroup& group) {
      const Finding& first = group.first();
      return std::tuple(first.follows != Follows::nothing, first.cause != Cause::content, first.rule != "elf.code");
    });
  }
  std::ranges::stable_sort(entries, [](const Entry& a, const Entry& b) {
    return std::pair(a.first().cause, b.paths.size()) < std::pair(b.first().cause, a.paths.size());
  });
  return entries;
}

std::vector<Difference> differences_of(const Report& report) {
  std::vector<std::vector<size_t>> files;
  std::map<Location, size_t> by_path;
  for (size_t i = 0; i < report.findings.size(); ++i) {
    if (!is_listed_in_differences(report.findings[i])) continue;
    const size_t file = by_path.try_emplace(report.findings[i].path, files.size()).first->second;
    if (file == files.size()) files.emplace_back();
    files[file].push_back(i);
  }
  const auto cause_of = [&](size_t i) { return report.findings[report.root_of(i)].cause; };
  std::vector<Difference> differences;
  std::unordered_map<std::string, size_t> by_identity;
  for (std::vector<size_t>& file : files) {
    std::ranges::stable_sort(file, {}, [&](size_t i) {
      const Finding& finding = report.findings[i];
      return std::tuple(cause_of(i) != Cause::content, finding.because.has_value(), finding.follows, cause_of(i));
    });
    std::string identity(cause_name(cause_of(file[0])));
    for (const size_t i : file) identity += identity_of(report.findings[i]);
    const size_t index = by_identity.try_emplace(std::move(identity), differences.size()).first->second;
    const Finding& first = report.findings[file[0]];
    if (index == differences.size()) {
      std::vector<Evidence> evidence = first.evidence;
      for (const size_t i : std::span(file).subspan(1)) {
        evidence.push_back({Evidence::Kind::note, "also, " + report.findings[i].summary});
        std::ranges::copy(report.findings[i].evidence, std::back_inserter(evidence));
      }
      differences.push_back(
          {cause_of(file[0]), &first, report.findings[report.root_of(file[0])].fix, std::move(evidence), {}});
    }
    differences[index].paths.push_back(first.path);
  }
  std::ranges::stable_sort(differences, [](const Difference& a, const Difference& b) {
    return std::pair(a.cause, b.paths.size()) < std::pair(b.cause, a.paths.size());
  });
  return differences;
}

}  // namespace canon
