// A bad day loses nothing, and leaves nothing that the next run does not clear.
#include <fmt/core.h>
#include <sys/xattr.h>

#include "support/os/transaction.h"
#include "tests/kit.h"

namespace canon::test {
namespace {

class Faults : public InDirectory {
 protected:
  void SetUp() override {
    InDirectory::SetUp();
    sh("mkdir old; seq 300000 >data; for n in {1..12}; do tar cf old/$n.tar data; done; ln old/1.tar old/twin.tar;"
       "cp -a old new; canon normalize new; cp -a old work");
  }

  static bool each_is_old_or_new() {
    return attempt("for f in work/*; do cmp -s $f old/1.tar || cmp $f new/1.tar; done").status == 0;
  }
  static bool is_killed_after_one_rename(const std::string& options = "") {
    return is_killed_at("?rename,?renameat,renameat2", 2, "normalize -j1 work " + options);
  }
  static bool is_killed_amid_listed_files() {
    sh("cd work; sha256sum {2..5}.tar >SHA256SUMS; rm 1.tar twin.tar {6..12}.tar");
    return is_killed_after_one_rename("--update-checksums");
  }
  static bool next_run_finishes() {
    return attempt("canon normalize work; diff -r work new; test work/1.tar -ef work/twin.tar").status == 0;
  }
};

// The signal arrives at each call in turn that a replacement makes.
TEST_F(Faults, AKillAtAnyStep) {
  sh("ln old/1.tar old/triplet.tar; ln old/1.tar old/quadruplet.tar; ln new/1.tar new/triplet.tar; ln new/1.tar "
     "new/quadruplet.tar");
  for (const std::string call :
       {"write", "fchmod", "?link,linkat", "?rename,?renameat,renameat2", "?unlink,unlinkat"}) {
    for (const int nth : {1, 2, 3}) {
      sh("rm -r work; cp -a old work");
      ASSERT_TRUE(is_killed_at(call, nth, "normalize -j1 work")) << call << nth;
      EXPECT_TRUE(each_is_old_or_new()) << call << nth;
      EXPECT_TRUE(next_run_finishes()) << call << nth;
    }
  }
}

// The build writes into the same inode, and keeps the size and the mtime.
TEST_F(Faults, AFileRebuiltAfterAKillKeepsItsNewContent) {
  ASSERT_TRUE(is_killed_after_one_rename());
  sh("sed -i 1s/1/7/ data; tar cf work/twin.tar data; touch -r old/twin.tar work/twin.tar");
  EXPECT_THAT(attempt("canon normalize work").err, HasSubstr("twin.tar: a killed run was rewriting this file"));
  EXPECT_EQ(sh("tar xOf work/twin.tar | sed -n 1p; ls -A work"), "7\n" + sh("ls -A old"));
}

TEST_F(Faults, AModeSetAfterAKillStays) {
  ASSERT_TRUE(is_killed_after_one_rename());
  EXPECT_THAT(attempt("chmod 600 work/twin.tar; canon normalize work").err, HasSubstr("twin.tar: a killed run"));
  EXPECT_EQ(sh("stat -c %a work/twin.tar"), "600\n");
}

TEST_F(Faults, AnAttributeSetAfterAKillStays) {
  if (setxattr(".", "user.probe", "", 0, 0) != 0) GTEST_SKIP() << "this file system has no extended attributes";
  ASSERT_TRUE(is_killed_after_one_rename());
  ASSERT_EQ(setxattr("work/twin.tar", "user.note", "new", 3, 0), 0);
  attempt("canon normalize work");
  EXPECT_EQ(getxattr("work/twin.tar", "user.note", nullptr, 0), 3);
}

TEST_F(Faults, AHardLinkMadeAfterAKillStays) {
  ASSERT_TRUE(is_killed_after_one_rename());
  EXPECT_THAT(attempt("ln work/twin.tar work/late.tar; canon normalize work").err, HasSubstr("twin.tar: a killed run"));
  EXPECT_EQ(sh("stat -c %h work/late.tar"), "2\n");
}

TEST_F(Faults, ACheckAfterAKillFailsAndChangesNothing) {
  ASSERT_TRUE(is_killed_amid_listed_files());
  const Ran ran = attempt("cp -a work killed; canon normalize --check --update-checksums work");
  EXPECT_EQ(ran.status, 1);
  EXPECT_THAT(ran.err, HasSubstr("another run of canon was killed"));
  sh("diff -r killed work; canon normalize work; canon normalize --check --update-checksums work");
}

TEST_F(Faults, ACopyAfterAKillWarns) {
  ASSERT_TRUE(is_killed_amid_listed_files());
  for (const std::string command : {"normalize work -o copy", "batch work mirror"})
    EXPECT_THAT(attempt("canon " + command).err, HasSubstr("repeat the killed command, with the same paths"))
        << command;
}

TEST_F(Faults, ACleanBuildAfterAKillShipsNoTemporaryFile) {
  ASSERT_TRUE(is_killed_amid_listed_files());
  EXPECT_EQ(sh("rm work/*; tar cf work/other.tar data; canon normalize -q work; ls -A work"), "other.tar\n");
}

TEST_F(Faults, AListRebuiltAfterAKillStaysTrue) {
  ASSERT_TRUE(is_killed_amid_listed_files());
  sh("echo rebuilt >data; tar cf work/5.tar data; cd work; sha256sum *.tar >SHA256SUMS; canon normalize .");
  EXPECT_EQ(sh("cd work; sha256sum -c --quiet SHA256SUMS; tar xOf 5.tar"), "rebuilt\n");
}

TEST_F(Faults, ATemporaryFileThatWasCutShortReplacesNothing) {
  ASSERT_TRUE(is_killed_amid_listed_files());
  sh("truncate -s 1000 work/.canon-*0000000000000000.tmp; canon normalize work");
  EXPECT_EQ(sh("for n in {2..5}; do tar xOf work/$n.tar | cmp - data; done; ls -A work | wc -l"), "5\n");
}

TEST_F(Faults, AFailedRenameSplitsNoHardLink) {
  const Ran ran = attempt(
      "ASAN_OPTIONS=detect_leaks=0 strace -o /dev/null -e 'inject=?rename,?renameat,renameat2:error=ENOSPC:when=2' "
      "canon normalize -j1 work");
  EXPECT_EQ(ran.status, 2);
  EXPECT_THAT(ran.err, HasSubstr("cannot replace work/twin.tar: No space left on device"));
  EXPECT_TRUE(next_run_finishes());
}

TEST_F(Faults, AKillLeavesNoStaleBytecodeAndNoHalfWidenedModes) {
  sh("mkdir t; for name in m n; do echo 'x = 1' >t/$name.py; done; stamp t; python3 -m compileall -q -o0 -o1 t; chmod "
     "-R go= t/*");
  const std::string arguments = "normalize -j1 --touch --enable file.umask --epoch 1700000000 ";
  const std::string show = "; find . -type f -printf '%p %m %Ts ' -exec md5sum {} ';' | sort";
  const std::string undisturbed = sh("cp -a t whole; canon " + arguments + "whole >/dev/null; cd whole" + show);
  for (const std::string call : {"utimensat", "?rename,?renameat,renameat2", "?chmod,fchmodat"}) {
    int nth = 1;
    for (; sh("rm -rf w; cp -a t w"), is_killed_at(call, nth, arguments + "w"); ++nth)
      EXPECT_EQ(sh("canon " + arguments + "w >/dev/null; cd w" + show), undisturbed) << call << nth;
    EXPECT_GT(nth, 4) << call;
  }
}

TEST_F(Faults, AFileNamedLikeATemporaryOneStays) {
  EXPECT_EQ(sh("echo mine >work/.canon-000000000000000000000000.tmp; canon normalize -q work; canon normalize -q -o "
               "copy work;"
               "cat {work,copy}/.canon-*"),
            "mine\nmine\n");
}

TEST_F(Faults, AnInterruptLeavesNoTemporaryFile) {
  EXPECT_EQ(attempt("strace -o /dev/null -e inject=write:signal=INT:when=2 env --default-signal canon normalize -j1 "
                    "work; exit $?")
                .status,
            130);
  EXPECT_EQ(sh("ls -A work"), sh("ls -A old"));
  EXPECT_TRUE(each_is_old_or_new());
}

TEST_F(Faults, AFullDisk) {
  const std::string temporary =
      fmt::format("$PWD/work/.canon-{:08x}{:016x}.tmp", crc32_of(std::string_view("1.tar")), 0);
  const Ran ran = attempt("ASAN_OPTIONS=detect_leaks=0 strace -o /dev/null -P " + temporary +
                          " -e inject=write:error=ENOSPC:when=2 canon normalize -j1 work");
  EXPECT_EQ(ran.status, 2);
  EXPECT_THAT(ran.err, HasSubstr("work/1.tar: cannot write: No space left on device"));
  EXPECT_EQ(sh("ls -A work"), sh("ls -A old"));
  EXPECT_TRUE(each_is_old_or_new() && next_run_finishes());
}

TEST_F(Faults, AFullScratchDirectory) {
  sh("head -c 100M < <(yes) >large; tar c large | zstd -q | tee before >p.tar.zst");
  const Ran ran = attempt("ulimit -f 1000; canon normalize p.tar.zst");
  EXPECT_EQ(ran.status, 2);
  EXPECT_THAT(ran.err, HasSubstr("TMPDIR"));
  EXPECT_EQ(contents("p.tar.zst"), contents("before"));
}

TEST_F(Faults, AReadOnlyDirectory) {
  const Ran ran = attempt("chmod a-w work; " + without_privilege() + "canon normalize work");
  EXPECT_EQ(ran.status, 2);
  EXPECT_THAT(ran.err, HasSubstr("cannot write in its directory"));
  EXPECT_EQ(sh("diff -r work old"), "");
}

TEST_F(Faults, AFileOfAnotherUserCanBeRead) {
  const std::string file = geteuid() == 0 ? "data" : "/etc/passwd";
  if (geteuid() == 0) sh("chown 1 data");
  EXPECT_EQ(sh(without_privilege() + "canon digest " + file), sh("sha256sum " + file));
}

TEST_F(Faults, AnInputThatChangesMeanwhile) {
  const InputFile file("work/2.tar");
  sh("echo appended >>work/2.tar");
  const auto replace = [&] {
    Transaction transaction(false);
    transaction.replace(file, std::array<std::string, 1>{"work/2.tar"}, Blob("new"));
    transaction.commit();
  };
  EXPECT_THROW(replace(), InputChanged);
  EXPECT_EQ(sh("tail -c 9 work/2.tar; ls -A work"), "appended\n" + sh("ls -A old"));
}

TEST_F(Faults, TwoCanonsWithManyThreads) {
  sh("canon normalize -j200 work & canon normalize -j200 work; wait $!");
  EXPECT_EQ(sh("diff -r work new; stat -c %h work/twin.tar"), "2\n");
}

TEST_F(Faults, ATemporaryFileThatHasGoneSinceTheListingIsNotTheUsers) {
  const std::string temporary = temporary_name("work/2.tar");
  EXPECT_EQ(find_leftovers(std::array<std::string, 2>{temporary, "work/2.tar"}), std::vector{temporary});
}

TEST_F(Faults, ARunThatMeetsHalfReplacedHardLinksLeavesThemToTheOther) {
  ASSERT_TRUE(is_killed_after_one_rename());
  // The lock stands for the run that is still at work.
  EXPECT_THAT(attempt("flock work/.*ffffffffffffffff* canon normalize work").err, HasSubstr("another run of canon"));
  EXPECT_TRUE(next_run_finishes());
}

TEST_F(Faults, ALateRunLeavesTheWaitingLinksOfTheOther) {
  const InputFile file("work/1.tar");
  ASSERT_TRUE(is_killed_after_one_rename());
  const auto replace = [&] {
    Transaction transaction(false);
    transaction.replace(file, std::array<std::string, 2>{"work/1.tar", "work/twin.tar"}, Blob("late"));
    transaction.commit();
  };
  EXPECT_THROW(replace(), InputChanged);
  EXPECT_TRUE(next_run_finishes());
}

TEST_F(Faults, ModeAndTimeSurvive) {
  sh("chmod 4555 work/2.tar; touch -d @1234567890 work/2.tar; ln -s ../old/3.tar work/link; mkfifo work/pipe");
  EXPECT_EQ(
      sh("canon normalize -q work; cmp work/2.tar new/2.tar; cmp old/3.tar old/4.tar; stat -c '%a %Y' work/2.tar"),
      "4555 1234567890\n");
}

TEST_F(Faults, ExtendedAttributesSurvive) {
  if (setxattr("work/3.tar", "user.note", "kept", 4, 0) != 0)
    GTEST_SKIP() << "this file system has no extended attributes";
  sh("canon normalize -o copy work; canon normalize work; cmp work/3.tar new/3.tar");
  for (const char* path : {"work/3.tar", "copy/3.tar"}) EXPECT_EQ(getxattr(path, "user.note", nullptr, 0), 4) << path;
}

}  // namespace
}  // namespace canon::test
