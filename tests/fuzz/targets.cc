#include "tests/fuzz/targets.h"

#include <fmt/core.h>

#include "cli/framework/config.h"
#include "loader/loader.h"
#include "normalizers/engine/registry.h"
#include "support/os/atomic_file.h"
#include "support/text/path.h"
#include "support/text/text.h"
#include "tests/fuzz/lists.h"
#include "tests/laws.h"
#include "verifier/audit/audit.h"
#include "verifier/audit/inspect.h"
#include "verifier/compare/verify.h"
#include "verifier/model/baseline.h"
#include "verifier/reports/reports.h"
#include "workspace/journal.h"

namespace canon::test {
namespace {

std::string as_file(const std::string& name, const Blob& content) {
  const std::string path = fmt::format("{}/{}", environment("CANON_FUZZ_DIRECTORY").value_or("."), name);
  make_directories(std::string(directory_of(path)));
  write_file(path, content);
  return path;
}

void write_all_reports(const Report& report) {
  text_report(report, {});
  for (const ReportWriter write : {json_report, junit_report, markdown_report, html_report, sarif_report})
    write(report);
}

// The two halves are the two builds.
void explain_halves(const Blob& input) {
  Policy policy = make_policy(Profile::compare);
  policy.max_size = 16 * mib;
  Report report =
      verify(as_file("a", input.slice(0, input.size() / 2)), as_file("b", input.from(input.size() / 2)), policy);
  if (report.verdict() == Verdict::different && report.findings.empty()) throw std::logic_error("no cause is given");
  write_all_reports(report);
  const Baseline baseline = updated_baseline({}, report);
  apply_baseline(baseline, report);
  if (!report.unused.empty()) throw std::logic_error("an entry does not match the finding that it was written for");
}

void audit_and_inspect(const Blob& input) {
  Policy policy = make_policy(Profile::ship);
  policy.max_size = 16 * mib;
  const std::string path = as_file("input", input);
  const BuildOrigin origin{
      {"/build/demo"}, "/home/alice", "alice", "box7", "6.1.0-9", Period{1599990000, 1600010000}, {}};
  write_all_reports(audit({path}, origin, policy));
  inspect(path, policy);
}

// Inputs that another format would claim are of no use to this target.
bool check_laws(const Blob& input, std::string_view format) {
  std::string_view name = "input";
  if (format == "properties") name = "input.properties";
  if (format == "jar-manifest") name = "MANIFEST.MF";
  if (format == "office-metadata") name = contains(input.head(kib), "<office:") ? "meta.xml" : "core.xml";
  if (is_one_of(format, {"elf", "elf-object", "macho", "pe", "pyc", "man", "html"})) name = opt_in_prefix;
  const Handler* handler = find_handler(input, name, current_form);
  if (handler == nullptr || std::ranges::count(handler->format_names, format) == 0) return false;
  if (const std::string law = find_broken_law(input, name); !law.empty()) throw std::logic_error(law);
  return true;
}

}  // namespace

bool run_fuzz_target(const std::string& target, const Blob& input) {
  try {
    if (target == "config") {
      cli::Arguments arguments;
      cli::apply_config(as_file("config", input), cli::normalize_command(), arguments);
    } else if (target == "baseline") {
      updated_baseline(read_baseline(as_file("baseline", input)), {});
    } else if (target == "journal") {
      read_journals(std::string(directory_of(directory_of(as_file(join_path(journal_directory, "0.jsonl"), input)))));
    } else if (target == "deps") {
      static const Loader loader("");
      loader.list(as_file("program", input));
    } else if (target == "explain") {
      explain_halves(input);
    } else if (target == "audit") {
      audit_and_inspect(input);
    } else if (const std::optional<Blob> archive = archive_around(target, input)) {
      if (const std::string law = find_broken_law(*archive, "input", true); !law.empty()) throw std::logic_error(law);
    } else {
      return check_laws(input, target);
    }
  } catch (const Failure&) {
    return true;
  } catch (const Malformed&) {
    if (target != "deps") throw;
  }
  return true;
}

}  // namespace canon::test
