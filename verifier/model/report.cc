#include "verifier/model/report.h"

#include <array>

namespace canon {

std::string Evidence::line() const {
  constexpr std::array labels{"", "A: ", "B: ", "-", "+", " "};
  return labels.at(static_cast<size_t>(kind)) + text;
}

void Finding::sides(std::string a, std::string b) {
  evidence.push_back({Evidence::Kind::a, a.empty() ? "(none)" : std::move(a)});
  evidence.push_back({Evidence::Kind::b, b.empty() ? "(none)" : std::move(b)});
}

Verdict Report::verdict() const {
  Verdict worst = Verdict::identical;
  for (const FileVerdict& file : files) worst = std::max(worst, file.verdict);
  return std::min(worst, Verdict::different);
}

size_t Report::count(Verdict verdict) const {
  return static_cast<size_t>(std::ranges::count(files, verdict, &FileVerdict::verdict));
}

std::string_view cause_name(Cause cause) {
  switch (cause) {
    case Cause::cpu_features: return "cpu-features";
    case Cause::toolchain: return "toolchain";
    case Cause::dependencies: return "dependencies";
    case Cause::missing_file: return "missing-file";
    case Cause::content: return "content";
    case Cause::build_host: return "build-host";
    case Cause::build_path: return "build-path";
    case Cause::timestamp: return "timestamp";
    case Cause::link_order: return "link-order";
    case Cause::member_order: return "member-order";
    case Cause::line_order: return "line-order";
    case Cause::permissions: return "permissions";
    case Cause::stale_digest: return "stale-digest";
  }
  return "";
}

std::string_view verdict_name(Verdict verdict) {
  return std::array{"identical", "equivalent", "different", "missing"}.at(static_cast<size_t>(verdict));
}

}  // namespace canon
