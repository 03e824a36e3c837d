// Files that refer to one another stay true, whatever the list is called and wherever it lies.
#include "formats/document/digest_list.h"
#include "support/text/text.h"
#include "tests/kit.h"

namespace canon::test {
namespace {

struct List {
  std::string title;
  std::string script;  // It writes a list of pool/data.gz below the current directory.
};

class Listed : public InDirectory, public testing::WithParamInterface<List> {
 protected:
  void SetUp() override {
    InDirectory::SetUp();
    sh(R"(mkdir -p a/pool; make_gzip >a/pool/data.gz; time=7 make_gzip >a/unlisted.gz; cd a
          hex() { "$1"sum <pool/data.gz | cut -d' ' -f1; }; raw() { openssl dgst -"$1" -binary pool/data.gz; }
          )" +
       GetParam().script);
  }
};

TEST_P(Listed, StaysAsItIsInADirectoryAndInATar) {
  const Ran ran = attempt("cp -a a b; tar cf p.tar a; canon normalize b p.tar; mkdir x; tar xf p.tar -C x");
  EXPECT_THAT(ran.err, ContainsRegex("b/pool/data.gz: listed in .*p.tar!a/pool/data.gz: listed in "));
  for (const std::string tree : {"b", "x/a"}) {
    EXPECT_EQ(contents(tree + "/pool/data.gz"), contents("a/pool/data.gz")) << tree;
    EXPECT_NE(contents(tree + "/unlisted.gz"), contents("a/unlisted.gz")) << tree;
  }
}

TEST_P(Listed, IsNotEquivalentToAFileThatItsListRefuses) {
  sh("cp -a a b; time=8 make_gzip >b/pool/data.gz; tar cf a.tar -C a .; tar cf b.tar -C b .");
  for (const std::string pair : {"a b", "b a", "a.tar b.tar"})
    EXPECT_EQ(attempt("canon verify " + pair).status, 1) << pair;
}

std::vector<List> lists() {
  return {
      {"Cran", "md5sum -b pool/data.gz >MD5"},
      {"Crlf", "sha256sum pool/data.gz | sed 's/$/\\r/' >data.sha256.txt"},
      {"Utf16", "sha1sum pool/data.gz | iconv -t UTF-16 >hashes"},
      {"Utf16BigEndian", "sha1sum pool/data.gz | iconv -t UTF-16BE >hashes"},
      {"Sidecar", "hex sha512 | tr a-f A-F >pool/data.gz.digest"},
      {"Raw", "raw sha256 >trusted"},
      {"UnknownAlgorithm", "b2sum -l 256 pool/data.gz >B2SUMS"},
      {"Apt", "mkdir dists; printf 'Filename: pool/data.gz\\nSHA256: %s\\n' $(hex sha256) | xz >dists/Packages.xz"},
      {"RpmMd", "printf '<sum>%s</sum><location href=\"pool/data.gz\"/>' $(hex sha256) | zstd >primary.xml.zst"},
      {"Base64", "printf 'path: data.gz\\nsha512: %s\\n' $(raw sha512 | base64 -w0) >latest.yml"},
      {"Integrity", "printf '<script src=pool/data.gz integrity=sha384-%s>' $(raw sha384 | base64) >index.html"},
      {"Lzma", "printf 'Filename: pool/data.gz\\nSHA256: %s\\n' $(hex sha256) | xz -Flzma >Packages.lzma"},
      {"Url", "echo \"pool/data.gz?h=sha256%3A$(hex sha256)\" >index.html"},
      {"Colons", "openssl dgst -sha256 -c <pool/data.gz >pool/data.gz.sha256"},
      {"WrappedBase64", "raw sha512 | base64 >pool/data.gz.sha512"},
      {"Cksum", "cksum pool/data.gz >CKSUMS"},
      {"NamedLikeAManualPage", "sha256sum pool/data.gz | gzip >files-2.1.gz"},
      {"RotatedLikeAManualPage", "sha256sum pool/data.gz | gzip >index.1.gz"},
      {"InATarball", "sha256sum pool/data.gz >desc; tar czf core.db desc; rm desc"},
      {"JdkImage", R"(printf '\xda\xda\xfe\xca' >modules; truncate -s 17M modules
                      printf '2|0|%s|pool/data.gz\n' $(hex sha512) >>modules)"},
  };
}

INSTANTIATE_TEST_SUITE_P(Lists, Listed, testing::ValuesIn(lists()), [](const auto& info) { return info.param.title; });

class Links : public InDirectory {};

TEST_F(Links, AChainOfListsFollowsInDirectoriesAsInTars) {
  sh(R"(for side in a b; do mkdir $side; time=$(pick 1 2) make_gzip >$side/x.gz
        (cd $side; sha1sum <x.gz >x.gz.sha1; sha256sum x.gz* >SUMS; sha512sum SUMS >Release); tar cf $side.tar -C $side .; done)");
  for (const std::string pair : {"a b", "a.tar b.tar"})
    EXPECT_THAT(sh("canon verify " + pair), HasSubstr("file.checksums"));
  EXPECT_EQ(sh("for side in a b; do canon normalize -q --profile compare -o c$side $side; done; diff -r ca cb; cd "
               "ca; sha512sum -c Release"),
            "SUMS: OK\n");
}

TEST_F(Links, AListOfTheSizeOfARawDigestFollowsItsFile) {
  sh(R"(for side in a b; do mkdir $side; time=$(pick 1 2) make_gzip >$side/données12.gz
        (cd $side; md5sum données12.gz >MD5SUMS); done)");
  ASSERT_EQ(contents("a/MD5SUMS").size(), 48U);  // as long as a raw SHA-384
  EXPECT_THAT(sh("canon verify a b"), HasSubstr("file.checksums"));
}

TEST_F(Links, AListInUtf16IsNotUpdated) {
  sh("mkdir d; cd d; make_gzip >x.gz; sha256sum x.gz | iconv -t UTF-16 >SHA256SUMS; cp -a . ../old");
  EXPECT_THAT(attempt("canon normalize --update-checksums d").err, HasSubstr("x.gz: listed in SHA256SUMS"));
  EXPECT_EQ(sh("diff -r d old"), "");
}

TEST_F(Links, AChecksumFileThatCannotBeReadStillProtects) {
  sh("mkdir -p d/all d/one; cd d; make_gzip | tee all/x.gz one/x.gz one/y.gz >../old.gz; mkdir SHA1SUMS;"
     "touch all/SHA256SUMS one/x.gz.md5; chmod 0 all/SHA256SUMS one/x.gz.md5");
  EXPECT_EQ(attempt(without_privilege() + "canon normalize d").status, 2);
  EXPECT_EQ(contents("d/all/x.gz"), contents("old.gz"));
  EXPECT_EQ(contents("d/one/x.gz"), contents("old.gz"));
  EXPECT_NE(contents("d/one/y.gz"), contents("old.gz"));
}

TEST_F(Links, AFaultyReleaseGoesOnNamingItsCopiesByHash) {
  sh(R"sh(mkdir -p a/by-hash/SHA256; cd a; echo 'Package: p' | xz >Packages.xz; sum=$(sha256sum <Packages.xz | cut -c-64)
          cp Packages.xz by-hash/SHA256/$sum
          printf 'SHA256:\n %s %s Packages.xz\nSHA512:\n bad 1 Packages.xz\n' $sum $(wc -c <Packages.xz) >Release)sh");
  sh("canon normalize -q --profile compare a -o once; canon normalize -q --profile compare once -o twice");
  EXPECT_EQ(attempt("diff -r once twice").out, "");
  EXPECT_THAT(contents("once/Release"), HasSubstr(sh("ls once/by-hash/SHA256 | tr -d '\\n'")));
}

TEST_F(Links, AListProtectsAFileInAnotherOperand) {
  EXPECT_EQ(
      sh("mkdir pool dists; make_gzip >pool/x.gz; sha256sum pool/x.gz >dists/index; canon normalize -q pool dists;"
         "sha256sum -c dists/index"),
      "pool/x.gz: OK\n");
}

TEST_F(Links, ASignatureProtectsAllNamesOfItsFile) {
  for (const std::string link : {"ln -s", "ln"}) {
    sh("rm -rf d; mkdir d; cd d; make_gzip >a.gz; " + link + " a.gz b.gz; touch b.gz.sig; tar cf ../p.tar .");
    const std::string before = contents("d/a.gz");
    EXPECT_TRUE(sh("canon normalize -q d p.tar; cat d/a.gz; rm -r d/*; tar xf p.tar -C d; cat d/a.gz") ==
                before + before)
        << link;
  }
}

TEST_F(Links, AnExcludedNameDoesNotHideItsHardLink) {
  sh("for side in a b; do mkdir $side; (cd $side; echo $side >log; ln log program; tar cf ../$side.tar log program;"
     "ls | cpio -o -H newc >../$side.cpio); done");
  for (const std::string pair : {"a b", "a.tar b.tar", "a.cpio b.cpio"}) {
    EXPECT_EQ(attempt("canon verify --exclude log " + pair).status, 1) << pair;
    EXPECT_EQ(attempt("canon verify --exclude program " + pair).status, 1) << pair;
  }
  EXPECT_EQ(attempt("canon verify --exclude program --exclude log a.tar b.tar").status, 0);
}

TEST_F(Links, AFullCopyThatServesAsADebugFileStays) {
  EXPECT_EQ(sh("mkdir d; { functions; echo 'int main(void) {}'; } | gcc -g -x c - -o d/full; cp d/full before;"
               "strip -o d/p d/full; objcopy --add-gnu-debuglink=d/full d/p; canon normalize -q d; cmp before d/full;"
               "canon normalize -q before; cmp -s before d/full || echo noisy"),
            "noisy\n");
}

TEST_F(Links, ARecordedModuleHashStaysTrue) {
  const std::string run = "java -p $m --add-modules a -m demo/p.Main";
  sh(R"(echo 'module a {}' >module-info.java; javac -d a module-info.java; mkdir true
        echo 'package p; public class Main { public static void main(String[] a) { System.out.print("ran"); } }' >Main.java
        javac -d demo Main.java; echo 'Built-By: me' >manifest; jar cfm true/demo.jar manifest -C demo .
        jar --create -f true/a.jar --hash-modules '.*' -p true -C a .; cp -r true false
        echo 'Built-By: you' >manifest; jar cfm false/demo.jar manifest -C demo .)");
  ASSERT_THAT(attempt("m=false; " + run + " 2>&1").out, HasSubstr("Hash of demo"));
  EXPECT_EQ(attempt("canon verify true false").status, 1);
  EXPECT_EQ(sh("canon normalize -q true; m=true; " + run), "ran");
}

TEST_F(Links, AJarInAClassDataArchiveStays) {
  EXPECT_EQ(sh("make_jar; mkdir d; mv demo.jar d; java -XX:ArchiveClassesAtExit=d/demo.jsa -jar d/demo.jar >/dev/null;"
               "canon normalize -q d; java -Xshare:on -XX:SharedArchiveFile=d/demo.jsa -jar d/demo.jar"),
            "ran");
}

TEST_F(Links, TheFilesOfAGoModuleStay) {
  EXPECT_EQ(sh("m=example.com/m@v1.0.0; mkdir -p $m; make_gzip >$m/x.gz; zip -qrD m.zip $m; canon normalize -q m.zip;"
               "unzip -p m.zip $m/x.gz | cmp - $m/x.gz && echo same"),
            "same\n");
}

TEST_F(Links, AListFollowsAnExcludedFile) {
  sh(R"(for side in a b; do mkdir $side; (cd $side; echo $side >log; sha256sum log >SUMS); tar cf $side.tar -C $side .; done)");
  for (const std::string pair : {"a b", "a.tar b.tar"})
    EXPECT_EQ(attempt("canon verify --exclude log " + pair).status, 0);
}

TEST_F(Links, ACommitIdOrAListOfAbsentDownloadsProtectsNothing) {
  EXPECT_THAT(sh("mkdir t; make_gzip >t/x.gz; echo | sha1sum | cut -c-40 >t/REVISION; sha256sum data >t/SHA256SUMS; "
                 "canon normalize t"),
              HasSubstr("1 of 1 artifact changed"));
}

TEST_F(Links, AProgramAndItsDebugFileKeepOneBuildId) {
  sh("mkdir t; functions | gcc -g -shared -fPIC -x c - -o t/libf.so; cp t/libf.so alone.so; objcopy "
     "--only-keep-debug t/libf.so t/f.debug;"
     "tar cf t.tar t; canon normalize -q t t.tar; canon normalize -q alone.so; mkdir x; tar xf t.tar -C x");
  const auto id_of = [](const std::string& file) {
    return sh("readelf -n " + file + " 2>/dev/null | grep 'Build ID'");
  };
  EXPECT_EQ(id_of("t/libf.so"), id_of("t/f.debug"));
  EXPECT_EQ(id_of("x/t/libf.so"), id_of("x/t/f.debug"));
  EXPECT_NE(id_of("alone.so"), id_of("t/f.debug"));
}

// The cache is stale, and its header holds the epoch, which the source is about to get.
class StaleBytecode : public InDirectory, public testing::WithParamInterface<List> {};

TEST_P(StaleBytecode, StaysStale) {
  sh(R"(mkdir t; cd t; echo 'print("old")' >m.py; touch -d @1700000000 m.py; python3 -m compileall -q m.py
        echo 'print("new")' >m.py; touch ../canon.conf
        )" +
     GetParam().script);
  sh("tar cf p.tar -C t .; canon normalize --config canon.conf --epoch 1700000000 --touch -o copy t;"
     "canon normalize --config canon.conf --epoch 1700000000 --touch t p.tar; mkdir x; tar xf p.tar -C x");
  for (const std::string tree : {"t", "copy", "x"})
    EXPECT_EQ(sh("cd " + tree + "; python3 -Bc 'import m'"), "new\n") << tree;
}

INSTANTIATE_TEST_SUITE_P(Cases, StaleBytecode,
                         testing::Values(List{"Plain", ""}, List{"Listed", "sha256sum __pycache__/* >SUMS"},
                                         List{"Excluded", "echo 'exclude = *.pyc' >../canon.conf"},
                                         List{"BehindASymlink", "mv m.py real.py; ln -s real.py m.py"}),
                         [](const auto& info) { return info.param.title; });

TEST_F(Links, AListedCacheStaysCurrent) {
  sh("mkdir t x; cd t; echo 'x = 1' >m.py; stamp .; python3 -m compileall -q m.py; sha256sum __pycache__/* >SUMS; "
     "tar cf ../p.tar .");
  EXPECT_THAT(attempt("canon normalize --touch t p.tar").err, HasSubstr("would make Python ignore"));
  for (const std::string tree : {"t", "x"})
    EXPECT_THAT(sh("tar xf p.tar -C x; cd " + tree + "; python3 -Bvc 'import m' 2>&1"),
                ContainsRegex("/m\\.cpython[^ ]* matches"))
        << tree;
}

TEST(DigestTokens, KeepTheirSpelling) {
  const std::string old_value = digest(Hash::sha256, Blob("old"));
  const std::string new_value = digest(Hash::sha256, Blob("new"));
  const auto spellings = [](const std::string& value) {
    return std::vector{hex(value), upper(hex(value)), base64url(value),
                       replace_all(replace_all(base64url(value), "-", "+"), "_", "/") + "="};
  };
  std::vector<std::string> respelled;
  digest_list::for_each_token("sha256=" + join(spellings(old_value), ", sha256="),
                              [&](const digest_list::Token& token) {
                                EXPECT_EQ(token.value, old_value);
                                respelled.push_back(digest_list::spell_like(token, new_value));
                              });
  EXPECT_EQ(respelled, spellings(new_value));
}

}  // namespace
}  // namespace canon::test
