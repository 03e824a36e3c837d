#include "verifier/tools/tools.h"

#include <map>

#include "formats/binary/elf/reader.h"
#include "support/text/regex.h"
#include "support/text/text.h"
#include "support/text/toml.h"

namespace canon {
namespace {

constexpr std::string_view table_text =
#include <tools.toml.inc>
    ;

struct Tool {
  std::string name;
  std::string file;
  std::string text;
  std::optional<Regex> finding;
  bool writes_directory = false;
  bool is_opaque = false;
  std::map<Cause, std::string> fixes;
};

std::vector<Tool> read_table() {
  std::vector<Tool> tools;
  for (const toml_file::Item& item : toml_file::read(table_text)) {
    if (item.kind == toml_file::Item::Kind::listed_table) {
      tools.emplace_back();
      continue;
    }
    Tool& tool = tools.back();
    const std::string& value = item.values.at(0);
    if (item.name == "name")
      tool.name = value;
    else if (item.name == "file")
      tool.file = value;
    else if (item.name == "text")
      tool.text = value;
    else if (item.name == "finding")
      tool.finding.emplace(value);
    else if (item.name == "directory")
      tool.writes_directory = true;
    else if (item.name == "opaque")
      tool.is_opaque = true;
    else
      tool.fixes[cause_named(item.name).value()] = value;
  }
  return tools;
}

class Table {
 public:
  Table() : tools_(read_table()), files_(column(&Tool::file)), texts_(column(&Tool::text)) {}

  std::vector<const Tool*> matching(std::string_view name, std::string_view text) const {
    std::vector<size_t> rows;
    std::ranges::set_intersection(files_.occurring_in(name), texts_.occurring_in(text), std::back_inserter(rows));
    std::vector<const Tool*> found;
    found.reserve(rows.size());
    for (const size_t row : rows) found.push_back(&tools_[row]);
    return found;
  }

 private:
  // A pattern that a row leaves out matches anything.
  std::vector<std::string> column(std::string Tool::* pattern) const {
    std::vector<std::string> all;
    all.reserve(tools_.size());
    for (const Tool& tool : tools_) all.push_back((tool.*pattern).empty() ? "^" : tool.*pattern);
    return all;
  }

  std::vector<Tool> tools_;
  RegexSet files_;
  RegexSet texts_;
};

// Generators sign a file at its start or its end. In an ELF file, the sections' names say more.
std::string fingerprint_text(const Blob& content) {
  constexpr u64 part = 8 * kib;
  std::string text = content.head(part) + content.from(content.size() - std::min(content.size(), part)).str();
  if (!elf::has_magic(text)) return text;
  if_readable([&] {
    const elf::Reader file(content);
    for (const elf::Section& section : file.sections()) {
      text.append("\n").append(section.name);
      if (section.name == ".comment") text += file.content(section).head(part);
    }
    return true;
  });
  return text;
}

std::string described(const Finding& finding) {
  std::string text = fmt::format("{} {}", finding.rule, finding.subject);
  for (const Evidence& evidence : std::span(finding.evidence).first(std::min<size_t>(finding.evidence.size(), 4)))
    text.append("\n").append(evidence.text);
  return text;
}

bool apply(const Tool& tool, Finding& finding) {
  if (tool.finding && !tool.finding->occurs_in(described(finding))) return false;
  const auto fix = tool.fixes.find(finding.cause);
  // The tool's version may explain the rest of a file that it has signed.
  const bool is_about_version = finding.rule == "text.tool-version" || finding.rule == "text.content";
  if (fix == tool.fixes.end() && (!is_about_version || tool.text.empty() || tool.finding)) return false;
  finding.tool = tool.name;
  if (fix != tool.fixes.end()) finding.fix = fix->second;
  if (tool.writes_directory && finding.reach == Reach::tool_output) finding.reach = Reach::directory;
  if (tool.is_opaque && finding.cause == Cause::build_path && !finding.rule.starts_with("elf."))
    finding.reach = Reach::file;
  return true;
}

}  // namespace

void name_tools(Findings& findings, std::string_view name, const Blob& content) {
  static const Table table;
  const std::vector<const Tool*> tools = table.matching(name, fingerprint_text(content));
  for (Finding& finding : findings) {
    // The flag itself is the cause here, whichever tool wrote it down.
    if (finding.rule == "text.recorded-flag") continue;
    for (const Tool* tool : tools) {
      if (apply(*tool, finding)) break;
    }
  }
}

}  // namespace canon
