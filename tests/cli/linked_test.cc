// Lists follow their files on disk, in place, in a mirror and in a batch. Outside tools judge the results.
#include <fmt/core.h>

#include "tests/kit.h"

namespace canon::test {
namespace {

struct Chain {
  std::string title;
  std::string make;   // It fills the directory `repo`.
  std::string check;  // It fails unless all that the directory $d records is true.
  std::string file;   // one that has noise
  std::string flags = "--update-checksums";
};

void PrintTo(const Chain& chain, std::ostream* out) { *out << chain.title; }

class Chains : public InDirectory, public testing::WithParamInterface<Chain> {
 protected:
  void SetUp() override {
    InDirectory::SetUp();
    sh(GetParam().make);
    sh("cp -a repo whole; canon normalize -q " + GetParam().flags + " whole");
  }

  static void check(const std::string& directory) { sh("d=" + directory + "\n" + GetParam().check); }
  static std::string difference(const std::string& a, const std::string& b) {
    return attempt(fmt::format("diff -r --no-dereference -x .canon-batch {} {} 2>&1", a, b)).out;
  }
};

TEST_P(Chains, AreTrueAfterARewriteAndEquivalentToWhatTheyWere) {
  EXPECT_NE(contents("whole/" + GetParam().file), contents("repo/" + GetParam().file));
  EXPECT_EQ(attempt("canon normalize --check " + GetParam().flags + " whole").status, 0);
  EXPECT_THAT(sh("canon verify repo whole"), testing::StartsWith("equivalent"));
  EXPECT_EQ(sh("canon digest --tree repo | cut -c-64"), sh("canon digest --tree whole | cut -c-64"));
  check("whole");
}

TEST_P(Chains, GetTheSameBytesInAMirrorInShardsAndInATar) {
  sh(fmt::format(R"(canon normalize -q {0} -o mirror repo
                    for shard in 0 1 2; do canon batch -q {0} --shard $shard/3 repo batch; done)",
                 GetParam().flags));
  EXPECT_EQ(difference("whole", "mirror"), "");
  EXPECT_EQ(difference("whole", "batch"), "");
  EXPECT_THAT(sh("canon batch " + GetParam().flags + " repo batch"), HasSubstr("nothing to do"));
  sh("tar cf p.tar repo; canon normalize -q " + GetParam().flags + " p.tar; mkdir x; tar xf p.tar -C x");
  check("x/repo");
  EXPECT_EQ(contents("x/repo/" + GetParam().file) == contents("repo/" + GetParam().file), false);
}

TEST_P(Chains, AreCompletedByTheRunAfterAKill) {
  for (const std::string command : {"normalize -q -j1 work", "batch -q -j1 repo work"}) {
    int nth = 1;
    for (; nth < 10; nth += 2) {
      sh(command.starts_with("batch") ? "rm -rf work" : "rm -rf work; cp -a repo work");
      if (!is_killed_at("?rename,?renameat,renameat2", nth, command + " " + GetParam().flags)) break;
      sh("canon " + command + " " + GetParam().flags);
      EXPECT_EQ(difference("whole", "work"), "") << command << nth;
    }
    EXPECT_GT(nth, 1) << command;
  }
}

std::vector<Chain> chains() {
  const std::string deb = "mkdir -p root/opt repo/pool; make_gzip >root/opt/x.gz; make_deb repo/pool/demo_1_all.deb\n";
  return {
      {"SumsOfSums",
       R"(mkdir -p repo/lib; make_gzip >repo/lib/x.gz; cd repo; sha1sum <lib/x.gz | cut -c-40 >lib/x.gz.sha1
          md5sum lib/x.gz | sed 's/$/\r/' >MD5SUMS; sha256sum --tag lib/* >CHECKSUM; sha512sum -b CHECKSUM >SHA512SUMS)",
       R"(cd $d; tr -d '\r' <MD5SUMS | md5sum -c; sha256sum -c CHECKSUM; sha512sum -c SHA512SUMS
          echo "$(cat lib/x.gz.sha1)  lib/x.gz" | sha1sum -c)",
       "lib/x.gz"},
      {"Upload", deb + R"(cd repo/pool; make_tree; tar czf demo_1.tar.gz tree; rm -r tree
          fields() { echo Files:; for f; do echo " $(md5sum <$f | cut -c-32) $(stat -c %s $f) misc optional $f"; done
                     echo Checksums-Sha256:; for f; do echo " $(sha256sum <$f | cut -c-64) $(stat -c %s $f) $f"; done; }
          fields demo_1.tar.gz | sed 's/ misc optional//' >demo_1.dsc
          fields demo_1.dsc *.deb | sed 's/ misc optional//; s/^Files/Checksums-Md5/' >demo_1.buildinfo
          fields *.gz *.dsc *.deb *.buildinfo >demo_1.changes)",
       R"(cd $d/pool; awk '/^ / { print $1, $2, $NF }' *.dsc *.buildinfo *.changes | while read -r sum size name; do
            [[ $(md5sum <$name; sha256sum <$name) == *$sum* && $(stat -c %s $name) == $size ]] || exit 1; done)",
       "pool/demo_1_all.deb"},
      {"Apt", deb + "make_apt_indexes", "download_with_apt $d", "pool/demo_1_all.deb"},
      {"Dnf",
       "mkdir -p root/opt/demo repo; make_gzip >root/opt/demo/x.gz; make_rpm repo/demo.rpm; createrepo_c -q --database "
       "repo",
       R"(download_with_dnf $d; bzcat $d/repodata/*primary.sqlite.bz2 | grep -ac $(sha256sum <$d/demo.rpm | cut -c-64))",
       "demo.rpm"},
      {"Image", "make_layers; make_image base top; mv image repo", "unpack_image oci:$d:v1", "index.json", ""},
      {"DebugFiles", "make_split_program repo/opt/one repo; make_split_program repo/opt/two repo",
       "find_main_with_gdb $d/opt/one $d", "opt/one", ""},
  };
}

INSTANTIATE_TEST_SUITE_P(Each, Chains, testing::ValuesIn(chains()), [](const auto& info) { return info.param.title; });

class Linked : public InDirectory {
 protected:
  static void make_repository() {
    sh("mkdir -p root/opt repo/pool; make_gzip >root/opt/x.gz; make_deb repo/pool/demo_1_all.deb; make_apt_indexes");
  }
  // Returns the messages of a run that must leave everything in `repo` as it is.
  static std::string refusal(const std::string& flags) {
    const Ran ran = attempt("cp -a repo before; canon normalize " + flags + " repo");
    EXPECT_EQ(attempt("diff -r before repo; rm -r before").status, 0) << ran.err;
    return ran.err;
  }
};

TEST_F(Linked, TheHintNamesTheFlagThatWouldWork) {
  make_repository();
  EXPECT_THAT(refusal(""), HasSubstr("--update-checksums"));
  sh("sha256sum <repo/pool/*.deb | sed 's/.*/pinned = \"&\"/' >repo/lock.toml");
  EXPECT_THAT(attempt("canon normalize --update-checksums repo").err, HasSubstr("(--ignore-checksums"));
}

TEST_F(Linked, ASignatureKeepsTheWholeChain) {
  make_repository();
  sh("echo signature >repo/dists/stable/Release.gpg");
  EXPECT_THAT(refusal("--update-checksums"), HasSubstr("Release.gpg"));
  sh("cd repo/dists/stable; rm *.gpg; printf -- '-----BEGIN PGP SIGNED MESSAGE-----\\n\\n' | cat - Release >InRelease");
  EXPECT_THAT(refusal("--update-checksums"), HasSubstr("InRelease is signed"));
}

TEST_F(Linked, AFalseDigestKeepsTheWholeGroup) {
  sh("mkdir repo; cd repo; make_gzip | tee x.gz >y.gz; sha256sum ?.gz >SUMS; time=7 make_gzip >y.gz");
  EXPECT_THAT(refusal("--update-checksums"), HasSubstr("SUMS records a digest that does not match y.gz"));
}

TEST_F(Linked, ACycleKeepsTheWholeGroup) {
  sh("mkdir repo; cd repo; make_gzip >x.gz; touch B; sha256sum x.gz B >A; sha256sum A >B");
  EXPECT_THAT(refusal("--update-checksums"), HasSubstr("a cycle of lists"));
}

// dnf notes a local package's digest in an extended attribute, and trusts it while the mtime stays.
TEST_F(Linked, ADigestInAnExtendedAttributeFollows) {
  sh(R"sh(mkdir d; make_gzip >d/x.gz; cp d/x.gz old
          py "import os; os.setxattr('d/x.gz', 'user.sum', b'$(sha256sum <old | cut -c-64)')"
          canon normalize -q -o copy d; canon normalize -q d)sh");
  for (const std::string file : {"d/x.gz", "copy/x.gz"}) {
    EXPECT_NE(contents(file), contents("old"));
    EXPECT_EQ(sh("py \"import os; print(os.getxattr('" + file + "', 'user.sum').decode())\""),
              sh("sha256sum <" + file + " | cut -c-64"));
  }
}

TEST_F(Linked, AFalseNameInByHashIsADifference) {
  make_repository();
  sh(R"(cp -a repo other; for copy in other/dists/stable/main/*/by-hash/*/*; do
          if xz -t $copy 2>/dev/null; then xz -dc <$copy | xz -0 >new; mv new $copy; fi; done
        tar cf a.tar -C repo .; tar cf b.tar -C other .)");
  for (const std::string pair : {"repo other", "a.tar b.tar"})
    EXPECT_EQ(attempt("canon verify " + pair).status, 1) << pair;
}

TEST_F(Linked, AnIndexThatListsNoDigestStaysEqualToItsCopy) {
  sh("mkdir -p repo/dists/stable/main; seq 999 | gzip -1 >repo/dists/stable/main/Contents-all.gz");
  make_repository();
  EXPECT_THAT(
      sh("cp -a repo old; canon normalize -q --update-checksums repo; download_with_apt repo; canon verify old repo"),
      testing::StartsWith("equivalent"));
}

TEST_F(Linked, APathInAnIndexKeepsItsBuildId) {
  sh("make_split_program repo/opt/program repo; find repo -name '*.debug' | gzip -n >repo/Contents.gz");
  EXPECT_THAT(attempt("canon normalize repo").err, HasSubstr("Contents.gz mentions it"));
  EXPECT_EQ(attempt("test -f $(gzip -dc repo/Contents.gz)").status, 0);
}

TEST_F(Linked, AListOfAnotherAlgorithmIsNotCalledFalse) {
  sh("mkdir repo; cd repo; make_gzip >x.gz; b2sum x.gz >B2SUMS; b2sum --tag x.gz >list");
  EXPECT_THAT(refusal("--update-checksums"), testing::AllOf(HasSubstr("listed in"), Not(HasSubstr("not match"))));
}

TEST_F(Linked, ANamedListBringsItsFilesAlong) {
  EXPECT_THAT(sh("make_gzip >x.gz; sha256sum x.gz >SUMS; canon normalize --update-checksums SUMS; sha256sum -c SUMS"),
              HasSubstr("2 of 2 artifacts changed"));
}

TEST_F(Linked, ADigestWithTheBuildersPathCountsInATarAsInADirectory) {
  sh(R"(for side in a b; do mkdir $side; time=$(pick 1 2) make_gzip >$side/x.gz; sha1sum $side/x.gz | sed 's| [ab]/| out/|' >$side/x.gz.sha1
          tar cf $side.tar -C $side .; done)");
  for (const std::string pair : {"a b", "a.tar b.tar"}) EXPECT_EQ(attempt("canon verify " + pair).status, 0) << pair;
}

TEST_F(Linked, TheSourcePackageOfAnUploadFollowsItsTarball) {
  sh(R"sh(list() { echo Checksums-Sha256:; for f; do echo " $(sha256sum <$f | cut -c-64) $(stat -c %s $f) $f"; done; }
          for side in a b; do mkdir $side; (cd $side; time=$(pick 1 2) make_gzip >d.gz; list d.gz >d.dsc; list d.* >upload.changes); done)sh");
  EXPECT_EQ(attempt("canon verify {a,b}/upload.changes").status, 0);
}

TEST_F(Linked, ABatchKeepsItsListTrueWhenTheSourceChanges) {
  const std::string batch = "canon batch --update-checksums src out";
  sh("mkdir src; cd src; time=1 make_gzip >a.gz; time=2 make_gzip >b.gz; sha256sum ?.gz >SUMS; cp -p a.gz ..; cd ..; " +
     batch);
  EXPECT_EQ(attempt("time=3 make_gzip >src/a.gz; " + batch).status, 2);
  EXPECT_EQ(sh("cd out; grep b.gz SUMS | sha256sum -c"), "b.gz: OK\n");
  EXPECT_EQ(sh("cp -p a.gz src; " + batch + " -q; cd out; sha256sum -c SUMS"), "a.gz: OK\nb.gz: OK\n");
  EXPECT_THAT(attempt("rm src/a.gz; " + batch).err, HasSubstr("out/a.gz: the original is gone"));
}

TEST_F(Linked, ABatchWarnsOfALeftCacheThatLooksCurrent) {
  const std::string batch = "canon batch --touch --epoch 1000000000 src out";
  EXPECT_EQ(attempt("mkdir src; echo 'x = 1' >src/m.py; python3 -m compileall -q src; " + batch).err, "");
  EXPECT_THAT(attempt("echo 'x = 2' >src/m.py; rm -r src/__pycache__; " + batch).err,
              HasSubstr(".pyc: the original is gone from the source, and Python may load this copy"));
  EXPECT_EQ(attempt("rm -r out/__pycache__; " + batch).err, "");
}

// The two files are equal, so one digest is true of both. The index names the second with the digest of the first.
TEST_F(Linked, AFalseRecordDoesNotFollowAnEqualFile) {
  sh(R"(for side in a b; do mkdir $side; (cd $side; time=1 make_gzip >x.gz; time=$(pick 1 2) make_gzip >y.gz; rm data
          for name in x y; do printf 'Filename: %s.gz\nSHA256: %s\n\n' $name $(sha256sum <x.gz | cut -c-64); done >Packages); done)");
  EXPECT_EQ(attempt("canon verify a b").status, 1);
}

TEST_F(Linked, DpkgsListsFollowThroughAMergedUsr) {
  EXPECT_EQ(sh(R"(mkdir -p t/usr/lib t/var/lib/dpkg/info x; make_gzip >t/usr/lib/x.gz; ln -s usr/lib t/lib
                  (cd t; md5sum lib/x.gz >var/lib/dpkg/info/demo.md5sums); tar cf p.tar -C t .
                  canon normalize -q --update-checksums p.tar; tar xf p.tar -C x; cmp -s {t,x}/lib/x.gz || echo changed
                  cd x; md5sum -c var/lib/dpkg/info/*)"),
            "changed\nlib/x.gz: OK\n");
}

TEST_F(Linked, AProgramNamedLikeAChecksumFileProtectsNothing) {
  EXPECT_THAT(sh("mkdir d; make_gzip >d/perl; echo '#!/usr/bin/env perl -I 1234' >d/shasum; canon normalize d"),
              HasSubstr("1 of 1 artifact changed"));
}

// A new id could move the debug file into that directory, or out of it.
TEST_F(Linked, IdsStayBesideAnUnusualBuildIdDirectory) {
  const std::string ids = "root/usr/lib/debug/.build-id";
  for (const std::string& oddity : {"chmod 700 " + ids + "/*", "mkdir " + ids + "/00"}) {
    sh("rm -rf root debs; mkdir debs; make_split_program root/opt/program root; " + oddity + R"(
        tar cf root.tar root; mv root/opt .; NAME=demo-dbgsym FIELDS="Build-Ids: $id\n" make_deb debs/demo-dbgsym.deb
        mv root debug; mkdir root; mv opt root; make_deb debs/demo.deb; rm -r root/DEBIAN; mv debug/usr root; rm -r debug)");
    for (const std::string input : {"root", "root.tar", "debs"}) {
      EXPECT_THAT(sh("rm -rf out; canon normalize -o out " + input + " 2>&1"),
                  ContainsRegex("keeps its build-id, because .* is empty, or has an unusual mode or owner"))
          << oddity << input;
      sh("canon verify out " + input);
    }
  }
}

TEST_F(Linked, IdsStayInATarThatCannotTakeNewNames) {
  sh(R"(make_split_program root/opt/one root; make_split_program root/opt/two root; ln -s opt root/link; touch root/opt/x
        tar cf unsortable.tar root root/link/x
        find root ! -path "*/.build-id/${id:0:2}" | tar cf partial.tar --no-recursion -T -)");
  EXPECT_THAT(sh("canon normalize unsortable.tar 2>&1"),
              HasSubstr("keeps its build-id, because root/link/x is reached"));
  EXPECT_THAT(sh("canon normalize partial.tar 2>&1"), ContainsRegex("keeps its build-id, because .* has no entry"));
}

TEST_F(Linked, VerifyComparesTheDebugFilesWhenItHasThem) {
  sh("for side in a b; do make_split_program $side/opt/program $side; done");
  EXPECT_THAT(sh("canon verify a b"), Not(HasSubstr("was not compared")));
  EXPECT_THAT(sh("canon verify {a,b}/opt"), HasSubstr("was not compared"));
  EXPECT_THAT(attempt("canon verify --bitwise {a,b}/opt").out, HasSubstr("which `canon normalize` leaves"));
}

TEST_F(Linked, AProgramBesideTheDebugFileOfAnotherBuildIsADifference) {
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
TEST_F(Linked, AnRpmAndItsDebuginfoGetOneId) {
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
