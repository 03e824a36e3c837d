// What the canonical bytes are, where another tool or a user has a say in it.
#include "support/text/text.h"
#include "tests/fixtures.h"

namespace canon::test {
namespace {

class Results : public InDirectory {};

TEST_F(Results, ALibraryIsWhatArWrites) {
  sh("side=b; make_library lib.a; ar rcsD expected.a ./*.o; canon normalize lib.a");
  EXPECT_EQ(contents("lib.a"), contents("expected.a"));
}

TEST_F(Results, AThinArchiveKeepsItsOrder) {
  EXPECT_EQ(sh("make_objects; ar rcsTU lib.a three.o one.o; canon normalize -q lib.a; ar t lib.a"), "three.o\none.o\n");
}

TEST_F(Results, ADebWithoutNoiseKeepsItsHash) {
  for (const std::string codec : {"xz", "gzip", "none"}) {
    sh("rm -rf root tree; make_tree; mv tree root; make_deb p.deb -Z" + codec);
    EXPECT_EQ(attempt("canon normalize --check --epoch $time p.deb").status, 0) << codec;
  }
}

TEST_F(Results, InstalledSizeFollowsTheFiles) {
  sh("mkdir -p root/opt; seq 30000 >n; tar c n | gzip -1 >root/opt/n.tar.gz; head -c 200000 /dev/zero >z; tar cb 999 z "
     ">root/opt/z.tar");
  const std::string size = "$(du --apparent-size -k root/opt/* | awk '{ s += $1 } END { print s + 2 }')";
  sh("FIELDS=\"Installed-Size: " + size +
     "\\n\" make_deb p.deb; canon normalize p.deb; rm -r root; dpkg-deb -x p.deb root");
  EXPECT_EQ(sh("dpkg-deb -f p.deb Installed-Size"), sh("echo " + size));
}

TEST_F(Results, RepairRecomputesFalseDigests) {
  sh("cp '" + Fixture{"package/kept/deb-stale"}.path('a') + "' '" + Fixture{"package/kept/rpm-stale"}.path('a') +
     "' .");
  EXPECT_EQ(sh("canon normalize -q --repair p.deb p.rpm; install_deb p.deb; install_rpm p.rpm; cat root/opt/file "
               "root/opt/demo/file"),
            "new\nOriginal\n");
}

TEST_F(Results, ASignedRpmIsEquivalentToItsUnsignedSelf) {
  sh("cp '" + Fixture{"package/kept/rpm-signed"}.path('a') +
     "' p.rpm; canon normalize --enable signature -o unsigned.rpm p.rpm");
  EXPECT_EQ(sh("rpm -K unsigned.rpm"), "unsigned.rpm: digests OK\n");
  EXPECT_THAT(sh("canon verify p.rpm unsigned.rpm"), HasSubstr("signature was ignored"));
}

TEST_F(Results, ASignedDllIsEquivalentToItsUnsignedSelf) {
  EXPECT_THAT(sh("canon verify '" + Fixture{"binary/kept/pe-signed"}.path('a') + "' '" +
                 Fixture{"binary/noise/pe"}.path('b') + "'"),
              HasSubstr("signature was ignored"));
}

TEST_F(Results, ASignedJarIsEquivalentToItsUnsignedSelf) {
  EXPECT_THAT(sh("make_jar; canon verify demo.jar '" + Fixture{"java/noise/jar-signed"}.path('b') + "'"),
              HasSubstr("signature was ignored"));
}

// rpm 4.18 checks only SHA-256, so the other digests of format v6 are checked here.
TEST_F(Results, AV6RpmHasEveryDigestRight) {
  EXPECT_EQ(sh(R"(canon normalize -q -o p.rpm "$source/fixtures/package/rpm-v6/a.rpm"; py '
import hashlib, subprocess
data = open("p.rpm", "rb").read()
def end(at): return at + 16 + 16 * int.from_bytes(data[at + 8:at + 12], "big") + int.from_bytes(data[at + 12:at + 16], "big")
start = (end(96) + 7) // 8 * 8
header, packed = data[start:end(start)], data[end(start):]
plain = subprocess.check_output(["zstd", "-d"], input=packed)
for covered, names in (header, "sha256 sha3_256"), (packed, "sha256 sha512 sha3_256"), (plain, "sha256 sha512 sha3_256"):
    print(*(hashlib.new(name, covered).hexdigest().encode() in data for name in names.split()))')"),
            "True True\nTrue True True\nTrue True True\n");
}

TEST_F(Results, UneditedZipEntriesKeepTheirCompressedBytes) {
  const std::string packed = "unzip -v p.zip | awk '$8 == \"numbers\" { print $3 }'";
  const std::string before = sh("seq 50000 >numbers; zip -q1 p.zip numbers; " + packed);
  EXPECT_EQ(sh("canon normalize -q p.zip; " + packed), before);
}

TEST_F(Results, AZipWithMoreEntriesThanSixteenBitsCount) {
  EXPECT_EQ(sh(R"(py '
with zipfile.ZipFile("p.zip", "w") as archive:
    for i in range(66000): archive.writestr(str(i), "")'; canon normalize -q p.zip; unzip -Z1 p.zip | wc -l)"),
            "66000\n");
}

TEST_F(Results, ExcludeReachesMembers) {
  sh("make_gzip | tee kept.gz >other.gz; zip -q inner.zip ./*.gz; tar cf p.tar inner.zip; canon normalize --exclude "
     "kept.gz p.tar");
  sh("mkdir x; tar xf p.tar -C x; unzip -q x/inner.zip -d x");
  EXPECT_EQ(contents("x/kept.gz"), contents("kept.gz"));
  EXPECT_NE(contents("x/other.gz"), contents("other.gz"));
}

TEST_F(Results, ClampKeepsOlderTimes) {
  sh("touch -d @1000000000 old; touch -d @2000000000 new; tar cf p.tar old new; zip -q p.zip old new;"
     "canon normalize --clamp --epoch 1500000000 p.tar p.zip");
  for (const std::string unpack : {"tar xf p.tar", "unzip -qo p.zip"}) {
    EXPECT_EQ(sh(unpack + "; stat -c %Y old new"), "1000000000\n1500000000\n");
  }
}

TEST_F(Results, BytecodeOnDiskFollowsItsSourceOnlyUnderTouch) {
  sh("mkdir t; echo 'x = 1' >t/m.py; stamp t; python3 -m compileall -q t");
  for (const std::string arguments : {"t", "--touch t/__pycache__", "--touch t"}) {
    sh("canon normalize --epoch 1700000000 " + arguments);
    EXPECT_THAT(sh("cd t; python3 -Bvc 'import m' 2>&1"), ContainsRegex("m\\.cpython-[0-9]+\\.pyc matches"))
        << arguments;
  }
  EXPECT_EQ(sh("stat -c %Y t/m.py"), "1700000000\n");
}

TEST_F(Results, BytecodeInAZipStaysValidForZipimport) {
  sh("canon normalize -o p.zip '" + Fixture{"binary/noise/pyc-in-zip"}.path('b') + "'");
  EXPECT_THAT(sh("PYTHONPATH=p.zip python3 -c 'import m; print(m.__file__)'"), HasSubstr("m.pyc"));
}

TEST_F(Results, AManifestStaysWhereJarInputStreamFindsIt) {
  EXPECT_EQ(
      sh(R"(mkdir META-INF; echo 'Manifest-Version: 1.0' | tee META-INF/MANIFEST.MF mimetype >'[Content_Types].xml'
                  zip -q -nw p.jar META-INF/ META-INF/MANIFEST.MF mimetype '[Content_Types].xml'; canon normalize -q p.jar; unzip -Z1 p.jar | sed -n 1,2p)"),
      "META-INF/\nMETA-INF/MANIFEST.MF\n");
}

TEST_F(Results, ModulesWithRecordedHashesStillResolve) {
  const Ran ran = attempt(R"(mkdir -p s/{app,base} jars jmods; echo 'module base {}' >s/base/module-info.java
      echo 'module app { requires base; }' >s/app/module-info.java; javac -d c --module-source-path s -m base,app
      echo '#Thu Jan 02 03:04:05 UTC 2020' >c/app/x.properties
      jar -c -f jars/app.jar -C c/app .; jar -c -f jars/base.jar -p jars --hash-modules app -C c/base .
      jmod create --class-path c/app jmods/app.jmod; jmod create --class-path c/base -p jmods --hash-modules app jmods/base.jmod
      canon normalize jars jmods; java -p jars --add-modules app --list-modules; jlink -p jmods --add-modules app --output image)");
  EXPECT_EQ(ran.status, 0) << ran.out << ran.err;
  EXPECT_THAT(ran.out, HasSubstr("4 of 4 artifacts changed, 2 declined"));
}

TEST_F(Results, AByteOrderMarkStaysOffTheFirstKey) {
  const std::string mark(byte_order_mark);
  EXPECT_EQ(normalized(Blob(mark + "#Thu Jan 02 03:04:05 UTC 2020\r\nport=1\r\n"), "x.properties").output.str(),
            mark + "#\r\nport=1\r\n");
}

struct SavedText {
  std::string name;
  std::string noisy;
  std::string clean;
};

class Saved : public testing::TestWithParam<SavedText> {};

TEST_P(Saved, InAnyWayGivesTheSameResult) {
  const auto as_saved = std::to_array<std::string (*)(std::string)>({
      [](std::string text) { return text; },
      [](std::string text) { return replace_all(text, "\n", "\r\n"); },
      [](std::string text) { return text.insert(0, byte_order_mark); },
      [](std::string text) { return text.substr(0, text.size() - 1); },
      [](std::string text) { return replace_all(text, "é", "\xE9"); },
  });
  std::string upper_case = GetParam().name;
  for (char& c : upper_case) c = static_cast<char>(std::toupper(c));
  for (const auto save : as_saved) {
    for (const std::string& name : {GetParam().name, upper_case}) {
      EXPECT_EQ(normalized(Blob(save(GetParam().noisy)), name).output.str(), save(GetParam().clean));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(
    Texts, Saved,
    testing::Values(SavedText{"pom.properties", "#é\n#Thu Jan 02 03:04:05 GMT+14:00 2020\na=é\n", "#é\na=é\n"},
                    SavedText{"manifest.mf", "A: é\nBuilt-By: x\n y\nB: 1\n\nName: n\nBuilt-By: kept\n",
                              "A: é\nB: 1\n\nName: n\nBuilt-By: kept\n"},
                    SavedText{"a.html",
                              "<html>\n<!-- Generated by javadoc (17) on Thu Jan 02 03:04:05 UTC 2020 -->\n"
                              "<meta name=\"date\" content=\"2020-01-02\">\n</head>é 2020-01-02\n",
                              "<html>\n<!-- Generated by javadoc (17) -->\n<meta name=\"date\" "
                              "content=\"1980-01-01\">\n</head>é 2020-01-02\n"},
                    SavedText{"libs.txt", "é:\n\tlibc.so.6 => /é/libc.so.6 (0x7f00)\n/lib/ld.so.2 (0x7f01)\n",
                              "é:\n\tlibc.so.6 => /é/libc.so.6\n/lib/ld.so.2\n"}),
    [](const auto& info) { return replace_all(info.param.name, ".", "_"); });

}  // namespace
}  // namespace canon::test
