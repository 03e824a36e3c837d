#include "verifier/model/explanation.h"

#include <fmt/core.h>

#include "normalizers/engine/registry.h"

namespace canon {
namespace {

Noise& entry_for(std::vector<Noise>& noise, std::string_view pass, std::string_view what, std::string_view remark) {
  auto found = std::ranges::find(noise, pass, &Noise::pass);
  if (found == noise.end()) found = noise.insert(found, {pass, std::string(what), {}, {}});
  if (!remark.empty()) found->remark = remark;
  return *found;
}

std::string identity_of(const Finding& finding) {
  std::string identity = fmt::format("{}\n{}\n{}", cause_name(finding.cause), finding.fix, finding.key);
  if (!finding.key.empty()) return identity;
  identity += finding.summary;
  for (const Evidence& evidence : finding.evidence) identity += "\n" + evidence.line();
  return identity;
}

}  // namespace

void Explanation::add(const Location& path, Finding finding) {
  ++findings_added_;
  const auto [known, is_new] = finding_of_.try_emplace(path, findings_.size());
  if (is_new) {
    findings_.emplace_back(path, std::move(finding));
    return;
  }
  Finding& kept = findings_[known->second].second;
  if (finding.cause < kept.cause) std::swap(finding, kept);
  if (!kept.key.empty()) kept.key += identity_of(finding);
  kept.note("also, " + finding.summary);
  kept.evidence.insert(kept.evidence.end(), finding.evidence.begin(), finding.evidence.end());
}

void Explanation::add_effect(const Location& path, Finding finding) {
  ++findings_added_;
  effects_.push_back({std::move(finding), {path}});
}

void Explanation::add_noise(const Location& path, std::string_view pass, std::string_view what,
                            std::string_view remark) {
  ++noise_added_;
  std::vector<Location>& paths = entry_for(noise_, pass, what, remark).paths;
  if (paths.empty() || paths.back() != path) paths.push_back(path);
}

void ReportBuilder::add(Explanation explanation) {
  for (auto& [path, finding] : explanation.findings_) {
    const auto [known, is_new] = entry_of_.try_emplace(identity_of(finding), report_.differences.size());
    if (is_new) report_.differences.push_back({std::move(finding), {}});
    report_.differences[known->second].paths.push_back(std::move(path));
  }
  for (const Noise& noise : explanation.noise_) {
    std::vector<Location>& paths = entry_for(report_.noise, noise.pass, noise.what, noise.remark).paths;
    paths.insert(paths.end(), noise.paths.begin(), noise.paths.end());
  }
  std::ranges::move(explanation.effects_, std::back_inserter(effects_));
  for (const auto& [id, has_debug_info] : explanation.build_ids_) build_ids_[id] |= has_debug_info;
  report_.excluded.insert(report_.excluded.end(), explanation.excluded_.begin(), explanation.excluded_.end());
}

void ReportBuilder::finish() {
  if (report_.differences.empty()) report_.differences = std::move(effects_);
  const bool has_all_debug_info = std::ranges::all_of(build_ids_, [](const auto& id) { return id.second; });
  for (Noise& noise : report_.noise) {
    const bool is_build_id = noise.pass == build_id_pass.name;
    if (is_build_id && has_all_debug_info && !build_ids_.empty()) noise.remark = {};
    // normalize has passes of its own for a build-id with its debug info, and for libmagic's descriptions.
    const bool has_counterpart = (is_build_id && noise.remark.empty()) || noise.pass == "rpm.no-file-class";
    noise.is_left_by_normalize =
        !has_counterpart && std::ranges::find(all_passes(), noise.pass, &PassInfo::name)->effect == Effect::discards;
  }
  std::ranges::stable_sort(report_.differences, [](const Difference& a, const Difference& b) {
    return std::pair(a.cause, b.paths.size()) < std::pair(b.cause, a.paths.size());
  });
  std::ranges::sort(report_.noise, {}, &Noise::pass);
}

}  // namespace canon
