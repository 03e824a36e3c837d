#include "cli/framework/progress.h"
#include "support/text/json.h"
#include "support/text/text.h"
#include "tests/kit.h"

namespace canon::test {
namespace {

constexpr const char* journal = "out/.canon-batch/shard-0-of-1.jsonl";

class Batch : public InDirectory {
 protected:
  void SetUp() override {
    InDirectory::SetUp();
    sh("mkdir -p src/{x,y,empty}; for n in {1..4}; do make_gzip | tee src/x/$n.gz >src/y/$n.gz; done;"
       "echo text >src/$'odd\\xff\\nname'; ln -s x src/link; cp -a src original; canon normalize -o expected src");
  }

  static Json batch(const std::string& options = "") {
    return Json::parse(attempt("canon batch --json " + options + " src out").out);
  }
  static bool is_mirrored() {
    return attempt("diff -r --no-dereference -x .canon-batch out expected; diff -r src original").status == 0;
  }
};

TEST_F(Batch, MirrorsAHardLinkThatWasSplit) {
  sh("ln -f src/x/1.gz src/y/1.gz; canon batch -q src out; cp -p src/x/1.gz copy; mv copy src/y/1.gz");
  EXPECT_EQ(sh("stat -c %h out/y/1.gz; canon batch -q src out; stat -c %h out/y/1.gz"), "2\n1\n");
}

TEST_F(Batch, TakesOverAMirrorOfHardLinks) {
  sh("cp -al src out; canon batch -q src out");
  EXPECT_TRUE(is_mirrored());
}

TEST_F(Batch, MirrorsAndThenRests) {
  EXPECT_EQ(batch()["changed"], 8);
  EXPECT_TRUE(is_mirrored());
  const std::string stamps = "find out -type f -printf '%p %i %C@\\n' | sort";
  const std::string before = sh(stamps);
  EXPECT_EQ(batch()["resumed"], 9);
  EXPECT_EQ(sh(stamps), before);
}

TEST_F(Batch, RecordsDigestsPassesAndSettings) {
  batch("-j1");
  const std::string text = contents(journal);
  const Json start = Json::parse(split_lines(text).at(0));
  const Json record = Json::parse(split_lines(text).at(2));
  EXPECT_EQ(start["journal"], 1);
  EXPECT_THAT(start["settings"]["codecs"].get<std::string>(), ContainsRegex("^zlib .*, brotli 1[.][0-9]+[.][0-9]+$"));
  EXPECT_EQ(record["input"]["sha256"], sh("sha256sum <src/x/1.gz").substr(0, 64));
  EXPECT_EQ(record["output"]["sha256"], sh("sha256sum <out/x/1.gz").substr(0, 64));
  EXPECT_EQ(record["passes"], Json({"gzip.header", "gzip.mtime"}));
}

TEST_F(Batch, ResumesFromAJournalOfTheFirstRelease) {
  const std::string options = "--profile compare --form 1";
  sh("rm -r src; mkdir src; install -m 644 '" + source_path("tests/forms/corpus") +
     "'/{image.png,reversed.a,two-members.gz} src; touch -d @1700000000 src/*");
  batch(options);
  // Other versions of the codecs would rightly have every file done again.
  const Json codecs = Json::parse(split_lines(contents(journal)).at(0))["settings"]["codecs"];
  EXPECT_THAT(codecs.dump(), testing::Not(HasSubstr("brotli")));  // The first release did not record it.
  sh("sed 's/\"zlib [^\"]*\"/" + codecs.dump() + "/' '" + source_path("tests/forms/journal-1.jsonl") + "' >" + journal);
  EXPECT_EQ(batch(options)["resumed"], 3);
  EXPECT_EQ(batch("--profile compare")["resumed"], 0);
}

TEST_F(Batch, ResumesFromAJournalCutAnywhere) {
  batch();
  const std::string whole = contents(journal);
  for (size_t size = 0; size < whole.size(); size += 397) {
    const std::string torn = whole.substr(0, size);
    put(journal, torn);
    EXPECT_EQ(batch()["resumed"], std::max<std::ptrdiff_t>(std::ranges::count(torn, '\n') - 1, 0)) << size;
    EXPECT_EQ(batch()["resumed"], 9) << size;
  }
}

TEST_F(Batch, DropsOutdatedRecordsFromEachJournalThatIsFree) {
  for (const char* options : {"--epoch 1 --shard 0/2", "--epoch 1 --shard 1/2", "--epoch 2", "--epoch 3"})
    batch(options);
  EXPECT_EQ(sh("ls -A out/.canon-batch; cat out/.canon-batch/* | wc -l"), "shard-0-of-1.jsonl\n10\n");
  EXPECT_EQ(batch("--epoch 3")["resumed"], 9);
  const std::string locked = contents(journal);
  sh(fmt::format("for i in 0 1; do flock {} canon batch --epoch 4 --shard $i/2 src out; done", journal));
  EXPECT_EQ(contents(journal), locked);
  EXPECT_EQ(batch("--epoch 4")["resumed"], 9);
}

TEST_F(Batch, RedoesWhatChanged) {
  batch();
  sh("time=1600000001; make_gzip >new.gz; touch -r src/x/1.gz new.gz; cp -p new.gz src/x/1.gz; rm out/x/2.gz; echo "
     ">>out/x/3.gz");
  EXPECT_EQ(batch()["resumed"], 6);
  EXPECT_EQ(batch("--skip gzip.header")["resumed"], 0);
}

TEST_F(Batch, DoesNotRedoACopiedMirror) {
  batch();
  sh("mv out first; cp -a first out");
  EXPECT_EQ(batch()["resumed"], 9);
}

TEST_F(Batch, HeedsAChecksumFileThatCameLater) {
  batch();
  sh("cd src/x; sha256sum 1.gz >SHA256SUMS");
  batch();
  EXPECT_EQ(sh("cd out/x; sha256sum -c SHA256SUMS"), "1.gz: OK\n");
}

TEST_F(Batch, RedoesABytecodeCacheWhoseSourceChanged) {
  sh("echo 'print(1)' >src/m.py; stamp src/m.py; python3 -m compileall -q src/m.py");
  batch("--touch");
  sh("echo 'print(2)' >src/m.py");
  batch("--touch");
  EXPECT_EQ(sh("cd out; python3 -Bc 'import m'"), "2\n");
}

TEST_F(Batch, KeepsHolesAndHardLinks) {
  sh("truncate -s 64M src/sparse; echo end >>src/sparse; ln src/x/1.gz src/y/twin.gz");
  for (const char* shard : {"1/2", "0/2"}) batch(std::string("--shard ") + shard);
  sh("cmp src/sparse out/sparse; test out/x/1.gz -ef out/y/twin.gz");
  EXPECT_LT(std::stoi(sh("du -k out/sparse")), 1024);
  EXPECT_EQ(batch()["resumed"], 11);
}

TEST_F(Batch, CopesWhenAnEntryChangesItsType) {
  sh("mkfifo src/pipe");
  batch();
  sh("rm -r src/x/1.gz src/y src/pipe; mkdir src/x/1.gz; echo inner >src/x/1.gz/file; echo y | tee src/y >src/pipe");
  EXPECT_EQ(batch()["failed"], 0);
  EXPECT_EQ(sh("cat out/x/1.gz/file out/y out/pipe; ls out/.canon-batch/replaced/*-y | wc -l"), "inner\ny\ny\n4\n");
}

TEST_F(Batch, KeepsAFileWhoseNameHasGotAnotherType) {
  sh("ln -f src/x/1.gz src/y/1.gz");
  batch();
  sh("cp -a out before; rm src/?/1.gz src/x/2.gz; mkdir src/{x,y}/1.gz; ln -s 3.gz src/x/2.gz");
  EXPECT_EQ(batch()["failed"], 0);
  sh("test -d out/x/1.gz -a -d out/y/1.gz -a -L out/x/2.gz;"
     "for n in 1 2; do cmp before/x/$n.gz out/.canon-batch/replaced/*-$n.gz; done");
  // normalize has no place to move it to.
  const Ran ran = attempt("canon normalize -o expected src");
  EXPECT_EQ(ran.status, 2);
  EXPECT_THAT(ran.err, HasSubstr("cannot replace expected/x/1.gz"));
  sh("cmp {before,expected}/x/1.gz; test ! -L expected/x/2.gz");
}

TEST_F(Batch, StatusCountsAChangedInputAndALostOutputAsNotDone) {
  const auto pending = [] { return Json::parse(sh("canon batch --status --json src out"))["pending"]; };
  batch();
  EXPECT_EQ(pending(), 0);
  sh("echo new | gzip >src/x/1.gz; rm out/y/1.gz");
  EXPECT_EQ(pending(), 2);
  batch();
  EXPECT_EQ(pending(), 0);
}

TEST_F(Batch, NeverOpensAPrivateDirectory) {
  sh("chmod 700 src src/x; ASAN_OPTIONS=detect_leaks=0 strace -fo calls -e 'trace=?mkdir,mkdirat,?chmod,fchmodat' "
     "canon batch src out");
  EXPECT_EQ(sh(R"(grep -E '/?out(/x)?(/\.)?"' calls | grep -oE '\b0[0-7]+\b' | sort -u)"), "0700\n");
  EXPECT_EQ(sh("stat -c %a out out/x out/y out/.canon-batch"), "700\n700\n755\n700\n");
}

TEST_F(Batch, ShardsAddUpAndShareOneStatus) {
  EXPECT_LT(batch("--shard 0/3")["files"], 9);
  EXPECT_GT(Json::parse(sh("canon batch --status --json src out"))["pending"], 0);
  sh(R"(export SLURM_ARRAY_TASK_MIN=0 SLURM_ARRAY_TASK_MAX=2 SLURM_ARRAY_TASK_COUNT=3
        for task in 1 2; do SLURM_ARRAY_TASK_ID=$task "$source/packaging/slurm/canon-batch.sbatch" src out & done; wait)");
  EXPECT_TRUE(is_mirrored());
  EXPECT_THAT(sh("canon batch --status src out"),
              ContainsRegex("9 files mirrored.*8 changed, 0 failed, 0 not yet done.*gzip +8 +8"));
  EXPECT_EQ(batch()["resumed"], 9);
}

TEST(Shards, NeverMove) {
  for (u64 index = 0; index < 1000; ++index)
    EXPECT_EQ((Shard{index, 1000}.holds("abc")), index == 0xBA7816BF8F01CFEAU % 1000);
}

TEST_F(Batch, RecordsABadPackageAndGoesOn) {
  sh("head -c 30 src/x/1.gz >src/cut.gz");
  for (int run = 0; run < 2; ++run) {
    const Ran ran = attempt("canon batch src out");
    EXPECT_EQ(ran.status, 2);
    EXPECT_THAT(ran.err, HasSubstr("src/cut.gz: the compressed data is truncated"));
  }
  EXPECT_EQ(contents("out/cut.gz"), contents("src/cut.gz"));
  EXPECT_THAT(sh("canon batch --status out"), HasSubstr("failures\n  cut.gz: "));
}

TEST_F(Batch, RefusesAJournalOfALaterVersionAndAMirrorInsideItsSource) {
  put(journal, "{\"journal\":2}\n");
  EXPECT_THAT(attempt("canon batch src out").err, HasSubstr("a later version"));
  EXPECT_EQ(attempt("canon batch src src/out").status, 2);
  EXPECT_EQ(sh("diff -r src original"), "");
}

TEST_F(Batch, ShowsProgressOnATerminal) {
  EXPECT_THAT(sh("TERM=xterm script -qec 'canon batch src out' /dev/null"), HasSubstr("1/9 files"));
  EXPECT_THAT(cli::progress_text({4, 8 * mib, 2, 4 * mib, 1, 2 * mib}, 2),
              ContainsRegex("2/4 files, .*MiB/s, 0:00:04 left"));
}

}  // namespace
}  // namespace canon::test
