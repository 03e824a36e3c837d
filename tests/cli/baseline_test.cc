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
           {"[[=\n", "known.toml:1: this is not valid TOML"},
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

TEST_F(Baselines, KeepTheirModeAndReportsSpareTheInputs) {
  EXPECT_EQ(sh("chmod 600 known.toml; canon verify -q --write-baseline known.toml a b; stat -c %a known.toml"),
            "600\n");
  EXPECT_EQ(attempt("echo a >a.md; echo b >b.md; canon verify --report a.md a.md b.md").status, 2);
  EXPECT_EQ(contents("a.md"), "a\n");
}

// A known difference between a and b must not cover the further one in c.
struct Neighbor {
  std::string a;
  std::string b;
  std::string c;
};

void PrintTo(const Neighbor& one, std::ostream* out) { *out << printable(one.c); }

class NarrowEntries : public InDirectory, public testing::WithParamInterface<Neighbor> {};

TEST_P(NarrowEntries, DoNotCoverTheNextDifference) {
  put("a/f", GetParam().a);
  put("b/f", GetParam().b);
  put("c/f", GetParam().c);
  sh("canon verify --write-baseline known.toml a b; canon verify --baseline known.toml a b");
  EXPECT_EQ(attempt("canon verify --baseline known.toml a c").status, 1);
}

INSTANTIATE_TEST_SUITE_P(
    Text, NarrowEntries,
    testing::Values(
        Neighbor{"# built by nobody\nUser=nobody\n", "# built by root\nUser=nobody\n", "# built by root\nUser=root\n"},
        Neighbor{"# 2024-01-01 made\n# 2030-01-01 ends\n", "# 2024-01-02 made\n# 2030-01-01 ends\n",
                 "# 2024-01-02 made\n# 2020-01-01 ends\n"},
        Neighbor{R"({"tags": ["a", "b"], "steps": ["x", "y"]})", R"({"tags": ["b", "a"], "steps": ["x", "y"]})",
                 R"({"tags": ["b", "a"], "steps": ["y", "x"]})"},
        Neighbor{"tags:\n one\n two\nsteps:\n auth\n serve\n", "tags:\n two\n one\nsteps:\n auth\n serve\n",
                 "tags:\n two\n one\nsteps:\n serve\n auth\n"}));

TEST_F(Baselines, AcceptAnotherVersionOfADependencyButNotItsLoss) {
  sh(R"sh(rm -r a b root; mkdir a b c root; time=1; FIELDS='Depends: libc6 (>= 2.34), sed\n' make_deb a/p.deb
        FIELDS='Depends: libc6 (>= 2.36), sed\n' make_deb b/p.deb; FIELDS='Depends: sed\n' make_deb c/p.deb
        canon verify --write-baseline known.toml a b)sh");
  EXPECT_EQ(attempt("canon verify --baseline known.toml a c").status, 1);
}

}  // namespace
}  // namespace canon::test
