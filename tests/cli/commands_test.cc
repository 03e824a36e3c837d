// normalize, verify, digest and deps, as a script sees them.
#include "cli/framework/command.h"
#include "support/text/json.h"
#include "tests/kit.h"

namespace canon::test {
namespace {

class Commands : public InDirectory {
 protected:
  void SetUp() override {
    InDirectory::SetUp();
    sh("for side in a b; do mkdir $side; time=$(pick 1 2); make_gzip >$side/p.gz; done");
  }
};

TEST_F(Commands, StatsCountWhatEachPassDid) {
  sh("mkdir d; echo 1 >d/1; gzip d/1; echo 2 | gzip -n >d/2.gz");
  const Ran ran = attempt("canon normalize --stats -q d");
  EXPECT_THAT(ran.err, ContainsRegex("\ngzip.mtime +[0-9.]+ +2 +1 +0\n"));
  EXPECT_THAT(ran.err, ContainsRegex("\ngzip \\(reading\\) +[0-9.]+ +2\n"));
  EXPECT_EQ(ran.out, "");
}

TEST_F(Commands, ExitWithTheDocumentedStatuses) {
  sh("echo other | gzip >other.gz; head -c 30 a/p.gz >cut.gz");
  for (const auto& [arguments, status] : std::vector<std::pair<std::string, int>>{{"verify a b", 0},
                                                                                  {"verify --bitwise a b", 1},
                                                                                  {"verify a/p.gz other.gz", 1},
                                                                                  {"verify a/p.gz cut.gz", 1},
                                                                                  {"verify a missing", 2},
                                                                                  {"verify a", 2},
                                                                                  {"normalize --check a", 1},
                                                                                  {"normalize cut.gz", 2},
                                                                                  {"normalize --skip nothing a", 2},
                                                                                  {"normalize --profile compare a", 2},
                                                                                  {"normalize --epoch soon a", 2},
                                                                                  {"normalize --only nothing a", 2},
                                                                                  {"normalize --strict .", 2},
                                                                                  {"normalize .", 0},
                                                                                  {"normalize --check a", 0},
                                                                                  {"--version", 0},
                                                                                  {"unknown", 2}}) {
    EXPECT_EQ(attempt("canon " + arguments).status, status) << arguments;
  }
}

TEST_F(Commands, NameABadFileInOneLineAndGoOn) {
  const Ran ran = attempt("head -c 30 a/p.gz | tee before >cut.gz; canon normalize cut.gz a/p.gz");
  EXPECT_EQ(ran.err, "canon: cut.gz: the compressed data is truncated; left unchanged\n");
  EXPECT_EQ(contents("cut.gz"), contents("before"));
  EXPECT_THAT(ran.out, HasSubstr("1 of 2 artifacts changed"));
}

TEST_F(Commands, VerifyPrintsTheDocumentedJson) {
  const Json json = Json::parse(sh("canon verify --json a b"));
  EXPECT_EQ(json["schema"], 1);
  EXPECT_EQ(json["verdict"], "equivalent");
  EXPECT_EQ(json["noise"][0]["pass"], "gzip.mtime");
  const std::string manual = contents(source_path("docs/guide/verify.md"));
  for (const auto& field : json.items()) EXPECT_THAT(manual, HasSubstr("`" + field.key() + "`"));
}

TEST_F(Commands, VerifyIsColouredOnlyOnATerminalWithoutNoColor) {
  EXPECT_THAT(sh("unset NO_COLOR; TERM=xterm script -qec 'canon verify a b' /dev/null"), HasSubstr("\x1B["));
  EXPECT_THAT(sh("NO_COLOR=1 TERM=xterm script -qec 'canon verify a b' /dev/null; canon verify a b"),
              Not(HasSubstr("\x1B[")));
}

TEST_F(Commands, DigestIsTheHashOfTheCompareForm) {
  EXPECT_EQ(sh("canon digest b/p.gz | cut -c-64"),
            sh("canon normalize -q --profile compare -o c a/p.gz; sha256sum <c | cut -c-64"));
}

TEST_F(Commands, ConfigFilesAreReadHoweverTheyWereSaved) {
  sh("echo 1 >'a/x #1'; echo 2 >'b/x #1'");
  for (const char* text :
       {"exclude = \"x #1\"\n", "\xEF\xBB\xBF[verify]\r\nExclude = ['x #1', # why\r\n 'y']", "exclude=x*",
        R"(exclude = "x \u00231")", R"("exclude" = 'x #1')", R"(verify.exclude = ["x*"])",
        R"(verify = { exclude = '''x #1''' })", "exclude = x* ; why", "exclude = y\nexclude = [x*, 1.10]\nquiet = yes",
        "'exclude' = \"x \\u00231\"\nverify.skip = png.time", R"(exclude = "x \#1")"}) {
    put("canon.conf", text);
    EXPECT_EQ(attempt("canon verify --config canon.conf a b").status, 0) << text;
  }
  put("canon.conf", "\nexclued = x\n");
  EXPECT_THAT(attempt("canon verify --config canon.conf a b").err, HasSubstr("canon.conf:2: 'exclued'"));
}

TEST_F(Commands, ExcludeSeesOnlyWhatIsInsideAnOperand) {
  sh("for side in a b; do echo $side >file; tar cf build-$side.tar file; done; mkdir -p build/dist/sub; cp a/p.gz "
     "build/dist/sub");
  for (const auto& [arguments, status] : std::vector<std::pair<std::string, int>>{
           {"verify --exclude 'build*' build-a.tar build-b.tar", 1},
           {"verify --exclude 'build*e' build-a.tar build-b.tar", 1},
           {"verify --exclude file build-a.tar build-b.tar", 0},
           {"verify --exclude 'build-a.tar!file' build-a.tar build-b.tar", 0},
           {"verify --exclude 'build-b.tar!file' build-a.tar build-b.tar", 0},
           {"normalize --check --exclude build $PWD/build/dist", 1},
           {"normalize --check --exclude 'build/*' build/dist", 1},
           {"normalize --check --exclude dist/sub build/dist", 0},
           {"normalize --check --exclude $PWD/build/dist/sub/p.gz $PWD/build/dist/", 0},
           {"verify --exclude '*' a b", 2}}) {
    EXPECT_EQ(attempt("canon " + arguments).status, status) << arguments;
  }
  EXPECT_THAT(sh("canon digest --exclude build build/dist"), HasSubstr("build/dist/sub/p.gz"));
}

TEST_F(Commands, EveryOptionIsInTheManualPageAndTheCompletions) {
  const std::string manual = sh("canon generate man >canon.1; MANWIDTH=200 man --warnings -l canon.1 2>warnings");
  EXPECT_EQ(contents("warnings"), "");
  const std::string zsh = sh("canon generate zsh | tee _canon; zsh -n _canon");
  for (const cli::Command& command : cli::commands()) {
    const std::string offered = sh("source <(canon generate bash); COMP_WORDS=(canon " + std::string(command.name) +
                                   " --); COMP_CWORD=2; _canon; echo \"${COMPREPLY[*]}\"");
    for (const cli::Option& option : command.options) {
      for (const std::string& text : {manual, zsh, offered})
        EXPECT_THAT(text, HasSubstr("--" + std::string(option.name)));
    }
  }
}

class Deps : public InDirectory {
 protected:
  void SetUp() override {
    InDirectory::SetUp();
    sh(R"(mkdir -p lib/inner; functions | gcc -shared -fPIC -x c - -o lib/inner/libf.so; make_library lib/lib.a
          caller_of_functions | gcc -x c - -Llib/inner -Wl,--no-as-needed,-rpath,'$ORIGIN/inner' -lf -lm -o lib/program)");
  }
};

TEST_F(Deps, PrintsWhatLddDoesWithoutAddresses) {
  for (const std::string files : {"$PWD/lib/program", "$PWD/lib/program /bin/bash $(command -v cmake)"}) {
    EXPECT_EQ(sh("canon deps " + files), sh("ldd " + files + " | sed 's/ (0x.*//'"));
  }
  EXPECT_THAT(sh("canon deps lib/*"), HasSubstr("lib/lib.a:\n\tnot a dynamic executable"));
}

TEST_F(Deps, ReportsAMissingLibrary) {
  const Ran ran = attempt("rm lib/inner/libf.so; canon deps lib/program");
  EXPECT_EQ(ran.status, 1);
  EXPECT_THAT(ran.out, HasSubstr("libf.so => not found"));
}

TEST_F(Deps, LooksInTheRootOfAnotherArchitecture) {
  const Json json = Json::parse(sh("canon deps --json --root /usr/s390x-linux-gnu /lib/libm.so.6"));
  EXPECT_EQ(json["files"][0]["libraries"][0]["path"], "/lib/libc.so.6");
}

}  // namespace
}  // namespace canon::test
