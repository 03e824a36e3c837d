#include "tests/kit.h"

namespace canon::test {
namespace {

class MapPath : public InDirectory {
 protected:
  static void build(const std::string& compiler) {
    sh("for side in a b; do mkdir -p $side; (out=$PWD/$side; enter_sources; compile_sources " + compiler +
       " -o $out/p); done");
  }
};

TEST_F(MapPath, GivesEqualProgramsInPlaceWithTheFlagThatVerifySuggests) {
  for (const char* compiler : {"gcc -g", "clang-19 -g", "gcc -g -flto"}) {
    build(compiler);
    const Ran ran = attempt(R"sh(flags=$( (canon verify a/p b/p || true) | sed -n 's/.*after the build with //p' | uniq)
                                 canon normalize -q $flags a/p; canon normalize -q $flags b/p; cmp a/p b/p)sh");
    EXPECT_EQ(ran.status, 0) << compiler << ran.out << ran.err;
  }
}

TEST_F(MapPath, TakesOneBuildToTheDirectoryOfTheOther) {
  build("gcc -g");
  EXPECT_EQ(attempt("canon verify --map-path $PWD/first=$PWD/the/second-one a b").status, 0);
}

// A result of over 16 MiB waits in the scratch file, if there can be one.
TEST_F(MapPath, RewritesLargeDebugInfo) {
  sh(R"(for side in a b; do mkdir $side; (out=$PWD/$side; enter_sources
        seq -f 'extern int a_name_that_takes_up_room_in_the_table_of_strings_%g;' 25000 >large.c
        echo 'char data[1 << 24] = {1}; int main() { return !*data; }' >>large.c
        gcc -g -fno-eliminate-unused-debug-symbols large.c -o $out/p
        TMPDIR=$(pick $PWD missing) canon normalize -q --map-path $PWD=/src $out/p); done; cmp a/p b/p; a/p)");
  EXPECT_EQ(sh("readelf --debug-dump=info a/p | grep -c -e ': /src$' -e ': a_name_that'"), "25001\n");
}

TEST_F(MapPath, RewritesTheObjectOfASourceWithoutCode) {
  for (const std::string flags : {"-g", "-gdwarf-4", "-g -gz"}) {
    sh("for side in a b; do (out=$PWD; enter_sources; : >empty.c; gcc " + flags + R"( -c $PWD/empty.c -o $out/$side.o
          canon normalize -q --map-path $PWD $out/$side.o); done
        cmp a.o b.o; echo 'int main() {}' | gcc -g a.o -x c -; ./a.out)");
    EXPECT_THAT(contents("a.o"), Not(HasSubstr("first"))) << flags;
  }
}

TEST_F(MapPath, RewritesDebugInfoThatHasNoEntries) {
  sh(R"(for side in a b; do (out=$PWD; enter_sources; : >empty.c; printf '.data\n.globl q\nq: .long 7\n' >data.s
          gcc -g -shared -Wl,--build-id=none empty.c -o $out/$side.so; clang-19 -g -c data.s -o $out/$side.o
          gcc -g -shared -nostdlib -Wl,--build-id=none empty.c -o $out/$side.bare
          canon normalize -q --map-path $PWD=/src $out/$side.{so,o,bare}); done
        cmp a.o b.o; cmp a.so b.so; cmp a.bare b.bare
        echo 'extern int q; int main() { return q - 7; }' | gcc -g a.o ./a.so -x c -; ./a.out)");
  EXPECT_THAT(sh("readelf --debug-dump=rawline a.o"), HasSubstr(": /src\n"));
}

TEST_F(MapPath, KeepsTheStringsThatNoEntryAccountsFor) {
  sh(R"(: >empty.c; gcc -g -O0 -c empty.c -o a.o; gcc -g -O2 -c empty.c -o b.o
        for name in alpha omega; do echo "int main() { int $name = 0; }" >m.c; clang-19 -g m.c
          objcopy -R .debug_str_offsets a.out $name; done)");
  for (const std::string pair : {"a.o b.o", "alpha omega"})
    EXPECT_EQ(attempt("canon verify --map-path $PWD " + pair).status, 1) << pair;
  EXPECT_THAT(sh("canon normalize -q --map-path $PWD b.o; readelf -p .debug_str b.o"), HasSubstr("-O2"));
}

TEST_F(MapPath, SaysWhyPathsStayWhenTheEntriesWereRemoved) {
  for (const std::string flags : {"gcc -g", "gcc -g3", "clang-19 -g"}) {
    sh("echo 'int main() {}' >m.c; " + flags + " m.c; objcopy -R .debug_info a.out");
    EXPECT_THAT(sh("canon normalize --map-path $PWD a.out 2>&1"), HasSubstr("DWARF entries are missing")) << flags;
    EXPECT_THAT(sh("canon normalize --map-path /elsewhere a.out 2>&1"), Not(HasSubstr("declined"))) << flags;
  }
}

TEST_F(MapPath, SharesFileNamesThatBecomeEqualInOneRun) {
  put("write.py", R"py(import importlib.util, marshal
code = compile("def f(): pass", "/one/m.py", "exec")
code = code.replace(co_filename="/two/m.py")
open("m.pyc", "wb").write(importlib.util.MAGIC_NUMBER + bytes(12) + marshal.dumps(code))
)py");
  EXPECT_EQ(sh("python3 write.py; canon normalize -q --map-path /one=/src --map-path /two=/src m.pyc;"
               "grep -ao /src/m.py m.pyc"),
            "/src/m.py\n");
}

TEST_F(MapPath, MakesABatchDoItsFilesAgain) {
  build("gcc -g");
  EXPECT_EQ(
      sh("canon batch -q a mirror; canon batch -q --map-path $PWD/first a mirror; grep -c first mirror/p || true"),
      "0\n");
}

}  // namespace
}  // namespace canon::test
