// SARIF 2.1.0, for code scanning in CI. Each root cause is one result, and its effects are its related locations.
#include <map>

#include "support/digest.h"
#include "support/text/json.h"
#include "support/text/path.h"
#include "verifier/reports/phrases.h"
#include "verifier/reports/reports.h"

namespace canon {
namespace {

std::string as_uri(std::string_view path) {
  std::string uri;
  for (const char c : path) {
    const bool is_plain = is_letter(c) || is_digit(c) || contains("/-._~", c);
    uri += is_plain ? std::string(1, c) : "%" + upper(hex({&c, 1}));
  }
  return path.starts_with('/') ? "file://" + uri : uri;
}

// In a message, brackets would start a link, and braces a placeholder.
Json message(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) {
    if (!text.empty()) text += '\n';
    for (const char c : printable(line)) {
      if (contains("[]\\", c)) text += '\\';
      text.append(c == '{' || c == '}' ? 2 : 1, c);
    }
  }
  return {{"text", text}};
}

// GitHub shows a result only if it has a line.
Json location_of(const Finding& finding, const Report& report) {
  const std::string file = report.many_files ? join_path(report.directory, finding.path.steps()[0]) : report.a;
  return {{"physicalLocation", {{"artifactLocation", {{"uri", as_uri(file)}}}, {"region", {{"startLine", 1}}}}},
          {"logicalLocations", Json::array({{{"fullyQualifiedName", json_text(finding.path.text())}}})}};
}

Json result_of(const Finding& finding, const Report& report) {
  constexpr size_t most_evidence = 12;
  std::vector<std::string> lines{
      fmt::format("{}: {}: {}", cause_name(finding.cause), spoken_path(finding.path), summary_of(finding))};
  for (const Evidence& evidence : std::span(finding.evidence).first(std::min(most_evidence, finding.evidence.size())))
    lines.push_back(evidence.line());
  if (finding.trigger) lines.push_back("trigger: " + trigger_text(finding));
  if (!finding.fix.empty()) lines.push_back("fix: " + finding.fix);
  const std::string identity = fmt::format("{}\n{}\n{}", finding.path.text(), finding.rule, finding.subject);
  return {{"ruleId", finding.rule},
          {"level", "error"},
          {"message", message(lines)},
          {"locations", Json::array({location_of(finding, report)})},
          {"relatedLocations", Json::array()},
          {"partialFingerprints", {{"canon/v1", sha256_hex(Blob(identity))}}},
          {"suppressions", finding.is_accepted ? Json::array({{{"kind", "external"}}}) : Json::array()}};
}

Json results_of(const Report& report) {
  constexpr size_t most_related = 100;
  Json results = Json::array();
  std::map<size_t, size_t> result_index;
  for (size_t i = 0; i < report.findings.size(); ++i) {
    if (report.findings[i].because) continue;
    result_index[i] = results.size();
    results.push_back(result_of(report.findings[i], report));
  }
  for (size_t i = 0; i < report.findings.size(); ++i) {
    const Finding& effect = report.findings[i];
    if (!effect.because) continue;
    Json& result = results[result_index[report.root_of(i)]];
    if (!effect.is_accepted) result["suppressions"] = Json::array();
    Json& related = result["relatedLocations"];
    if (related.size() == most_related) continue;
    Json location = location_of(effect, report);
    location["id"] = related.size();
    location["message"] = message({fmt::format("{}: {}", spoken_path(effect.path), effect.summary)});
    related.push_back(std::move(location));
  }
  return results;
}

}  // namespace

std::string sarif_report(const Report& report) {
  std::map<std::string, Cause> causes;
  for (const Finding& finding : report.findings) {
    if (!finding.because) causes.emplace(finding.rule, finding.cause);
  }
  Json rules = Json::array();
  for (const auto& [rule, cause] : causes)
    rules.push_back({{"id", rule},
                     {"shortDescription", message({fmt::format("Two builds {}differ: {}",
                                                               report.is_audit() ? "may " : "", cause_name(cause))})}});
  Json notifications = Json::array();
  for (const FileVerdict& file : report.files) {
    if (!file.error.empty()) notifications.push_back({{"level", "error"}, {"message", message({file.error})}});
  }
  const bool has_run_well = notifications.empty();
  for (const std::string& line : method_lines(report, 100))
    notifications.push_back({{"level", "note"}, {"message", message({line})}});
  const Json invocation{{"executionSuccessful", has_run_well}, {"toolExecutionNotifications", notifications}};
  const Json run{{"tool", {{"driver", {{"name", "canon"}, {"rules", rules}}}}},
                 {"invocations", Json::array({invocation})},
                 {"results", results_of(report)}};
  return to_text({{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                  {"version", "2.1.0"},
                  {"runs", Json::array({run})}});
}

}  // namespace canon
