#include "tests/fixtures.h"

namespace canon::test {
namespace {

class Compat : public InDirectory {
 protected:
  void SetUp() override {
    InDirectory::SetUp();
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
                                                        {"--handler=-ar,-jar,-javadoc,-gzip,-pyc,-zip t", "1"},
                                                        {"-j=2 t/p.gz", "0 p.gz"},
                                                        {"-p --check t", "2"},
                                                        {"-p t/p.gz", "1"},
                                                        {"--nothing t", "2"}}) {
    EXPECT_EQ(outcome(add_det + arguments), expected) << arguments;
  }
}

TEST_F(Compat, AddDetTellsUnsupportedFilesFromErrors) {
  // The statuses are those of a plain run, of --check, and of --brp.
  for (const auto& [make, statuses] :
       std::vector<std::pair<std::string, std::string>>{{"seq 99 >t/x.gz", "010"},
                                                        {"seq 99 >t/x.GZ", "000"},
                                                        {"echo >t/x.gz", "110"},
                                                        {"gzip -n <data >t/x.gz; truncate -s 20 t/x.gz", "000"},
                                                        {"head -c 20 old/p.gz >t/x.gz", "010"},
                                                        {"seq 99 >t/x.a", "010"},
                                                        {"head -c 20 old/p.a >t/x.a", "010"},
                                                        {"head -c 70 old/p.a >t/x.a", "110"},
                                                        {"seq 99 >t/x.jar", "110"},
                                                        {"head -c 99 old/p.zip >t/x.zip", "110"},
                                                        {"seq 99 >t/x.pyc", "010"},
                                                        {R"(printf '\247\r\r\n' >t/x.pyc)", "010"},
                                                        {"touch t/x.pyc", "110"},
                                                        {"touch t/x.html", "000"}}) {
    EXPECT_EQ(sh("rm -rf t; mkdir t; " + make + R"(; export SOURCE_DATE_EPOCH=1500000000 RPM_BUILD_ROOT=$PWD/t
                 for flag in '' --check --brp; do canon compat add-det $flag "$PWD/t" >log 2>&1 && printf 0 || printf $?; done)"),
              statuses)
        << make;
  }
}

TEST_F(Compat, AddDetIgnoresANegativeEpoch) {
  EXPECT_EQ(outcome("SOURCE_DATE_EPOCH=-1 canon compat add-det t/p.a"), "0 p.a");
  EXPECT_EQ(outcome("SOURCE_DATE_EPOCH=soon canon compat add-det t/p.a"), "1");
}

TEST_F(Compat, AddDetPrintsBytecodeAndLeavesItAlone) {
  sh("echo 'x = 1' >m.py; env -u SOURCE_DATE_EPOCH python3 -m compileall -qb m.py; mv m.pyc old");
  EXPECT_EQ(outcome("canon compat add-det -p t/m.pyc"), "0");
  EXPECT_THAT(sh("canon compat add-det --print old/m.pyc"), HasSubstr("source size: 6\n  file name: m.py\n"));
}

TEST_F(Compat, PkgDiffIgnoresTheReleaseThroughALink) {
  const Fixture release{"package/noise/rpm-release"};
  const std::string compare = "./pkg-diff.sh -a '" + release.path('a') + "' ";
  sh("ln -s \"$(command -v canon)\" pkg-diff.sh");
  EXPECT_EQ(outcome(compare + release.path('b')), "0");
  EXPECT_EQ(outcome(compare + Fixture{"package/real/rpm-tag"}.path('a')), "1");
  EXPECT_EQ(outcome(compare + "missing.rpm"), "1");
}

}  // namespace
}  // namespace canon::test
