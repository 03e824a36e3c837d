#include "tests/fixtures.h"

namespace canon::test {
namespace {

class Compat : public InFolder {
 protected:
  void SetUp() override {
    InFolder::SetUp();
    sh("mkdir old; make_gzip >old/p.gz; make_library old/p.a; zip -q old/p.zip data; cp old/p.zip old/p.jar; cp "
       "old/p.gz old/unnamed");
  }

  // The exit status, and the files that it changed.
  static std::string outcome(const std::string& command) {
    return sh("rm -rf t; cp -a old t; " + command +
              " >/dev/null 2>&1 && printf 0 || printf $?; for f in t/*; do cmp -s $f old/${f#t/} || printf ' %s' "
              "${f#t/}; done");
  }
};

TEST_F(Compat, StripNondeterminismAgreesWithTheOriginal) {
  for (const std::string arguments :
       {"t/p.*", "t", "t/missing", "--normalizers=+ar,-gzip t/p.*", "--normalizers -all,+jar t/p.*",
        "-vT5 --clamp t/p.gz data", "-t gzip t/unnamed", "--version", "", "-t nothing t/p.gz"}) {
    EXPECT_EQ(outcome("canon compat strip-nondeterminism " + arguments), outcome("strip-nondeterminism " + arguments))
        << arguments;
  }
}

TEST_F(Compat, AddDetTakesItsFlags) {
  const std::string add_det = "SOURCE_DATE_EPOCH=1500000000 RPM_BUILD_ROOT=$PWD/t canon compat add-det ";
  for (const auto& [arguments, expected] :
       std::vector<std::pair<std::string, std::string>>{{"-j t", "0 p.a p.gz p.jar p.zip"},
                                                        {"-j 2 --handler -ar,-zip t", "0 p.gz p.jar"},
                                                        {"--handler gzip --ignore-extension t", "0 p.gz unnamed"},
                                                        {"--check t", "1"},
                                                        {"--brp t data", "1"},
                                                        {"--brp t/missing t/p.a", "0 p.a"},
                                                        {"t/missing", "1"},
                                                        {"--handler list t", "0"},
                                                        {"--nothing t", "2"}}) {
    EXPECT_EQ(outcome(add_det + arguments), expected) << arguments;
  }
}

TEST_F(Compat, PkgDiffIgnoresTheReleaseThroughALink) {
  const Fixture release{"noise/rpm-release"};
  const std::string compare = "./pkg-diff.sh -a '" + release.path('a') + "' ";
  sh("ln -s \"$(command -v canon)\" pkg-diff.sh");
  EXPECT_EQ(outcome(compare + release.path('b')), "0");
  EXPECT_EQ(outcome(compare + Fixture{"real/rpm-tag"}.path('a')), "1");
  EXPECT_EQ(outcome(compare + "missing.rpm"), "1");
}

}  // namespace
}  // namespace canon::test
