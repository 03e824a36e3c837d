// Debug info. canon compares its directories and strings, and takes the rest of it to follow from those or the code.
#include "verifier/detect/detect.h"
#include "verifier/detect/elf/rules.h"
#include "verifier/detect/elf/sets.h"
#include "verifier/detect/strings.h"

namespace canon {
namespace {

Finding debug_path(std::string_view a, std::string_view b) {
  Finding finding("elf.debug-path", Cause::build_path, "the debug info names the build directory");
  finding.excerpts(a, b);
  finding.debug_paths.emplace(a, b);
  finding.group.emplace();
  return finding;
}

}  // namespace

Findings find_debug_changes(const ElfPair& pair) {
  std::vector<std::string> names;
  for (const auto& [a, b] : pair.changed) {
    if (kind_of(*a) == SectionKind::debug) names.emplace_back(a->name);
  }
  if (names.empty()) return {};
  Findings findings;
  const std::vector<std::string> only_a = without(pair.a.debug.directories, pair.b.debug.directories);
  const std::vector<std::string> only_b = without(pair.b.debug.directories, pair.a.debug.directories);
  const bool has_other_directory = !only_a.empty() && !only_b.empty();
  if (has_other_directory) findings.push_back(debug_path(only_a[0], only_b[0]));

  StringChanges strings = compare_strings(pair.a.debug.strings, pair.b.debug.strings);
  for (Finding& finding : strings.values.take("debug info")) {
    if (finding.rule != "text.path" && finding.rule != "text.tool-version")
      findings.push_back(std::move(finding));
    else if (finding.rule == "text.path" && std::ranges::count(findings, "elf.debug-path", &Finding::rule) == 0)
      findings.push_back(debug_path(finding.words[0].first, finding.words[0].second));
  }
  // Other rules are about the compiler's name and flags, and about the directories.
  for (const auto& [rest, side] : {std::pair(&strings.only_a, &pair.a), std::pair(&strings.only_b, &pair.b)}) {
    std::erase_if(*rest, [&, debug = &side->debug](const std::string& text) {
      return debug->producers.contains(text) || (has_other_directory && contains(text, "/")) ||
             (pair.has_other_symbol_hashes && text.starts_with("_ZN"));
    });
  }
  const bool has_other_level = std::ranges::count(find_toolchain(pair), "elf.debug-flags", &Finding::rule) > 0;
  if (strings.has_unexplained() && !has_other_level) {
    findings.push_back(strings.unexplained("elf.debug-strings"));
    findings.back().summary = "the debug info's " + findings.back().summary;
  }
  findings.push_back(consequence("elf.debug-info", "the debug info differs, in " + some_of(names, names.size())));
  return findings;
}

}  // namespace canon
