#include "support/text/text.h"
#include "tests/kit.h"

namespace canon::test {
namespace {

class Baselines : public InDirectory {
 protected:
  // A package with a date in a program and in a compressed page, and a UUID. `edit` runs before it is packed.
  static void build(const std::string& side, int day, const std::string& edit = ":") {
    sh(fmt::format(
        R"sh(side={}; time=$((1600000000 + {} * 3000000)); rm -rf root $side; mkdir root $side; status=0; note=same
        cat /proc/sys/kernel/random/uuid >root/id; at_time '+Written on %F' | gzip >root/page.gz; {}
        echo "int puts(const char*); int main(void) {{ puts(\"built \" __DATE__); return $status; }}" |
          SOURCE_DATE_EPOCH=$time gcc -x c - -o root/program
        echo "$note" >root/note; make_deb $side/p.deb; (cd $side; sha256sum p.deb >SHA256SUMS))sh",
        side, day, edit));
  }
  void SetUp() override {
    InDirectory::SetUp();
    build("a", 0);
    build("b", 1);
    sh("canon verify --write-baseline known.toml a b");
  }
  static Ran check(const std::string& options = "") {
    return attempt("canon verify --baseline known.toml a b " + options);
  }
};

TEST_F(Baselines, AcceptOtherValuesAtTheSamePlaces) {
  build("b", 2);
  const Ran ran = check("--report r.xml --report r.sarif");
  EXPECT_EQ(ran.status, 0) << ran.out;
  EXPECT_THAT(ran.out, testing::StartsWith("accepted: "));
  EXPECT_EQ(sh(R"(py '
import json, xml.etree.ElementTree as xml
print(len(xml.parse("r.xml").findall(".//skipped")), all(r["suppressions"] for r in json.load(open("r.sarif"))["runs"][0]["results"]))')"),
            "2 True\n");
}

TEST_F(Baselines, CatchAnyFurtherDifference) {
  for (const auto& [edit, words] : std::vector<std::pair<std::string, std::string>>{{"status=7", "main"},
                                                                                    {"note=2025-10-11", "note"},
                                                                                    {"echo more >>root/id", "+more"},
                                                                                    {"chmod +x root/id", "mode"},
                                                                                    {"touch root/new", "only in B"}}) {
    build("b", 2, edit);
    const Ran ran = check();
    EXPECT_EQ(ran.status, 1) << edit;
    EXPECT_THAT(ran.out, HasSubstr(words));
  }
}

TEST_F(Baselines, DoNotAcceptAChangeInAListThatChangesAnyway) {
  sh("dpkg-deb -R b/p.deb unpacked; sed -i /note/d unpacked/DEBIAN/md5sums; dpkg-deb --root-owner-group -b unpacked "
     "b/p.deb;"
     "cd b; sha256sum p.deb >SHA256SUMS");
  const Ran ran = check();
  EXPECT_EQ(ran.status, 1);
  EXPECT_THAT(ran.out, HasSubstr("md5sums"));
}

TEST_F(Baselines, DoNotAcceptAFalseDigest) {
  sh("cp a/SHA256SUMS b");
  EXPECT_EQ(check().status, 1);
}

TEST_F(Baselines, KeepReasonsAndCommentsAndDropWhatIsMended) {
  sh("sed -i 's/reason = .*UUID.*/reason = \"ticket 7\"/; 1i # ours' known.toml");
  build("b", 0);
  EXPECT_THAT(check().out, ContainsRegex("unused in the baseline, at line [0-9]+: text.date in p.deb!program"));
  sh("canon verify --write-baseline known.toml a b");
  EXPECT_THAT(contents("known.toml"),
              testing::AllOf(HasSubstr("# ours"), HasSubstr("ticket 7"), Not(HasSubstr("text.date"))));
  EXPECT_THAT(check().out, Not(HasSubstr("unused")));
}

TEST_F(Baselines, NeverListContent) {
  build("b", 1, "note=other");
  EXPECT_EQ(attempt("canon verify --write-baseline known.toml a b").status, 1);
  EXPECT_THAT(contents("known.toml"), Not(HasSubstr("note")));
  put("known.toml", contents("known.toml") + "[[accept]]\npath = '*'\nrule = 'text.content'\nsubject = '*'\n");
  EXPECT_EQ(check().status, 1);
}

TEST_F(Baselines, MatchOddNamesExactly) {
  sh(R"(rm -r a b; mkdir a b; for side in a b; do pick 2024-03-04 2025-10-11 >$side/$'x[1]*"\\\xff\n'; done
        canon verify --write-baseline known.toml a b; canon verify --baseline known.toml a b
        for side in a b; do pick 2024-03-04 2025-10-11 >$side/$'x1"\\\xff\n'; done)");
  EXPECT_EQ(check().status, 1);
}

TEST_F(Baselines, ThatAreBadAreRefusedAndKept) {
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"all: build\n", "known.toml:1: this is not valid TOML"},
           {"[verify]\n", "known.toml:1: a baseline holds only"},
           {"[[accept]]\npath = 'x'\n", "known.toml:1: this entry needs a path and a rule"},
           {"[[accept]]\nfile = 'x'\n", "known.toml:2: an entry has a path"}}) {
    put("known.toml", text);
    const Ran ran = attempt("canon verify --write-baseline known.toml a b");
    EXPECT_EQ(ran.status, 2);
    EXPECT_THAT(ran.err, HasSubstr(message));
    EXPECT_EQ(contents("known.toml"), text);
  }
}

TEST_F(Baselines, LeaveExcludedFilesSkippedAndWarnOfIdlePatterns) {
  const Ran ran = check("--exclude id --exclude typo --report r.xml");
  EXPECT_THAT(ran.err, testing::AllOf(HasSubstr("--exclude 'typo' matched nothing"), Not(HasSubstr("'id'"))));
  EXPECT_THAT(contents("r.xml"), HasSubstr("name=\"p.deb!id\"><skipped"));
}

}  // namespace
}  // namespace canon::test
