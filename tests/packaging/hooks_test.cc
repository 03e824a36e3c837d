// Real dpkg-buildpackage and rpmbuild, with canon as `cmake --install` leaves it.
#include "tests/kit.h"

namespace canon::test {
namespace {

class Hooks : public InDirectory {
 protected:
  void SetUp() override {
    InDirectory::SetUp();
    sh("cmake --install '" + build_path("") + "' --prefix \"$PWD/prefix\"");
  }

  // rpmbuild heeds --macros only when it comes before any -D.
  static std::string installed(const std::string& script) {
    return R"(. "$source/fixtures/project.sh"; export PATH=$PWD/prefix/bin:$PATH PERL5LIB=$PWD/prefix/share/perl5
              macros=$(rpm --showrc | sed -n "/^Macro path: /{s///; s|macros.d/macros.\*|&:$PWD/prefix/lib/rpm/macros.d/macros.*|p}")
              rpm_build() { build_with_rpmbuild --macros "$macros" "$@"; }
              hooked_rpmbuild() {
                rpmbuild --macros "$macros" --with canon -D "_topdir $PWD/top" -D "_dbpath $PWD/db" -D '_buildhost builder' "$@"
              }
              build_hosts() { find "$1" -name '*.rpm' -exec rpm --dbpath "$PWD/db" -qp --qf '%{BUILDHOST} ' {} +; })"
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
  EXPECT_THAT(log, ContainsRegex("warning: [^\n]*broken.gz[^\n]*\ncanon: [0-9]+ of [0-9]+ artifacts changed"));
  sh(R"sh(install_deb a/demo_1_*.deb; root/usr/bin/demo; dpkg-deb -x a/demo-dbgsym*.deb root
        id=$(readelf -n root/usr/bin/demo | awk '/Build ID/ { print $3 }')
        test -f "root/usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug"; test "$(dpkg-deb -f a/demo-dbgsym*.deb Build-Ids)" = "$id"
        for list in a/*.changes a/*.buildinfo; do grep -q "$(cat a/demo_1_*.deb | sha256sum | cut -c-64)" "$list"; done)sh");
}

TEST_F(Hooks, DhMapsTheBuildPathWhenAsked) {
  const std::string in_own_directory = R"sh(mkdir -p "$(pick one the/other)"; (cd "$(pick one the/other)"; )sh";
  const std::string collect = R"sh(); rm -rf $side; mv "$(pick one the/other)/$side" .)sh";
  EXPECT_THAT(
      compare_builds(in_own_directory + "DH_ARGUMENTS='--with canon' build_with_dh" + collect, only_packages).out,
      HasSubstr("--map-path"));
  const Ran ran = compare_builds(
      in_own_directory + "DH_ARGUMENTS='--with canon --map-build-path' build_with_dh" + collect, only_packages);
  EXPECT_EQ(ran.status, 0) << ran.out;
}

TEST_F(Hooks, RpmbuildMapsTheBuildPathWhenAsked) {
  const Ran ran = compare_builds(
      R"sh(mkdir -p "$(pick one the/other)"; (cd "$(pick one the/other)"; rpm_build --with canon --with canon_map_path)
                                    rm -rf $side; mv "$(pick one the/other)/$side" .; rm $side/*.src.rpm)sh");
  EXPECT_EQ(ran.status, 0) << ran.out;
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

TEST_F(Hooks, DhWithCanonKeepsWhatStripNondeterminismAchieves) {
  put("noise.sh", R"sh(mkdir -p debian/demo/opt; cd debian/demo/opt
        seq 9 >f; chmod "$(pick 644 664)" f; zip -q modes.zip f
        pick one two >javac.sh; zip -q script.jar javac.sh
        touch -d "@$(pick 1600000000 1610000000)" f; gzip -c f >early.gz
        zip -q other.odt f; rm f javac.sh)sh");
  const Ran ran = compare_builds(
      R"sh(export side; export -f pick; DH_ARGUMENTS='--with canon' RULES='execute_after_dh_install:\n\tbash ../noise.sh
execute_after_dh_strip_nondeterminism:\n\tstrip-nondeterminism -t zip debian/demo/opt/other.odt\n' build_with_dh)sh",
      only_packages);
  EXPECT_EQ(ran.status, 0) << ran.out;
}

TEST_F(Hooks, DhCanonMatchesExclusionsAsDebhelperDoes) {
  sh(installed(R"(write_debian one two; make_gzip >noisy.gz)"));
  for (const auto& [item, unchanged] :
       std::vector<std::pair<std::string, std::string>>{{"debian/one/usr/x", "one/usr/x[1].gz "},
                                                        {"two/usr", "two/usr/x[1].gz two/usr/y.gz "},
                                                        {"ne/u", "one/usr/x[1].gz one/usr/y.gz "},
                                                        {"n/one", "one/opt/u.gz one/usr/x[1].gz one/usr/y.gz "},
                                                        {"/opt/", "one/opt/u.gz two/opt/u.gz "},
                                                        {"x[1]", "one/usr/x[1].gz two/usr/x[1].gz "},
                                                        {"one/y", ""}}) {
    EXPECT_EQ(sh(installed("item='" + item + R"('; cd demo-1; files=({one,two}/{opt/u,'usr/x[1]',usr/y}.gz)
        for file in "${files[@]}"; do install -D ../noisy.gz "debian/$file"; done
        dh_canon "-X$item" >/dev/null
        for file in "${files[@]}"; do if cmp -s ../noisy.gz "debian/$file"; then printf '%s ' "$file"; fi; done)")),
              unchanged)
        << item;
  }
}

TEST_F(Hooks, DhCanonWorksInRulesWithoutTheSequencer) {
  const std::string build = R"sh(RULES='clean:\n\tdh_clean
binary:\n\tdh_auto_build\n\tdh_auto_install\n\tdh_canon_elf\n\tdh_strip\n\tdh_canon\n\tdh_installdeb\n\tdh_gencontrol
\tdh_md5sums\n\tdh_builddeb\n' build_with_dh)sh";
  const Ran ran = compare_builds(build, only_packages);
  EXPECT_EQ(ran.status, 0) << ran.out;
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
  EXPECT_THAT(sh(installed(build + "; cat a.log")), ContainsRegex("artifacts changed.*\nlinted /[^\n]*rpm"));
  EXPECT_NE(attempt(installed(build + "-D '_nonzero_exit_pkgcheck_terminate_build 1'")).status, 0);
}

TEST_F(Hooks, RpmbuildFailsWhenCanonDoes) {
  EXPECT_THAT(attempt(installed("rpm_build --with canon -D '_canon_options --max-depth 0'")).err,
              HasSubstr("--max-depth raises"));
  EXPECT_EQ(sh("ls a"), "");
}

TEST_F(Hooks, RpmbuildFailsWhenCanonFailsOnTheBinaryPackages) {
  const Ran ran =
      attempt(installed("write_empty_spec one; hooked_rpmbuild -D '_canon_options --max-size 1' -bb one.spec"));
  EXPECT_NE(ran.status, 0);
  EXPECT_THAT(ran.err, HasSubstr("one-1-1.noarch.rpm: "));
}

TEST_F(Hooks, RpmbuildNormalizesEachOfSeveralSpecs) {
  for (const std::string stage : {"-bs", "-bb"}) {
    EXPECT_EQ(sh(installed("rm -rf top; write_empty_spec one; write_empty_spec two; hooked_rpmbuild " + stage +
                           " one.spec two.spec >log; build_hosts top")),
              "reproducible reproducible ")
        << stage;
  }
}

TEST_F(Hooks, RpmbuildTakesAnyOutputDirectory) {
  put("name", "my  \"rpms\" 'a $(touch ran) *;#");
  const Ran ran = attempt(installed(R"sh(write_empty_spec one; out=$PWD/$(cat name)
      hooked_rpmbuild --quiet -D "_rpmdir $out" -D "_srcrpmdir $out" -D '_build_pkgcheck test -f' -ba one.spec >log
      test ! -e ran; mv "$out" out; build_hosts out)sh"));
  EXPECT_EQ(ran.out, "reproducible reproducible ") << ran.err;
  EXPECT_THAT(ran.err, Not(ContainsRegex("here-document|check failed")));
}

// The paths add up to more than the 128 KiB that Linux allows for one argument.
TEST_F(Hooks, RpmbuildTakesMorePackagesThanFitInOneCommand) {
  EXPECT_EQ(sh(installed(R"sh(write_empty_spec one sub{1..49}; out=$PWD/out$(printf '/%0250d' {1..12}); mkdir -p "$out"
      hooked_rpmbuild -D "_rpmdir $out" -D '_build_pkgcheck_set true' -bb one.spec >log
      build_hosts out | grep -o reproducible | wc -l)sh")),
            "50\n");
}

TEST_F(Hooks, RpmbuildPassesExclusionsOn) {
  sh(installed(R"(rpm_build --with canon -D "_canon_options --exclude 'usr/share/demo/*.gz'")"));
  EXPECT_THAT(contents("a.log"), Not(ContainsRegex("warning: [^\n]*broken.gz")));
}

TEST_F(Hooks, PkgDiffCanBeGivenToBashFromAnyDirectory) {
  sh("echo 1 >one; echo 2 >two; mkdir link copy; ln -s \"$PWD\"/prefix/lib/canon/compat/pkg-diff.sh link; cp link/* "
     "copy");
  for (const std::string script : {"prefix/lib/canon/compat/pkg-diff.sh", "link/pkg-diff.sh", "copy/pkg-diff.sh"}) {
    EXPECT_EQ(attempt("bash " + script + " -a one one").status, 0) << script;
    EXPECT_EQ(attempt(script + " one two").status, 1) << script;
  }
}

TEST_F(Hooks, BrpCanonWorksOnTheBuildRootOnly) {
  sh("mkdir root; make_gzip >root/p.gz");
  EXPECT_EQ(sh("prefix/lib/rpm/brp-canon; RPM_BUILD_ROOT=root prefix/lib/rpm/brp-canon"),
            "canon: 1 of 1 artifact changed\n");
}

}  // namespace
}  // namespace canon::test
