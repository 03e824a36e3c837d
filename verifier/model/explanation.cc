#include "verifier/model/explanation.h"

#include "normalizers/engine/registry.h"
#include "support/digest.h"

namespace canon {
namespace {

Noise& entry_for(std::vector<Noise>& noise, std::string_view pass, std::string_view what, std::string_view remark) {
  auto found = std::ranges::find(noise, pass, &Noise::pass);
  if (found == noise.end()) found = noise.insert(found, {pass, std::string(what), {}, {}});
  if (!remark.empty()) found->remark = remark;
  return *found;
}

}  // namespace

void Explanation::add(const Location& path, Finding finding) {
  finding.path = path;
  findings_.push_back(std::move(finding));
}

void Explanation::add(const Location& path, Findings findings) {
  for (Finding& finding : findings) add(path, std::move(finding));
}

void Explanation::set_source_package(const std::string& name) {
  for (Finding& finding : findings_) finding.source_package = name;
}

void Explanation::note_changed_file(const Location& path, const Blob& a, const Blob& b, size_t first_finding) {
  // Explaining must stay cheaper than deciding. Of large files, lists name only those on disk, and mostly by SHA-256.
  const u64 size = std::max(a.size(), b.size());
  if (first_finding == findings_.size() || size > (path.steps().size() == 1 ? 256 : 16) * mib) return;
  ChangedFile& file = changed_files_.emplace_back(ChangedFile{first_finding, {a.size(), b.size()}, {}});
  for (const Hash hash : {Hash::sha256, Hash::sha1, Hash::md5}) {
    if (hash == Hash::sha256 || size <= 16 * mib) file.digests.emplace_back(digest(hash, a), digest(hash, b));
  }
}

void Explanation::add_noise(const Location& path, std::string_view pass, std::string_view what,
                            std::string_view remark) {
  ++noise_added_;
  std::vector<Location>& paths = entry_for(noise_, pass, what, remark).paths;
  if (paths.empty() || paths.back() != path) paths.push_back(path);
}

void ReportBuilder::add(Explanation explanation) {
  for (ChangedFile& file : explanation.changed_files_) {
    file.finding += report_.findings.size();
    changed_files_.push_back(std::move(file));
  }
  std::ranges::move(explanation.findings_, std::back_inserter(report_.findings));
  for (const Noise& noise : explanation.noise_) {
    std::vector<Location>& paths = entry_for(report_.noise, noise.pass, noise.what, noise.remark).paths;
    paths.insert(paths.end(), noise.paths.begin(), noise.paths.end());
  }
  for (const auto& [id, has_debug_info] : explanation.build_ids_) build_ids_[id] |= has_debug_info;
  report_.excluded.insert(report_.excluded.end(), explanation.excluded_.begin(), explanation.excluded_.end());
}

void ReportBuilder::finish(const Findings& context) {
  link_effects(report_.findings, changed_files_, context);
  const bool has_all_debug_info = std::ranges::all_of(build_ids_, [](const auto& id) { return id.second; });
  const auto is_build_id = [](const Noise& noise) { return noise.pass == build_id_pass.name; };
  for (Noise& noise : report_.noise) {
    if (is_build_id(noise) && has_all_debug_info && !build_ids_.empty()) noise.remark = {};
  }
  const bool an_id_stays = std::ranges::any_of(
      report_.noise, [&](const Noise& noise) { return is_build_id(noise) && !noise.remark.empty(); });
  for (Noise& noise : report_.noise) {
    // normalize has passes of its own for a build-id with its debug info, and for libmagic's descriptions, which quote
    // ids.
    const bool has_counterpart =
        (is_build_id(noise) && noise.remark.empty()) || (noise.pass == "rpm.no-file-class" && !an_id_stays);
    noise.is_left_by_normalize =
        !has_counterpart && std::ranges::find(all_passes(), noise.pass, &PassInfo::name)->effect == Effect::discards;
  }
  std::ranges::sort(report_.noise, {}, &Noise::pass);
}

}  // namespace canon
