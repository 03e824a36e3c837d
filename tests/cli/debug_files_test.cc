// Programs and their separate debug files, which share a build-id.
#include <fmt/core.h>
#include <sys/xattr.h>

#include "tests/kit.h"

namespace canon::test {
namespace {

class DebugFiles : public InDirectory {};

TEST_F(DebugFiles, APathInAnIndexKeepsItsBuildId) {
  sh("make_split_program repo/opt/program repo; find repo -name '*.debug' | gzip -n >repo/Contents.gz");
  EXPECT_THAT(attempt("canon normalize repo").err, HasSubstr("Contents.gz mentions it"));
  EXPECT_EQ(attempt("test -f $(gzip -dc repo/Contents.gz)").status, 0);
}

// A new id could move the debug file into that directory, or out of it.
TEST_F(DebugFiles, IdsStayBesideAnUnusualBuildIdDirectory) {
  const std::string ids = "root/usr/lib/debug/.build-id";
  for (const std::string& oddity : {"chmod 700 " + ids + "/*", "mkdir " + ids + "/00"}) {
    sh("rm -rf root debs; mkdir debs; make_split_program root/opt/program root; " + oddity + R"(
        tar cf root.tar root; mv root/opt .; NAME=demo-dbgsym FIELDS="Build-Ids: $id\n" make_deb debs/demo-dbgsym.deb
        mv root debug; mkdir root; mv opt root; make_deb debs/demo.deb; rm -r root/DEBIAN; mv debug/usr root; rm -r debug)");
    for (const std::string input : {"root", "root.tar", "debs"}) {
      EXPECT_THAT(sh("rm -rf out; canon normalize -o out " + input + " 2>&1"),
                  ContainsRegex("keeps its build-id, because .* (is empty|differs from .build-id in its mode)"))
          << oddity << input;
      sh("canon verify out " + input);
    }
  }
}

TEST_F(DebugFiles, IdsStayWhenTheirPathsAreOutOfReach) {
  sh(R"(make_split_program old/usr/bin/program old; mkdir -p old/usr/lib/.build-id/${id:0:2} cache/$id symbols/${id:0:2}
        ln -s ../../../bin/program old/usr/lib/.build-id/${id:0:2}/${id:2}
        cp old/usr/bin/program old/usr/lib/debug/.build-id/*/* symbols/${id:0:2}
        cp old/usr/bin/program cache/$id; cp old/usr/lib/debug/.build-id/*/* cache/$id/program.debug)");
  for (const std::string paths : {"t/usr/{bin,lib/debug/.build-id}", "t/usr/{bin,lib/debug/.build-id/*}",
                                  "$(find t -type f)", "t/usr/{bin,lib/debug}", "cache/*", "symbols"}) {
    EXPECT_THAT(sh("rm -rf t; cp -a old t; canon normalize " + paths + " 2>&1"), HasSubstr("is named by it")) << paths;
    EXPECT_EQ(sh("find_main_with_gdb t/usr/bin/program t; find -L t -type l"), "Line 2\nLine 2\n") << paths;
  }
  EXPECT_THAT(sh("canon normalize -v t/usr/{bin,lib}"), HasSubstr("elf.shared-build-id"));
}

TEST_F(DebugFiles, LinksIntoTheBuildIdDirectoryStayTrue) {
  sh(R"(make_split_program t/opt/program t; path=lib/debug/.build-id/${id:0:2}/${id:2}.debug
        ln -s $path t/usr/relative; cp -a t old; tar cf t.tar t; ln -s $PWD/t/usr/$path t/usr/absolute
        cp -a old aliased; ln -s lib/debug/.build-id aliased/usr/ids; ln -s ids/${path#*id/} aliased/usr/link
        cp -a old doubled; ln -s ${path/id/id/} doubled/usr/link; cp -a old above; ln -s ${path%/*}/ above/usr/link
        cp -a old outward; ln -s $PWD/old/usr/$path outward/usr/link)");
  for (const std::string arguments : {"t", "-o copy old", "t.tar"})
    EXPECT_THAT(sh("canon normalize -v " + arguments), HasSubstr("elf.shared-build-id")) << arguments;
  for (const std::string tree : {"aliased", "doubled", "above", "outward"})
    EXPECT_THAT(sh("canon normalize " + tree + " 2>&1"), HasSubstr("keeps its build-id")) << tree;
  EXPECT_EQ(sh("mkdir x; tar xf t.tar -C x; canon verify old copy >/dev/null; find -L t x copy aliased doubled above "
               "outward -type l"),
            "");
}

TEST_F(DebugFiles, OperandsThatOverlapActAsTheOutermost) {
  sh("make_split_program old/opt/one old; make_split_program old/opt/two old; cp -a old whole; canon normalize -q "
     "whole");
  for (const std::string paths : {"t t", "t t/opt/one", "t/opt/one t", "t/usr ./t/", "t/usr/lib/debug/.build-id/* t"}) {
    EXPECT_EQ(sh("rm -rf t; cp -a old t; canon normalize " + paths + " 2>&1"), "canon: 4 of 4 artifacts changed\n")
        << paths;
    EXPECT_EQ(attempt("diff -r whole t").status, 0) << paths;
  }
  sh("make_gzip >good.gz; head -c 30 good.gz >t/bad.gz");
  for (const std::string paths : {"t t/bad.gz", "t/bad.gz t", "--exclude x t t/bad.gz"})
    EXPECT_EQ(attempt("canon normalize " + paths).status, 2) << paths;
}

TEST_F(DebugFiles, IdsStayInATarThatCannotTakeNewNames) {
  sh(R"(make_split_program root/opt/one root; make_split_program root/opt/two root; ln -s opt root/link; touch root/opt/x
        tar cf unsortable.tar root root/link/x
        find root ! -path "*/.build-id/${id:0:2}" | tar cf partial.tar --no-recursion -T -)");
  EXPECT_THAT(sh("canon normalize unsortable.tar 2>&1"),
              HasSubstr("keeps its build-id, because root/link/x is reached"));
  EXPECT_THAT(sh("canon normalize partial.tar 2>&1"), ContainsRegex("keeps its build-id, because .* has no entry"));
}

TEST_F(DebugFiles, NewBuildIdDirectoriesAreLikeTheOldOnesEvenAfterAKill) {
  if (setxattr(".", "user.probe", "", 0, 0) != 0) GTEST_SKIP() << "this file system has no extended attributes";
  sh(R"(make_split_program old/opt/one old; make_split_program old/opt/two old; chmod -R g+w old
        py 'import os
import struct
acl = struct.pack("<I" + 5 * "HHi", 2, 1, 7, -1, 2, 5, 4321, 4, 5, -1, 16, 5, -1, 32, 5, -1)
for directory, _, _ in os.walk("old"):
    os.setxattr(directory, "user.note", b"1")
    os.setxattr(directory, "system.posix_acl_default", acl)'
        cp -a old whole; canon normalize -q whole; canon verify old whole)");
  for (const std::string calls : {"?chown,fchownat", "?rmdir,unlinkat"}) {
    sh("rm -rf work; cp -a old work");
    ASSERT_TRUE(is_killed_at(calls, 1, "normalize -j1 work")) << calls;
    EXPECT_THAT(sh("canon normalize -q work; canon verify whole work"), testing::StartsWith("identical")) << calls;
  }
}

TEST_F(DebugFiles, ACopyKeepsReadOnlyDirectories) {
  sh("make_split_program in/opt/one in; make_split_program in/opt/two in; chmod -R a-w in");
  for (int run = 0; run < 2; ++run) {
    EXPECT_EQ(sh(without_privilege() + "canon normalize -o out in"), "canon: 4 of 4 artifacts changed\n");
    EXPECT_EQ(sh("canon verify in out >/dev/null; find out/* -perm /u+w"), "");
  }
  sh("chmod -R u+w in out");
}

TEST_F(DebugFiles, ADebugFileUnderTheIdOfAnotherIsADifference) {
  sh(R"(make_split_program a/opt/program a; cp -a a b; canon normalize -q b
        mv b/usr/lib/debug/.build-id/*/* b.debug
        rm -r b/usr; cp -a a/usr b; cp b.debug b/usr/lib/debug/.build-id/*/*)");
  EXPECT_THAT(attempt("canon verify a b").out, HasSubstr("on one side only, the name holds the build-id"));
}

TEST_F(DebugFiles, VerifyComparesTheDebugFilesWhenItHasThem) {
  sh("for side in a b; do make_split_program $side/opt/program $side; done");
  EXPECT_THAT(sh("canon verify a b"), Not(HasSubstr("was not compared")));
  EXPECT_THAT(sh("canon verify {a,b}/opt"), HasSubstr("was not compared"));
  EXPECT_THAT(attempt("canon verify --bitwise {a,b}/opt").out, HasSubstr("which `canon normalize` leaves"));
}

TEST_F(DebugFiles, AProgramBesideTheDebugFileOfAnotherBuildIsADifference) {
  sh(R"(for side in a b; do make_split_program root/opt/program debug; mkdir $side; make_deb $side/demo.deb; cp root/opt/program .
          rm -r root; mv debug root; NAME=demo-dbgsym FIELDS="Build-Ids: $id\n" make_deb $side/demo-dbgsym.deb
          mkdir loose-$side; cp program loose-$side; cp root/usr/lib/debug/.build-id/*/* loose-$side/program.debug; rm -r root; done)");
  for (const std::string kind : {"", "loose-"}) {
    sh("k=" + kind + R"(; canon verify ${k}a ${k}b; cp $(find ${k}a -name '*dbgsym*' -o -name '*.debug') ${k}b
                        tar cf a.tar -C ${k}a .; tar cf b.tar -C ${k}b .)");
    for (const std::string& pair : {fmt::format("{0}a {0}b", kind), std::string("a.tar b.tar")})
      EXPECT_THAT(attempt("canon verify " + pair).out, HasSubstr("in B, none of the debug files has the build-id"))
          << pair;
  }
}

// find-debuginfo runs dwz, and puts a copy of the id into .gnu_debugdata.
TEST_F(DebugFiles, AnRpmAndItsDebuginfoGetOneId) {
  sh(R"(printf '%s\n' 'Name: demo' 'Version: 1' 'Release: 1' 'Summary: demo' 'License: MIT' '%description' '%debug_package' \
          '%prep' '%setup -cT' '%build' "printf '#include <stdio.h>\nint main(void) { return !stdin; }\n' >main.c" \
          'gcc -g main.c -o one' 'gcc -g -O1 main.c -o two' '%install' 'install -D -t %{buildroot}/opt one two' '%files' '/opt/*' >demo.spec
        for side in a b; do
          rpmbuild --quiet --nodeps -D "_topdir $PWD/top" -D "_dbpath $PWD/db" -D '__os_install_post %{nil}' \
            -D '_include_minidebuginfo 1' -D '_build_id_links compat' -D "_find_debuginfo_opts --run-dwz --build-id-seed $side" \
            -D '_enable_debug_packages 0' -bb demo.spec >/dev/null; mkdir $side; mv top/RPMS/*/* $side; done
        cmp -s <(rpm -qlp a/*) <(rpm -qlp b/*) && exit 1
        canon normalize -q a b)");
  EXPECT_EQ(attempt("diff -r a b").out, "");
  EXPECT_EQ(sh(R"(mkdir root; for package in a/*; do bsdtar xf $package -C root; done; test -d root/usr/lib/debug/.dwz
                  gdb -nx -batch -iex "set debug-file-directory $PWD/root/usr/lib/debug" -ex 'info line main' root/opt/one | cut -c-6
                  find -L root -type l
                  objcopy --dump-section .gnu_debugdata=mini.xz root/opt/one /dev/null; xz -d mini.xz
                  id=$(readelf -n mini root/opt/one 2>/dev/null | awk '/Build ID/ { print $3 }' | sort -u)
                  rpm -qp --provides a/*debuginfo* | grep -c "= $id")"),
            "Line 2\n1\n");
}

}  // namespace
}  // namespace canon::test
