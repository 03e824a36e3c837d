// Two directories get the verdict that tars of them get.
#include <sys/xattr.h>

#include "tests/kit.h"

namespace canon::test {
namespace {

struct Edit {
  std::string title;
  std::string script;  // It runs in both directories, with `pick`.
  int status;
  std::string mentions;
  bool needs_root = false;
};

class Directories : public InDirectory, public testing::WithParamInterface<Edit> {};

TEST_P(Directories, GetTheVerdictOfTheirTars) {
  const Edit& edit = GetParam();
  if (edit.needs_root && geteuid() != 0) GTEST_SKIP() << "only root can make these files";
  if (edit.script.starts_with("py") && setxattr(".", "user.probe", "", 0, 0) != 0)
    GTEST_SKIP() << "this file system has no extended attributes";
  sh("for side in a b; do mkdir -p $side/sub; echo text | tee $side/file >$side/sub/file; (cd $side; " + edit.script +
     "); tar cf $side.tar --xattrs -C $side .; done");
  const Ran ran = attempt("canon verify a b");
  EXPECT_EQ(ran.status, edit.status);
  EXPECT_THAT(ran.out, HasSubstr(edit.mentions));
  EXPECT_EQ(attempt("canon verify a.tar b.tar").status, edit.status);
  EXPECT_EQ(sh("canon digest --tree a b | cut -c-64 | uniq | wc -l"), edit.status == 0 ? "1\n" : "2\n");
  EXPECT_EQ(attempt("canon normalize -o copy b; canon verify b copy").status, 0);
}

INSTANTIATE_TEST_SUITE_P(
    Edits, Directories,
    testing::Values(
        Edit{"Times", "time=$(pick 1 2) stamp .", 0, "identical: "},
        Edit{"OneOwner", "chown -R $(pick 7:7 8:8) .", 0, "identical: ", true},
        Edit{"MixedOwners", "chown $(pick 7 8) file", 1, "owner differs", true},
        Edit{"SetuidOwner", "chown -R $(pick 7 8) .; chmod u+s file", 1, "owner differs", true},
        Edit{"SetgidGroup", "chgrp -R $(pick 7 8) .; chmod g+s sub", 1, "owner differs", true},
        Edit{"Attribute", R"(py 'import os; os.setxattr("sub", "user.note", side.encode())')", 1, "user.note"},
        Edit{
            "Capability",
            R"(py 'import os; os.setxattr("file", "security.capability", struct.pack("<2I12x", 0x2000001, pick(1, 2)))')",
            1, "security.capability", true},
        Edit{"HardLink", "[ $side = a ] || ln -f file sub/file", 1, "hard link target"},
        Edit{"NamedLikeATemporaryFile", "[ $side = a ] || touch .canon-000000000000000000000000.tmp", 1, "only in B"},
        Edit{"StaleBytecode",
             "echo 'x = 1' >m.py; stamp .; python3 -m compileall -q m.py; time=$(pick $time 5) stamp m.py", 1,
             "Python ignores"},
        Edit{"CurrentBytecode", "echo 'x = 1' >m.py; time=$(pick 4 5) stamp .; python3 -m compileall -q m.py", 0,
             "pyc.mtime"}),
    [](const auto& info) { return info.param.title; });

class Nothing : public InDirectory {};

TEST_F(Nothing, ToCompareIsTrouble) {
  const Ran ran = attempt("mkdir -p a/empty b/empty; canon verify a b");
  EXPECT_EQ(ran.status, 2);
  EXPECT_THAT(ran.err, HasSubstr("nothing to compare"));
}

}  // namespace
}  // namespace canon::test
