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
    const std::vector<std::string> skipped{"pdf.*",     "postscript.date",     "dvi.date",
                                           "font.date", "elf.temporary-names", "javadoc.date"};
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

class ToolWithoutScript : public InDirectory {};

TEST_F(ToolWithoutScript, ATemporaryNameExplainsTheNamesThatItMoves) {
  const std::string build = R"(echo 'int main() {}' >m.c; for side in a b; do
    printf '.file "%s"\n.set n, %s\n.section .note.GNU-stack,"",@progbits\n' $(pick ccSPYF90.o ccMaN5bE.o) $number >f.s
    gcc m.c f.s -o $side; done; canon verify --skip elf.temporary-names a b)";
  const std::string report = attempt("number=1; " + build).out;
  EXPECT_THAT(report, HasSubstr("different: 1 cause\n"));
  EXPECT_THAT(report, HasSubstr("names a temporary file"));
  EXPECT_THAT(attempt(replace_all(build, "$number", "$(pick 1 2)")).out, HasSubstr(".symtab"));
}

TEST_F(ToolWithoutScript, ALongNameIsNotCopiedForEachSymbolThatHasIt) {
  const auto peak_kib = [](int symbols) {
    sh(fmt::format("symbols={}; ", symbols) + R"sh(echo 'int main() {}' >m.c
      assemble() { printf '%s\n.section .note.GNU-stack,"",@progbits\n' "$2" | as -o "$1"; }
      assemble long.o "$(printf '.set n%0100000d, 1' 0)"
      for side in a b; do
        assemble named.o ".file \"$(pick ccSPYF90.o ccMaN5bE.o)\"; .set n, 1"
        gcc m.c named.o $(seq $symbols | sed 's/.*/long.o/') -o $side
      done
      python3 -c 'import resource, subprocess, sys
subprocess.run("canon verify --skip elf.temporary-names a b".split())
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, end="", file=sys.stderr)' >report 2>peak)sh");
    EXPECT_THAT(contents("report"), HasSubstr("different: 1 cause\n"));
    return parse_number(contents("peak")).value();
  };
  EXPECT_LT(peak_kib(1000), peak_kib(1) + 100'000);
}

TEST_F(ToolWithoutScript, BndIsNamed) {
  sh("for side in a b; do mkdir -p $side/META-INF; printf 'Manifest-Version: 1.0\\nPrivate-Package: %s\\n' "
     "$(pick org.one,org.two,org.three org.three,org.one,org.two) >$side/META-INF/MANIFEST.MF; done");
  EXPECT_THAT(attempt("canon verify --skip jar.osgi a b").out, HasSubstr("fix: upgrade to bnd 6.2.0"));
}

TEST_F(ToolWithoutScript, MavenIsNamed) {
  sh("for side in a b; do mkdir -p $side/META-INF/{maven,sisu}; shuffled org.One org.Two >$side/META-INF/sisu/named;"
     "echo \"#$(time=$(pick 1600000000 1800000000) at_time '+%a %b %d %T UTC %Y')\" "
     ">$side/META-INF/maven/pom.properties; done");
  const std::string report = attempt("canon verify --skip properties.date a b").out;
  EXPECT_THAT(report, HasSubstr("fix: set project.build.outputTimestamp"));
  EXPECT_THAT(report, HasSubstr("fix: use a newer plugin"));
}

}  // namespace
}  // namespace canon::test
