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
      {"Sidecar", "hex sha512 | tr a-f A-F >pool/data.gz.digest"},
      {"Raw", "raw sha256 >trusted"},
      {"UnknownAlgorithm", "b2sum -l 256 pool/data.gz >B2SUMS"},
      {"Apt", "mkdir dists; printf 'Filename: pool/data.gz\\nSHA256: %s\\n' $(hex sha256) | xz >dists/Packages.xz"},
      {"RpmMd", "printf '<sum>%s</sum><location href=\"pool/data.gz\"/>' $(hex sha256) | zstd >primary.xml.zst"},
      {"Base64", "printf 'path: data.gz\\nsha512: %s\\n' $(raw sha512 | base64 -w0) >latest.yml"},
      {"Integrity", "printf '<script src=pool/data.gz integrity=sha384-%s>' $(raw sha384 | base64) >index.html"},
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

TEST_F(Links, ADebugFileKeepsItsProgramsBuildId) {
  sh("mkdir t; functions | gcc -g -shared -fPIC -x c - -o t/libf.so; cp t/libf.so alone.so; objcopy "
     "--only-keep-debug t/libf.so t/f.debug;"
     "tar cf t.tar t; canon normalize -q t t.tar alone.so; mkdir x; tar xf t.tar -C x");
  const auto id_of = [](const std::string& file) {
    return sh("readelf -n " + file + " 2>/dev/null | grep 'Build ID'");
  };
  EXPECT_EQ(id_of("t/libf.so"), id_of("t/f.debug"));
  EXPECT_EQ(id_of("x/t/libf.so"), id_of("t/f.debug"));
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
