// On each CPU, addresses that only move must not count as changed code, and must not hide a change.
#include "support/text/text.h"
#include "tests/kit.h"
#include "tests/verifier/roots.h"
#include "verifier/compare/verify.h"
#include "verifier/reports/reports.h"

namespace canon::test {
namespace {

using testing::ElementsAre;

struct Target {
  std::string name;
  std::string command;
};

void PrintTo(const Target& target, std::ostream* out) { *out << target.command; }

class Programs : public InDirectory {
 protected:
  // Side b is built in `directory`, with `flags`, and from `sources` in that order.
  static Report compare(const std::string& command, const std::string& directory, const std::string& flags,
                        const std::string& sources = "x.c y.c") {
    for (const std::string& place : {std::string("one"), directory}) {
      put("build/" + place + "/x.c", R"(
        int puts(const char*); extern int shared; static int counter;
        __attribute__((visibility("hidden"))) int y(int);
        const char* const names[] = {__FILE__, "first name", "second name"};
        int table[4] = {1, 2, ENTRY, 4};
        int x(int n) { puts(__FILE__); puts("some more text"); counter += shared; return y(n + counter) + LIMIT; })");
      put("build/" + place + "/y.c", R"(
        int puts(const char*); int shared = 3; static int calls;
        __attribute__((visibility("hidden"))) int y(int n) { puts("the second file"); return n * n + ++calls; }
        int z(int n) { return puts(n > 0 ? "positive" : "not positive") + y(n); })");
    }
    const auto build = [&](const std::string& side, const std::string& place, const std::string& more,
                           const std::string& names) {
      sh(fmt::format(
          "cd build/{}; {} -O1 -fPIC -shared -nostdlib -w -DLIMIT=11 -DENTRY=3 {} $(realpath {}) -o ../../{}", place,
          command, more, names, side));
    };
    build("a", "one", "", "x.c y.c");
    build("b", directory, flags, sources);
    return verify("a", "b", make_policy(Profile::compare));
  }
};

class Code : public Programs, public testing::WithParamInterface<Target> {
 protected:
  static void expect(const Report& report, const std::set<std::string>& roots, const std::string& words = "") {
    const std::string text = text_report(report, {});
    EXPECT_EQ(root_causes(report.findings), roots) << text;
    EXPECT_THAT(text, HasSubstr(words.empty() ? *roots.begin() : words));
  }
};

const std::string longer = "a-directory-with-a-longer-name";

TEST_P(Code, FollowsALongerPath) {
  expect(compare(GetParam().command, longer, ""), {"build-path"});
  expect(compare(GetParam().command, longer, "-DLIMIT=12"), {"build-path", "content"},
         "1 function changed in .text: x");
  expect(compare(GetParam().command, longer, "-DENTRY=9"), {"build-path", "content"}, "table");
}

TEST_P(Code, FollowsAnotherOrder) {
  expect(compare(GetParam().command, "one", "", "y.c x.c"), {"link-order"});
  expect(compare(GetParam().command, "one", "-DLIMIT=12", "y.c x.c"), {"content", "link-order"}, "x: at +0x");
  expect(compare(GetParam().command, "one", "-DENTRY=9", "y.c x.c"), {"content", "link-order"}, "table");
}

TEST_P(Code, ShowsTheFirstInstructionsThatDiffer) {
  EXPECT_THAT(text_report(compare(GetParam().command, "one", "-DLIMIT=12"), {}),
              ContainsRegex("A: [a-z]+.*(0xb|11).*B: [a-z]+.*(0xc|12)"));
}

INSTANTIATE_TEST_SUITE_P(Cpus, Code,
                         testing::Values(Target{"x86_64", "clang-19 --target=x86_64-linux-gnu -fuse-ld=lld"},
                                         Target{"host", "gcc"}, Target{"stripped", "gcc -s"},
                                         Target{"i386", "clang-19 --target=i386-linux-gnu -fuse-ld=lld"},
                                         Target{"aarch64", "aarch64-linux-gnu-gcc"},
                                         Target{"thumb", "arm-linux-gnueabihf-gcc"},
                                         Target{"arm", "arm-linux-gnueabihf-gcc -marm"},
                                         Target{"ppc64le", "clang-19 --target=powerpc64le-linux-gnu -fuse-ld=lld"},
                                         Target{"s390x", "s390x-linux-gnu-gcc"}),
                         [](const auto& info) { return info.param.name; });

TEST_F(Programs, ForAnotherCpuAreNotCompared) {
  const Report report = compare("clang-19 --target=riscv64-linux-gnu -fuse-ld=lld", "one", "-DLIMIT=12", "y.c x.c");
  EXPECT_THAT(root_causes(report.findings), testing::Contains("content"));
  EXPECT_THAT(text_report(report, {}), HasSubstr("not compared"));
}

TEST_F(Programs, KeepAChangeInSightBesideAHarmlessFlag) {
  const Report report = compare("gcc -g", "one", "-g3 -DLIMIT=12");
  EXPECT_THAT(root_causes(report.findings), ElementsAre("content", "toolchain")) << text_report(report, {});
}

TEST_F(Programs, KeepAnExecutableStackInSightBesideALongerPath) {
  const Report report = compare("gcc", longer, "-Wl,-z,execstack");
  EXPECT_THAT(root_causes(report.findings), ElementsAre("build-path", "content"));
  EXPECT_THAT(text_report(report, {}), HasSubstr("stack with the permissions rwx"));
}

class OtherFormats : public InDirectory, public testing::WithParamInterface<Target> {};

TEST_P(OtherFormats, HaveTheirStringsExplained) {
  const auto roots = [](int limit) {
    for (const std::string side : {"a", "b"}) {
      sh(fmt::format(
          R"(mkdir -p {0} build/{1}; cd build/{1}; out=../../{0}/program limit={2}; export SOURCE_DATE_EPOCH={3}
          echo "const char* where(void) {{ return __FILE__; }} const char* when(void) {{ return \"on \" __DATE__; }}
                int limit(void) {{ return $limit; }}" >m.c
          {4})",
          side, side == "a" ? "one" : "second-longer", side == "a" ? 11 : limit, side == "a" ? 1600000000 : 1800000000,
          GetParam().command));
    }
    const Report report = verify("a", "b", make_policy(Profile::compare));
    return std::pair(root_causes(report.findings), text_report(report, {}));
  };
  const auto [explained, text] = roots(11);
  EXPECT_THAT(explained, ElementsAre("build-path", "timestamp")) << text;
  EXPECT_THAT(roots(58).first, ElementsAre("build-path", "content", "timestamp"));
}

INSTANTIATE_TEST_SUITE_P(
    Kinds, OtherFormats,
    testing::Values(
        Target{"wasm", "clang-19 --target=wasm32 -O1 -c $PWD/m.c && wasm-ld --no-entry --export-all m.o -o $out"},
        Target{"mach_o",
               "clang-19 --target=arm64-apple-macos11 -O1 -c $PWD/m.c && lld -flavor darwin -arch arm64 "
               "-platform_version macos "
               "11 11 -dylib -install_name m m.o -o $out"},
        Target{"pe",
               "clang-19 --target=x86_64-pc-windows-msvc -O1 -c $PWD/m.c -o m.obj && lld-link /dll /noentry "
               "/export:where /export:when /export:limit m.obj /out:m.dll && cp m.dll $out"},
        Target{
            "java",
            R"x(echo "class M { String a = \"$PWD/M.java\", b = \"on $(date -d @$SOURCE_DATE_EPOCH +%F)\"; int c = $limit; }" >M.java; javac M.java; cp M.class $out)x"},
        Target{
            "pyc",
            R"x(echo "a, b = 'on $(date -d @$SOURCE_DATE_EPOCH +%F)', $limit" >m.py; python3 -m compileall -qb $PWD/m.py; cp m.pyc $out.pyc)x"}),
    [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace canon::test
