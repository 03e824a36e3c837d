// An archive's findings are about its members and its named fields. They could miss a difference in some other byte of
// it, such as a line dropped from md5sums, because any changed member changes those bytes too. So the builds are
// compared a second time, with the accepted files left out. Whatever is found then counts as well.
#include "verifier/compare/accept.h"

#include "verifier/compare/verify.h"

namespace canon {

void accept_known_differences(const Baseline& baseline, Policy policy, Report& report) {
  apply_baseline(baseline, report);
  bool is_needed = false;
  for (const Finding& finding : report.findings) {
    const bool is_list = finding.follows == Follows::neighbors;
    if (finding.is_accepted && !finding.is_metadata && !is_list) policy.excluded_files.insert(finding.path);
    is_needed |= finding.is_accepted && (is_list || finding.path.steps().size() > 1);
  }
  if (!is_needed || policy.excluded_files.empty() || report.count(Verdict::accepted) == 0) return;

  Report second = verify(report.a, report.b, std::move(policy));
  apply_baseline(baseline, second);
  std::set<std::string, std::less<>> refuted;
  for (const FileVerdict& file : second.files) {
    if (file.verdict > Verdict::accepted) refuted.insert(file.path);
  }
  std::set<std::string, std::less<>> revoked;
  for (FileVerdict& file : report.files) {
    if (file.verdict != Verdict::accepted || !refuted.contains(file.path)) continue;
    file.verdict = Verdict::different;
    revoked.insert(file.path);
  }
  for (Finding& finding : second.findings) {
    if (finding.is_accepted || !revoked.contains(finding.path.steps()[0])) continue;
    finding.because.reset();
    report.findings.push_back(std::move(finding));
  }
}

}  // namespace canon
