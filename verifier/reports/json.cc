#include "support/text/json.h"

#include "verifier/reports/reports.h"

namespace canon {

namespace {

Json json_paths(const std::vector<Location>& locations) {
  Json list = Json::array();
  for (const Location& location : locations) list.push_back(json_text(location.text()));
  return list;
}

}  // namespace

std::string json_report(const Report& report) {
  Json json{{"schema", 1},
            {"form", report.form},
            {"verdict", verdict_name(report.verdict())},
            {"a", json_text(report.a)},
            {"b", json_text(report.b)}};
  Json& noise = json["noise"] = Json::array();
  for (const Noise& item : report.noise) {
    noise.push_back({{"pass", item.pass}, {"paths", json_paths(item.paths)}, {"what", json_text(item.what)}});
    if (!item.remark.empty()) noise.back()["note"] = item.remark;
  }
  Json& differences = json["differences"] = Json::array();
  for (const Difference& item : report.differences) {
    Json evidence = Json::array();
    for (const Evidence& line : item.evidence) evidence.push_back(json_text(line.line()));
    differences.push_back({{"cause", cause_name(item.cause)},
                           {"paths", json_paths(item.paths)},
                           {"summary", json_text(item.summary)},
                           {"evidence", evidence},
                           {"fix", json_text(item.fix)}});
  }
  Json& counts = json["counts"];
  for (const Verdict verdict : {Verdict::identical, Verdict::equivalent, Verdict::different, Verdict::missing}) {
    counts[std::string(verdict_name(verdict))] = report.count(verdict);
  }
  Json& files = json["files"] = Json::array();
  for (const FileVerdict& file : report.files) {
    files.push_back({{"path", json_text(file.path)}, {"verdict", verdict_name(file.verdict)}});
    if (!file.error.empty()) files.back()["error"] = json_text(file.error);
  }
  json["excluded"] = json_paths(report.excluded);
  json["warnings"] = json_list(report.warnings);
  return to_text(json);
}

}  // namespace canon
