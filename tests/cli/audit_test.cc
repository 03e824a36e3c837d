#include "support/text/json.h"
#include "tests/kit.h"

namespace canon::test {
namespace {

class Audit : public InDirectory {
 protected:
  static Json report(const std::string& arguments) {
    const Ran ran = attempt("canon audit --json " + arguments);
    const Json json = Json::parse(ran.out);
    EXPECT_EQ(ran.status, json["verdict"] == "suspect" ? 1 : 0) << ran.err;
    return json;
  }
  // "path rule" for each finding but the noise.
  static std::set<std::string> traces(const std::string& arguments) {
    std::set<std::string> found;
    const Json json = report(arguments);
    for (const Json& finding : json["findings"]) {
      if (finding["cause"] != "noise")
        found.insert(finding["path"].get<std::string>() + " " + finding["rule"].get<std::string>());
    }
    return found;
  }
};

struct Line {
  std::string text;
  std::string rule;  // empty for a near miss
};

const std::string origin =
    "--build-path /work/demo --build-path /src --user jenkins --host worker-17 --built 2024-03-04T05:06:07Z ";

void expect_rules(const std::vector<Line>& lines, const std::function<std::set<std::string>()>& audit) {
  std::set<std::string> expected;
  for (size_t i = 0; i < lines.size(); ++i) {
    put(fmt::format("a/{}", i), lines[i].text + "\n");
    if (!lines[i].rule.empty()) expected.insert(fmt::format("a/{} text.{}", i, lines[i].rule));
  }
  EXPECT_EQ(audit(), expected);
}

TEST_F(Audit, TellsTheBuildersValuesFromNearMisses) {
  expect_rules({{"srcdir = /work/demo", "path"},
                {"cc -I/src/include", "path"},
                {"cc -ffile-prefix-map=/work/demo=.", "recorded-flag"},
                {"/work/demo2/x and /work/demo.old, /usr/src/x and ../src/x", ""},
                {"at /build/demo-Ab3dEf/demo-1.0/x.c", "path"},
                {"see /build/my-plugin/README", ""},
                {"made as jenkins.", "user"},
                {"Jenkins <jenkins@example.org>, jenkins-core, jenkins.io", ""},
                {"on worker-17.example.org", "host"},
                {"on worker-170", ""},
                {"Linux box 6.1.0-18-amd64 #1 SMP x86_64", "kernel"},
                {"Mar  4 2024", "date"},
                {"on 2024.03.04 at noon", "date"},
                {"on 03-04-2024", "date"},
                {"1.0+git20240304", "date"},
                {"2024.03.041 and 1.2024.03.04 and 2024.01.02", ""},
                {R"("\/work\/demo\/x")", "path"},
                {"x.c/work/demo0123456789abcdef0123456789abcdef", "path"},
                {"4. März 2024", "date"},
                {"04/03/2024", "date"},
                {".TH DEMO 1 \"March 2024\"", "date"},
                {"stamp 20240304T050607Z", "date"},
                {"2024-03-03 17:06:07 -1200", "date"},
                {"2024-03-09, February 2024, 2023-03-04, Copyright 2024, port 2024", ""},
                {"expires 2024-03-04", ""},
                {"time=1709528767", "unix-time"},
                {"time=1609528767 id=21709528767", ""},
                {"/tmp/ccX4fQ9z.o", "temporary-name"},
                {"/tmp/ccXXXXXX.o /tmp/tmp.XXXXXXXXXX /tmp/cache", ""},
                {"f(key=<function g at 0x7f3a5c1d2e40>)", "address"},
                {">>> g\n<function g at 0x7f3a5c1d2e40>", ""}},
               [] { return traces(origin + "a"); });
}

TEST_F(Audit, ACommonNameNeedsItsContext) {
  expect_rules(
      {{"Built-By: root", "user"}, {"root@build", "host"}, {"run it as root to build", ""}, {"Built-By: alice", ""}},
      [] { return traces("--user root --host build a"); });
}

TEST_F(Audit, TheSourcesOwnDateIsNoTrace) {
  expect_rules(
      {{"2024-03-04", ""}, {"2024-03-04 03:00:00 +0200", ""}, {"1709514000", ""}, {"2024-03-04 05:06:07", "date"}},
      [] { return traces(origin + "--epoch 1709514000 a"); });
}

TEST_F(Audit, ABinaryOnlyUploadHasItsOwnDateAndNamesItsBuilder) {
  sh(R"(mkdir -p root/usr/share/doc/demo; cd root/usr/share/doc/demo; echo 2024-03-04 >day; echo '2024-03-04 05:06:07' >now
        echo ' -- jenkins (worker-17) <a@example.org>  Mon, 04 Mar 2024 01:00:00 +0000' | gzip -n >changelog.Debian.amd64.gz
        cd -; make_deb demo.deb)");
  EXPECT_EQ(traces(origin + "demo.deb"), std::set<std::string>{"demo.deb!usr/share/doc/demo/now text.date"});
}

TEST_F(Audit, FindsAValueAtAnyOffsetOnce) {
  for (size_t offset = 256 * kib - 40; offset < 256 * kib + 8; offset += 7)
    put(fmt::format("a/{}", offset), std::string(offset, ' ') + "2024-03-04 05:06:07" + std::string(3000, ' '));
  attempt("canon audit --write-baseline known.toml " + origin + "a");
  EXPECT_EQ(sh("grep -c '^places = 1$' known.toml"), "7\n");
  EXPECT_EQ(report(origin + "--baseline known.toml a")["verdict"], "accepted");
}

TEST_F(Audit, LooksIntoNestedAndCompressedPlaces) {
  sh(R"(mkdir w; cd w; echo 'int main() {}' >m.c; gcc -g -gz m.c -o prog; ln -s $PWD/m.c link
        date '+on %F' | iconv -t UTF-16 >wide; bsdtar --format 7zip -cf wide.7z wide; echo $PWD | gzip >path.gz
        zip -q in.zip prog path.gz; tar cJf ../all.tar.xz in.zip wide.7z link)");
  EXPECT_EQ(traces("--build-path w all.tar.xz"),
            (std::set<std::string>{"all.tar.xz!in.zip!prog text.path", "all.tar.xz!in.zip!path.gz text.path",
                                   "all.tar.xz!link text.path", "all.tar.xz!wide.7z!wide text.date"}));
}

TEST_F(Audit, TakesItsDefaultsFromABuildinfoFile) {
  sh("mkdir -p root/usr a; echo 'in /work/demo/x' >root/usr/path; echo 2024-03-04 >root/usr/day; date >root/usr/now; "
     "make_deb a/demo.deb");
  put("a/demo.buildinfo",
      "Build-Path: /work/demo\nBuild-Date: Mon, 04 Mar 2024 05:06:07 +0000\nChecksums-Md5:\n 0 1 demo.deb\n");
  for (const char* operand : {"a", "a/demo.deb", "a/demo.buildinfo"})
    EXPECT_EQ(traces(operand),
              (std::set<std::string>{"a/demo.deb!usr/path text.path", "a/demo.deb!usr/day text.date"}));
}

TEST_F(Audit, TakesTheEpochOfAPackageWithoutAChangelogFromItsBuildinfo) {
  sh("mkdir -p a root/usr; touch root/usr/file; make_deb a/demo.deb; canon normalize -q --epoch 1500000000 a");
  EXPECT_EQ(report("a")["verdict"], "suspect");
  put("a/demo.buildinfo", "Checksums-Md5:\n 0 1 demo.deb\nEnvironment:\n SOURCE_DATE_EPOCH=\"1500000000\"\n");
  EXPECT_EQ(report("a")["verdict"], "clean");
}

TEST_F(Audit, ListsWhatItCouldNotOpen) {
  sh("mkdir a; seq 999 >n; zip -q -Z bzip2 a/bzip2.zip n; zip -qP secret a/secret.zip n; xz <n >whole; head -c 99 "
     "whole >a/cut.xz; head -c 40 \"$source/tests/forms/corpus/image.png\" >a/cut.png");
  std::vector<std::string> paths;
  const Json json = report("a");
  for (const Json& file : json["not_opened"]) paths.push_back(file["path"]);
  EXPECT_THAT(paths, testing::ElementsAre("a/bzip2.zip!n", "a/cut.png", "a/cut.xz", "a/secret.zip"));
}

TEST_F(Audit, ReportsNoiseUntilNormalizeHasRun) {
  sh("cp -r \"$source/tests/forms/corpus\" a");
  const auto noisy_files = [] {
    std::set<std::string> noisy;
    const Json json = report("a");
    for (const Json& finding : json["findings"]) {
      if (finding["cause"] == "noise")
        noisy.insert(finding["path"].get<std::string>() + " " + finding["subject"].get<std::string>());
    }
    return noisy;
  };
  EXPECT_THAT(noisy_files(), testing::IsSupersetOf({"a/reversed.a ar.order", "a/demo.deb deb.mtime"}));
  attempt("canon normalize --ignore-checksums a");
  EXPECT_THAT(noisy_files(), testing::IsEmpty());
}

TEST_F(Audit, InspectShowsTheValuesAsTheyAre) {
  sh("printf 'x' >'odd\033name'; touch -d @1600000000 odd*; gzip odd*; tar cf a.tar --mtime=@1700000000 odd*");
  const std::string tree = sh("canon inspect a.tar");
  EXPECT_THAT(tree, ContainsRegex("\n  odd[^\033\n]*name.gz  .gzip, [^\n]*2023-11-14 22:13:20"));
  EXPECT_THAT(tree, ContainsRegex("\n    - [^\n]*2020-09-13 12:26:40"));
  const Json json = Json::parse(sh("canon inspect --json a.tar"));
  EXPECT_EQ(json["members"][0]["format"], "gzip");
  EXPECT_EQ(json["members"][0]["members"][0]["size"], 1);
  sh("for file in \"$source\"/tests/forms/corpus/*; do canon inspect -v \"$file\"; done");
}

}  // namespace
}  // namespace canon::test
