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

// The list on side b holds the digest that the file has only in its compare form, beside a list that is true.
TEST_F(Linked, AFalseRecordBesideATrueOneIsADifference) {
  sh("make_gzip >x.gz");
  for (const std::string write : {"echo \"x.gz = '$sum'\" >lock.toml", "stanza >Packages",
                                  "stanza >list; mv list by-hash/SHA256/$(sha256sum <list | cut -c-64)",
                                  "{ echo Note: $(seq 700000); echo; stanza; } | gzip -1n >Packages.gz"}) {
    sh(R"(stanza() { printf 'Filename: x.gz\nSHA256: %s\n' $sum; }
          for side in a b; do (rm -rf $side; mkdir -p $side/by-hash/SHA256; cd $side; cp ../x.gz .; sha256sum x.gz >SHA256SUMS
            sum=$($(pick sha256sum 'canon digest') x.gz | cut -c-64); )" +
       write + "); tar cf $side.tar -C $side .; done");
    for (const std::string pair : {"a b", "a.tar b.tar"})
      EXPECT_EQ(attempt("canon verify " + pair).status, 1) << write << pair;
    EXPECT_NE(sh("canon digest --tree a | cut -c-64"), sh("canon digest --tree b | cut -c-64")) << write;
  }
}

TEST_F(Linked, ALinkToTheNameThatAFileGetsInItsCompareFormIsADifference) {
  sh(R"(mkdir -p repo/by-hash/SHA256; cd repo; make_gzip >Contents.gz; name=$(sha256sum <Contents.gz | cut -c-64)
        cp Contents.gz by-hash/SHA256/$name
        printf 'SHA256:\n %s %s Contents.gz\n' $name $(wc -c <Contents.gz) >Release; cd ..
        for side in a b; do cp -a repo $side
          ln -s by-hash/SHA256/$(pick $name $(canon digest a/Contents.gz | cut -c-64)) $side/latest; tar cf $side.tar -C $side .; done)");
  for (const std::string pair : {"a b", "a.tar b.tar"}) EXPECT_EQ(attempt("canon verify " + pair).status, 1) << pair;
}

TEST_F(Linked, CopiesInByHashAreMergedOnlyIfTheirModesAgree) {
  make_repository();
  sh(R"(cd repo/dists/stable/main/binary-all; gzip -dc Packages.gz | xz -0 >old
        mv old by-hash/SHA256/$(sha256sum <old | tee $OLDPWD/stale | cut -c-64); cd $OLDPWD; cp -a repo merged
        chmod 600 $(find repo -name $(cut -c-64 stale)); rm stale; tar cf repo.tar repo)");
  EXPECT_THAT(refusal("--update-checksums"), HasSubstr("would become one file"));
  EXPECT_THAT(sh("canon normalize --update-checksums repo.tar 2>&1"), HasSubstr("would become one file"));
  EXPECT_EQ(
      sh("canon normalize -q --update-checksums merged; download_with_apt merged; ls merged/d*/*/*/*/*/SHA256 | wc -l"),
      sh("ls repo/d*/*/*/*/*/SHA256 | sed 1d | wc -l"));
}

TEST_F(Linked, AnIndexThatListsNoDigestStaysEqualToItsCopy) {
  sh("mkdir -p repo/dists/stable/main; seq 999 | gzip -1 >repo/dists/stable/main/Contents-all.gz");
  make_repository();
  EXPECT_THAT(
      sh("cp -a repo old; canon normalize -q --update-checksums repo; download_with_apt repo; canon verify old repo"),
      testing::StartsWith("equivalent"));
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

TEST_F(Linked, CopiesInByHashThatNoReleaseNamesAreStillPaired) {
  make_repository();
  sh("rm repo/dists/stable/Release; cp -a repo new; canon normalize -q --update-checksums new");
  EXPECT_THAT(sh("canon verify repo new"), testing::StartsWith("equivalent"));
  EXPECT_EQ(attempt("chmod 600 $(find new -path '*/MD5Sum/*'); canon verify repo new").status, 1);
}

TEST_F(Linked, AnUnreadableListProtectsWhatItMayName) {
  for (const std::string list : {"pool/SHA256SUMS.gz", "pool/x.gz.sha256", "pool/demo.changes", "dists/Packages.xz",
                                 "dists", "repodata/primary.xml.zst", "pool/repodata.json"}) {
    const Ran ran =
        attempt(fmt::format("rm -rf d; mkdir -p d/{{pool,dists,repodata}}; make_gzip >d/pool/x.gz; cp d/pool/x.gz .\n"
                            "touch d/{0}; chmod 0 d/{0}; {1}canon normalize d || :; chmod 700 d/{0}",
                            list, without_privilege()));
    EXPECT_THAT(ran.err, HasSubstr("x.gz: " + list + " cannot be opened"));
    EXPECT_EQ(contents("d/pool/x.gz"), contents("x.gz")) << list;
  }
}

TEST_F(Linked, TheDigestOfAnUnreadableFileIsNotCalledFalse) {
  sh("mkdir d; cd d; make_gzip | tee x.gz >y.gz; sha256sum ?.gz >SUMS; chmod 0 y.gz");
  EXPECT_THAT(attempt(without_privilege() + "canon normalize --update-checksums d").err,
              HasSubstr("SUMS names y.gz, which cannot be opened"));
}

TEST_F(Linked, AListInUtf16SaysWhyItCannotFollow) {
  sh("mkdir d; cd d; make_gzip >x.gz; sha256sum x.gz | iconv -t UTF-16 >hashes.txt");
  EXPECT_THAT(attempt("canon normalize --update-checksums d").err, HasSubstr("has to be saved as UTF-8"));
}

}  // namespace
}  // namespace canon::test
