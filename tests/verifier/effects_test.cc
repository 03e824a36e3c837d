// Effects point to their causes, across files and packages, and equal findings share an entry.
#include "support/text/text.h"
#include "tests/kit.h"
#include "tests/verifier/roots.h"
#include "verifier/compare/verify.h"
#include "verifier/model/entries.h"
#include "verifier/reports/reports.h"

namespace canon::test {
namespace {

using testing::ElementsAre;

class Effects : public InDirectory {
 protected:
  // The script runs once for each side, and fills $out.
  const Report& compare(const std::string& script, const std::string& file = "") {
    sh("for side in a b; do rm -rf $side work; mkdir $side work; out=$PWD/$side; (cd work; " + script + "\n); done");
    report_ = verify("a" + file, "b" + file, make_policy(Profile::compare));
    return report_;
  }
  std::set<std::string> roots() const { return root_causes(report_.findings); }
  std::string text() const { return text_report(report_, {}); }

 private:
  Report report_;
};

TEST_F(Effects, OneYearInManyPagesIsOneEntry) {
  const Report& report = compare(
      R"sh(for n in {1..23}; do { seq $n; echo "<p>Page $n, copyright $(pick 2024 2025)</p>"; } >$out/$n.html; done)sh");
  ASSERT_EQ(entries_of(report).size(), 1);
  EXPECT_EQ(entries_of(report)[0].paths.size(), 23);
  EXPECT_EQ(differences_of(report).size(), 1);
}

TEST_F(Effects, ADigestInAnyFileFollowsOnlyIfItIsTrue) {
  const std::string script =
      R"sh(pick 2024-03-04 2025-10-11 >$out/stamp; echo "{\"hash\": \"$(md5sum <$out/stamp | cut -c-12)")sh";
  compare(script + " >$out/index.json");
  EXPECT_THAT(roots(), ElementsAre("timestamp")) << text();
  compare(script + " | tr 0-8 1-9 >$out/index.json");
  EXPECT_THAT(roots(), ElementsAre("content", "timestamp")) << text();
}

TEST_F(Effects, ARenamedFileIsOneFindingOnDiskAndInArchives) {
  const std::string files =
      R"sh(tag=$(pick 3f2a9c1d 8be07d45); mkdir -p d/$tag; echo same >d/$tag/chunk.js; echo "load('$tag/chunk.js')" >d/main.js;)sh";
  for (const char* pack : {"cp -r d $out", "tar cf $out/d.tar d", "zip -qr $out/d.zip d"}) {
    compare(files + pack);
    EXPECT_THAT(roots(), ElementsAre("renamed-file")) << text();
    compare(files + "chmod $(pick 644 755) d/$tag/chunk.js;" + pack);
    EXPECT_THAT(roots(), ElementsAre("permissions", "renamed-file")) << text();
  }
}

TEST_F(Effects, ANameThatHoldsAHashFollowsItsContent) {
  compare(
      R"sh(pick 2024-03-04 2025-10-11 >f; name=app-$(md5sum <f | cut -c-8).js; cp f $out/$name; echo "<script src=$name>" >$out/index.html)sh");
  EXPECT_THAT(roots(), ElementsAre("timestamp")) << text();
}

TEST_F(Effects, OtherFilesWithOtherNamesAreMissing) {
  compare("echo $side >$out/$(pick one two); touch $out/empty-$side");
  EXPECT_THAT(roots(), ElementsAre("missing-file"));
}

const std::string stripped_program =
    R"sh(mkdir root; printer '"x"' | gcc -s $(pick -O0 -O2) -x c - -o root/program; strip -R .comment root/program;)sh";

TEST_F(Effects, ABuildinfoFileNamesTheCompiler) {
  const auto script = [](const std::string& other) {
    return stripped_program + R"sh(make_deb $out/p.deb
      printf 'Checksums-Md5:\n %s %s p.deb\nInstalled-Build-Depends:\n gcc-12 (= 12.2.0-%s),\n make (= 4.3)\n' \
        $(md5sum <$out/p.deb | cut -c-32) $(wc -c <$out/p.deb) $(pick 1 )sh" +
           other + ") >$out/p.buildinfo";
  };
  for (const char* file : {"", "/p.deb", "/p.buildinfo"}) {
    compare(script("14"), file);
    EXPECT_THAT(roots(), ElementsAre("toolchain")) << text();
    EXPECT_THAT(text(), HasSubstr("gcc-12 12.2.0-1 against gcc-12 12.2.0-14"));
    compare(script("1"), file);
    EXPECT_THAT(roots(), ElementsAre("content")) << text();
  }
}

TEST_F(Effects, AGeneratorsVersionExplainsItsDirectoryAndNoOther) {
  const std::string pages =
      R"sh(mkdir $out/html; echo "<meta name=\"generator\" content=\"Doxygen $(pick 1.8.16 1.9.4)\"/>" >$out/html/index.html
    echo $side >$out/html/style.css; echo $side >$out/html/logo.$(pick png svg);)sh";
  compare(pages);
  EXPECT_THAT(roots(), ElementsAre("toolchain")) << text();
  compare(pages + "echo $side >$out/other");
  EXPECT_THAT(roots(), ElementsAre("content", "toolchain"));
}

TEST_F(Effects, AJdkExplainsItsClasses) {
  compare(
      R"sh(echo 'class M { String f(int n) { return "n" + n; } }' >M.java; javac --release $(pick 8 11) M.java; cp M.class $out)sh");
  EXPECT_THAT(roots(), ElementsAre("toolchain"));
  EXPECT_THAT(text(), HasSubstr("(Java 11)"));
}

TEST_F(Effects, ABinaryOnlyUploadIsAVersion) {
  const auto script = [](const std::string& library) {
    return R"sh(mkdir -p root/DEBIAN root/usr/share/doc/p; v=$(pick 1.0-1 1.0-1+b1)
      printf 'Package: p\nVersion: %s\nArchitecture: all\nMaintainer: m\nDescription: d\nDepends: q (= %s), libc6 (>= %s)\n' $v $v $(pick 2.34 )sh" +
           library + R"sh() >root/DEBIAN/control
      [ $side = a ] || { echo 'Source: p (1.0-1)' >>root/DEBIAN/control; echo new | gzip -n >root/usr/share/doc/p/changelog.Debian.amd64.gz; }
      dpkg-deb -b root $out >/dev/null)sh";
  };
  compare(script("2.34"));
  EXPECT_THAT(roots(), ElementsAre("version")) << text();
  compare(script("2.36"));
  EXPECT_THAT(roots(), ElementsAre("dependencies", "version")) << text();
}

TEST_F(Effects, ATrimmedChangelogIsDebhelpersOnlyIfTheRestIsEqual) {
  const auto script = [](const std::string& entry) {
    return "{ pick new " + entry +
           R"sh(; pick 'old entry' $'# Older entries have been removed from this changelog.\n# To read the complete changelog use apt.'; } >$out/changelog)sh";
  };
  compare(script("new"));
  EXPECT_THAT(roots(), ElementsAre("toolchain"));
  compare(script("odd"));
  EXPECT_THAT(roots(), ElementsAre("content"));
}

TEST_F(Effects, AShortReportStillShowsWhatNothingExplains) {
  compare(
      R"sh(for n in {1..30}; do echo "generated by tool$n $(pick 1.$n 2.$n)" >$out/tool$n; echo $side >$out/only-$side-$n$n; done
    printf '%s\n' "$(pick 2024-03-04 2025-10-11)" "Built by $(pick ann bob)" "dir=/build/$side/x" "#!/bin/$(pick sh bash)" \
      "TZ=$(pick UTC CET)" "LANG=$(pick C POSIX)" "limit = $(pick 10 20)" >$out/z)sh");
  EXPECT_LT(split_lines(text()).size(), 40);
  EXPECT_THAT(text(), HasSubstr("+limit = 20"));
}

}  // namespace
}  // namespace canon::test
