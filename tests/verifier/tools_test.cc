// Each generator runs twice, and then twice more with the fix that canon prints for it.
#include "support/text/text.h"
#include "tests/fixtures.h"
#include "verifier/compare/verify.h"
#include "verifier/reports/reports.h"

namespace canon::test {
namespace {

class Tool : public OnFixture {
 protected:
  static Report verify_builds(std::string_view action) {
    sh(fmt::format("'{}' '{}' {} builds-{}", source_path("fixtures/run"),
                   source_path("fixtures/" + GetParam().name + ".sh"), action, action));
    // These passes would remove the difference. Its fix still counts for the files that they decline.
    const std::vector<std::string> skipped{"pdf.*", "postscript.date", "dvi.date", "font.date", "elf.temporary-names"};
    return verify(fmt::format("builds-{}/a", action), fmt::format("builds-{}/b", action),
                  make_policy(Profile::compare, {}, skipped));
  }
};

TEST_P(Tool, IsNamedWithAFixThatWorks) {
  const Fixture& fixture = GetParam();
  for (const std::string& package : fixture.words("packages")) {
    if (attempt("dpkg-query -W -f '${db:Status-Status}' " + package).out != "installed")
      GTEST_SKIP() << package << " is not installed";
  }
  const Report report = verify_builds("build");
  const std::string text = text_report(report, {});
  const auto is_right = [&](const Finding& finding) {
    return !finding.because && finding.tool == fixture.required_setting("tool") &&
           cause_name(finding.cause) == fixture.required_setting("cause") &&
           contains(finding.fix, fixture.required_setting("fix"));
  };
  EXPECT_TRUE(std::ranges::any_of(report.findings, is_right)) << text;
  for (const Finding& finding : report.findings)
    EXPECT_TRUE(finding.because || finding.tool == fixture.setting("tool")) << text;
  const Report fixed = verify_builds("fix");
  EXPECT_TRUE(fixed.passes()) << text_report(fixed, {});
}

INSTANTIATE_TEST_SUITE_P(Fixtures, Tool, testing::ValuesIn(fixtures("tools")), fixture_test_name);

}  // namespace
}  // namespace canon::test
