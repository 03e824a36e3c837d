#include "support/text/json.h"

#include "verifier/reports/phrases.h"
#include "verifier/reports/reports.h"

namespace canon {

namespace {

Json json_paths(const std::vector<Location>& locations) {
  Json list = Json::array();
  for (const Location& location : locations) list.push_back(json_text(location.text()));
  return list;
}

Json json_evidence(const std::vector<Evidence>& evidence) {
  Json list = Json::array();
  for (const Evidence& line : evidence) list.push_back(json_text(line.line()));
  return list;
}

Json json_finding(const Finding& finding) {
  return {{"rule", finding.rule},
          {"cause", cause_name(finding.cause)},
          {"path", json_text(finding.path.text())},
          {"subject", json_text(finding.subject)},
          {"because", finding.because ? Json(*finding.because) : Json()},
          {"certainty", finding.certainty == Certainty::shown ? "shown" : "likely"},
          {"accepted", finding.is_accepted},
          {"tool", json_text(finding.tool)},
          {"summary", json_text(finding.summary)},
          {"evidence", json_evidence(finding.evidence)},
          {"fix", json_text(finding.fix)}};
}

void add_rebuild(Json& json, const Report& report) {
  for (size_t i = 0; i < report.findings.size(); ++i) {
    const std::optional<Trigger>& trigger = report.findings[i].trigger;
    Json& finding = json["findings"][i];
    finding["variations"] = !trigger                      ? Json::array()
                            : trigger->variations.empty() ? Json{"none"}
                                                          : Json(trigger->variations);
    constexpr std::array kinds{"any", "all", "chance", "unclear", "unfinished"};
    finding["trigger"] = trigger ? Json(kinds.at(static_cast<size_t>(trigger->kind))) : Json();
  }
  json["builds"] = report.builds;
  json["varied"] = json_list(report.varied);
  Json& not_tried = json["not_tried"] = Json::array();
  for (const NotVaried& one : report.not_varied)
    not_tried.push_back(
        {{"variation", one.variation}, {"reason", json_text(one.reason)}, {"partly", one.is_partly_varied}});
}

void add_audit(Json& json, const Report& report) {
  for (const char* about_two_builds : {"a", "b", "noise", "differences"}) json.erase(about_two_builds);
  json["looked_for"] = json_list(report.looked_for);
  Json& not_opened = json["not_opened"] = Json::array();
  for (const NotOpened& file : report.not_opened)
    not_opened.push_back({{"path", json_text(file.path.text())}, {"reason", json_text(file.reason)}});
}

}  // namespace

std::string json_report(const Report& report) {
  Json json{{"schema", 1},
            {"form", report.form},
            {"verdict", report.name_of(report.verdict())},
            {"a", json_text(report.a)},
            {"b", json_text(report.b)}};
  Json& noise = json["noise"] = Json::array();
  for (const Noise& item : report.noise) {
    noise.push_back({{"pass", item.pass}, {"paths", json_paths(item.paths)}, {"what", json_text(item.what)}});
    if (!item.remark.empty()) noise.back()["note"] = item.remark;
  }
  Json& differences = json["differences"] = Json::array();
  for (const Difference& item : differences_of(report)) {
    differences.push_back({{"cause", cause_name(item.cause)},
                           {"paths", json_paths(item.paths)},
                           {"summary", json_text(item.finding->summary)},
                           {"evidence", json_evidence(item.evidence)},
                           {"fix", json_text(item.fix)}});
  }
  Json& findings = json["findings"] = Json::array();
  for (const Finding& finding : report.findings) findings.push_back(json_finding(finding));
  Json& unused = json["unused"] = Json::array();
  for (const KnownDifference& entry : report.unused) {
    unused.push_back({{"path", entry.path},
                      {"rule", entry.rule},
                      {"subject", entry.subject},
                      {"reason", entry.reason},
                      {"line", entry.first_line}});
  }
  Json& counts = json["counts"];
  for (const Verdict verdict : possible_verdicts(report))
    counts[std::string(report.name_of(verdict))] = report.count(verdict);
  Json& files = json["files"] = Json::array();
  for (const FileVerdict& file : report.files) {
    files.push_back({{"path", json_text(file.path)}, {"verdict", report.name_of(file.verdict)}});
    if (!file.error.empty()) files.back()["error"] = json_text(file.error);
  }
  json["excluded"] = json_paths(report.excluded);
  json["warnings"] = json_list(report.warnings);
  if (report.command == Report::Command::rebuild) add_rebuild(json, report);
  if (report.is_audit()) add_audit(json, report);
  return to_text(json);
}

}  // namespace canon
