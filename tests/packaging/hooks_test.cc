// Real dpkg-buildpackage and rpmbuild, with canon as `cmake --install` leaves it.
#include "tests/kit.h"

namespace canon::test {
namespace {

class Hooks : public InFolder {
 protected:
  void SetUp() override {
    InFolder::SetUp();
    sh("cmake --install '" + build_path("") + "' --prefix \"$PWD/prefix\"");
  }

  // rpmbuild heeds --macros only when it comes before any -D.
  static std::string installed(const std::string& script) {
    return R"(. "$source/fixtures/project.sh"; export PATH=$PWD/prefix/bin:$PATH PERL5LIB=$PWD/prefix/share/perl5
              macros=$(rpm --showrc | sed -n "/^Macro path: /{s///; s|macros.d/macros.\*|&:$PWD/prefix/lib/rpm/macros.d/macros.*|p}")
              rpm_build() { build_with_rpmbuild --macros "$macros" "$@"; })"
           "\n" +
           script;
  }
  static Ran compare_builds(const std::string& build, const std::string& options = "") {
    sh(installed("for side in a b; do " + build + "; done"));
    return attempt("canon verify --bitwise " + options + " a b");
  }
};

constexpr const char* only_packages = "--exclude '*.buildinfo' --exclude '*.changes'";

TEST_F(Hooks, DhAloneLeavesNoise) {
  const Ran ran = compare_builds("build_with_dh", only_packages);
  EXPECT_EQ(ran.status, 1);
  EXPECT_THAT(ran.out, HasSubstr("ar.order"));
}

TEST_F(Hooks, DhWithCanonGivesIdenticalAndTruePackages) {
  EXPECT_EQ(compare_builds("DH_ARGUMENTS='--with canon' build_with_dh", only_packages).status, 0);
  const std::string log = contents("a.log");
  EXPECT_THAT(log, Not(HasSubstr("dh_strip_nondeterminism")));
  EXPECT_THAT(log, ContainsRegex("warning: [^\n]*broken.gz[^\n]*\ncanon: [0-9]+ of [0-9]+ artifacts changed"));
  sh(R"sh(install_deb a/demo_1_*.deb; root/usr/bin/demo; dpkg-deb -x a/demo-dbgsym*.deb root
        id=$(readelf -n root/usr/bin/demo | awk '/Build ID/ { print $3 }')
        test -f "root/usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug"; test "$(dpkg-deb -f a/demo-dbgsym*.deb Build-Ids)" = "$id"
        for list in a/*.changes a/*.buildinfo; do grep -q "$(cat a/demo_1_*.deb | sha256sum | cut -c-64)" "$list"; done)sh");
}

TEST_F(Hooks, DhFindsTheAddonInBuildDependsAndTheEnvironment) {
  for (const std::string how : {"SOURCE_FIELDS=', dh-sequence-canon'",
                                "SOURCE_FIELDS='\\nBuild-Depends-Arch: dh-sequence-canon'", "DH_EXTRA_ADDONS=canon"}) {
    EXPECT_THAT(sh(installed(how + " build_with_dh; cat a.log")), HasSubstr("artifacts changed")) << how;
  }
}

TEST_F(Hooks, DhCanonTakesExclusionsAndFailsWhenCanonDoes) {
  const std::string with_override = "DH_ARGUMENTS='--with canon' RULES='override_dh_canon:\\n\\tdh_canon ";
  EXPECT_THAT(sh(installed(with_override + "-a -X/demo/brok\\n' build_with_dh; cat a.log")),
              Not(HasSubstr("warning: debian")));
  EXPECT_THAT(attempt(installed(with_override + "-- --max-size 1\\n' build_with_dh")).err,
              HasSubstr("returned exit code 2"));
}

TEST_F(Hooks, RpmbuildIsLeftAloneUntilAsked) {
  const Ran ran = compare_builds("rpm_build");
  EXPECT_EQ(ran.status, 1);
  EXPECT_THAT(ran.out, HasSubstr("ar.order"));
  EXPECT_THAT(contents("a.log"), Not(HasSubstr("canon normalize")));
}

TEST_F(Hooks, RpmbuildWithCanonGivesIdenticalPackages) {
  const Ran ran = compare_builds("rpm_build --with canon");
  EXPECT_EQ(ran.status, 0) << ran.out;
  EXPECT_THAT(ran.out, HasSubstr("3 identical"));
  sh(R"(install_rpm a/demo-1-1.$(uname -m).rpm; root/usr/bin/demo
        id=$(readelf -n root/usr/bin/demo | awk '/Build ID/ { print $3 }'); rpm -qlp a/demo-debuginfo*.rpm | grep "${id:2}.debug")");
}

TEST_F(Hooks, RpmbuildKeepsAnotherCheckerAndItsRules) {
  const std::string build =
      "rpm_build -D '_with_canon 1' -D '_build_pkgcheck_set sh -c \"echo linted \\\\$1; exit 1\" -' ";
  EXPECT_THAT(sh(installed(build + "; cat a.log")), ContainsRegex("artifacts changed[^\n]*\nlinted /[^\n]*rpm"));
  EXPECT_NE(attempt(installed(build + "-D '_nonzero_exit_pkgcheck_terminate_build 1'")).status, 0);
}

TEST_F(Hooks, RpmbuildFailsWhenCanonDoes) {
  EXPECT_THAT(attempt(installed("rpm_build --with canon -D '_canon_options --max-depth 0'")).err,
              HasSubstr("--max-depth raises"));
  EXPECT_EQ(sh("ls a"), "");
}

TEST_F(Hooks, BrpCanonWorksOnTheBuildRootOnly) {
  sh("mkdir root; make_gzip >root/p.gz");
  EXPECT_EQ(sh("prefix/lib/rpm/brp-canon; RPM_BUILD_ROOT=root prefix/lib/rpm/brp-canon"),
            "canon: 1 of 1 artifact changed\n");
}

}  // namespace
}  // namespace canon::test
