// What makes ar.order decline, on objects from real compilers.
#include <fmt/core.h>

#include "normalizers/archive/ar/member_facts.h"
#include "support/os/file.h"
#include "tests/fixtures.h"

namespace canon::test {
namespace {

class ArOrder : public InDirectory {
 protected:
  // Runs a script that makes *.o, in which `c N SOURCE [FLAG...]` and `cxx N SOURCE [FLAG...]` compile N.o.
  // Returns why a library of them is not sorted, or "sorted". That must not depend on their order.
  static std::string outcome(const std::string& script, int form = current_form) {
    sh(R"(rm -f ./*.o ./*.a
          c() { ${CC:-gcc} "${@:3}" -c -x c - -o "$1.o" <<<"$2"; }
          cxx() { ${CXX:-g++} "${@:3}" -c -x c++ - -o "$1.o" <<<"$2"; }
       )" +
       script + R"(
          echo text >0.txt
          for side in a b; do shuffled ./*.o 0.txt | xargs ar qcsD "$side.a"; done)");
    const Policy policy = make_policy(Profile::compare, {}, {}, form);
    const Node a = normalized(read_file("a.a"), "a.a", policy);
    const Node b = normalized(read_file("b.a"), "b.a", policy);
    EXPECT_EQ(reason(a), reason(b));
    EXPECT_EQ(a.output == b.output, a.notices.empty());
    return reason(a);
  }

  static std::string reason(const Node& node) { return node.notices.empty() ? "sorted" : node.notices[0].reason; }
};

TEST_F(ArOrder, TheFixturesReallyBehaveDifferently) {
  size_t observed = 0;
  for (const Fixture& fixture : fixtures("real")) {
    if (!fixture.name.starts_with("archive/real/ar-")) continue;
    if (contents(source_path("fixtures/" + fixture.name + ".sh")).find("observe()") == std::string::npos) continue;
    EXPECT_NE(fixture.observe(fixture.bytes('a')), fixture.observe(fixture.bytes('b'))) << fixture.name;
    ++observed;
  }
  EXPECT_GT(observed, 0);
}

TEST_F(ArOrder, DeclinesOnObjectsThatItCannotInspect) {
  const auto with = [](std::string_view compiler) {
    return outcome(fmt::format("c 1 'int f;'; CC='{}' c 2 'static int not_in_the_index;'", compiler));
  };
  EXPECT_EQ(with("clang-19"), "sorted");
  EXPECT_THAT(with("gcc -flto -ffat-lto-objects"), HasSubstr("2.o is an LTO object"));
  EXPECT_THAT(with("clang-19 -flto -ffat-lto-objects"), HasSubstr("2.o is an LTO object"));
  EXPECT_THAT(with("clang-19 -flto"), HasSubstr("2.o is LLVM bitcode"));
  EXPECT_THAT(with("clang-19 --target=x86_64-w64-mingw32"), HasSubstr("2.o is a COFF object"));
  EXPECT_THAT(with("clang-19 --target=arm64-apple-macos"), HasSubstr("2.o is a Mach-O object"));
  EXPECT_THAT(with("clang-19 --target=wasm32"), HasSubstr("2.o is a WebAssembly object"));
  EXPECT_THAT(outcome("c 1 'int f;'; printf '!<arch>\\n' >2.o"), HasSubstr("2.o is a nested archive"));
}

TEST_F(ArOrder, NamesOutliveTheReaderOfAnObjectOnDiskOrInMemory) {
  sh("echo 'int needed(); int defined() { return needed(); }' | gcc -c -x c - -o 1.o");
  for (const bool is_loaded : {false, true}) {
    const auto facts = inspect_member(is_loaded ? read_file("1.o").loaded() : read_file("1.o"));
    EXPECT_EQ(facts->definitions.at(0).name, "defined");
    EXPECT_EQ(facts->references.back().name, "needed");
  }
}

TEST_F(ArOrder, DeclinesOnRivalDefinitions) {
  EXPECT_THAT(outcome("c 1 'int n;' -fcommon; c 2 'int n[2];' -fcommon"), HasSubstr("1.o and 2.o both define n"));
  const std::string versions =
      R"(c 1 'int a; __asm__(".symver a, f@V1");'; c 2 'int b; __asm__(".symver b, f@@V{}");')";
  EXPECT_THAT(outcome(fmt::format(fmt::runtime(versions), 1)), HasSubstr("both define f@V1"));
  EXPECT_EQ(outcome(fmt::format(fmt::runtime(versions), 2)), "sorted");
}

TEST_F(ArOrder, TheMessageForMembersOfOneNameDoesNotDependOnTheirOrder) {
  sh(R"(mkdir x y; echo text >a.txt
        gcc -c -x c - -o x/m.o <<<'int f, g;'; gcc -c -x c - -o y/m.o <<<'int g = 1, f = 1;'
        ar qcsD a.a x/m.o y/m.o a.txt; ar qcsD b.a y/m.o x/m.o a.txt)");
  const std::string first = reason(normalized(read_file("a.a"), "a.a"));
  EXPECT_THAT(first, HasSubstr("two members named m.o both define"));
  EXPECT_EQ(reason(normalized(read_file("b.a"), "b.a")), first);
}

TEST_F(ArOrder, AnExcludedMemberStillCounts) {
  outcome("for n in 1 2; do c $n '__attribute__((constructor)) static void start(void) {}'; done");
  EXPECT_EQ(attempt("canon verify --exclude 2.o a.a b.a").status, 1);
}

TEST_F(ArOrder, TellsTablesFromTheCompilersOwnSections) {
  const auto twice = [](std::string_view source, std::string_view flags = "") {
    return outcome(fmt::format(R"(for n in 1 2; do c $n '#define IN(name) __attribute__((used, section(name)))
                                    {}' -DN=n$n -DF=f$n {}; done)",
                               source, flags));
  };
  EXPECT_THAT(twice(R"(int N IN(".initcall1.init") = 1;)"), HasSubstr("section .initcall1.init"));
  EXPECT_THAT(twice(R"(int N IN(".data.table") = 1;)"), HasSubstr("section .data.table"));
  EXPECT_THAT(twice(R"(static int x IN(".data.x") = 1;)"), HasSubstr("section .data.x"));
  EXPECT_THAT(twice(R"(static int x IN(".data.x") = 1; int F(void) { return x; })"), HasSubstr("section .data.x"));
  EXPECT_THAT(twice(R"(__asm__(".section .not_loaded; .byte 1");)"), HasSubstr("section .not_loaded"));
  EXPECT_THAT(twice(R"(void* N IN(".init_array.00200") = 0;)"), HasSubstr("initializers"));
  EXPECT_THAT(outcome(R"(c 1 'int x = 1;' -fdata-sections; c 2 'int y __attribute__((section(".data.x"))) = 1;')"),
              HasSubstr("section .data.x"));

  const std::string ordinary = R"(int N = 1; __thread int F; void abort(void); int puts(const char*);
      __attribute__((used)) static int g(int i) { static int calls; static const char* names[] = {"a", "b"};
        if (i > 9) abort();
        switch (i) { case 0: puts("x"); case 1: ++N; case 2: ++F; case 3: puts("y"); case 4: ++calls; case 5: ++N; }
        return puts(names[i]) * 1.5 + calls; })";
  for (const char* compiler : {"gcc", "clang-19", "arm-linux-gnueabihf-gcc", "s390x-linux-gnu-gcc"}) {
    for (const char* flags : {"-g3", "-O2 -fPIC", "-O2 -fPIC -ffunction-sections -fdata-sections"}) {
      EXPECT_EQ(
          outcome(fmt::format("for n in 1 2; do CC={} c $n '{}' -DN=n$n -DF=f$n {}; done", compiler, ordinary, flags)),
          "sorted")
          << compiler << " " << flags;
    }
  }
}

TEST_F(ArOrder, ComparesCopiesByWhatTheyDo) {
  // Both members get the inline function `shared`, and another string and function before it.
  const auto copies = [](std::string_view source, std::string_view both, std::string_view second) {
    return outcome(
        fmt::format(R"(for n in 1 2; do cxx $n "const char* before$n() {{ return \"$(seq -s. $((5 * n)))\"; }}"'
        #define SHARED inline __attribute__((noinline, weak)) auto shared
        {}'" auto use$n() {{ return &shared; }}" -w -DV=1 {} $([[ $n == 1 ]] || echo {}); done)",
                    source, both, second));
  };
  const auto differ = HasSubstr("that may differ");
  for (const char* flags : {"-O0", "-O2", "-O2 -ffunction-sections -fdata-sections"}) {
    SCOPED_TRACE(flags);
    for (const char* source :
         {R"(SHARED() { return V == 1 ? "one" : "two"; })", R"(SHARED() { return V == 1 ? "one\0a" : "one\0b"; })",
          R"(SHARED() { return V == 1 ? L"one" : L"onf"; })", "SHARED(double x) { return x * (V + 0.5); }",
          "static const int table[] = {1, 2, V}; SHARED(int i) { return table[i]; }",
          "__attribute__((noipa)) static int f() { return V; } SHARED() { return f(); }",
          "SHARED() { static int n = V; return ++n; }", "void f(); SHARED() noexcept(V == 1) { f(); return 1; }"}) {
      EXPECT_THAT(copies(source, flags, "-DV=2"), differ) << source;
    }
    EXPECT_EQ(copies("SHARED() { static int n = V; return ++n; }", flags, ""), "sorted");
    EXPECT_THAT(copies("static int n; SHARED() { return ++n; }", flags, ""), differ);
    EXPECT_THAT(
        copies("int f(); SHARED() { return f() + 1; }", flags, "-fno-exceptions -fno-asynchronous-unwind-tables"),
        differ);
  }
  EXPECT_EQ(copies(R"(SHARED() { return "one"; })", "-O2", ""), "sorted");
  EXPECT_EQ(copies("__attribute__((noipa)) static int f() { return V; } SHARED() { return f(); }",
                   "-O2 -ffunction-sections", ""),
            "sorted");
}

TEST_F(ArOrder, DeclinesWhenTheChoiceOfACopyHasASideEffect) {
  const auto with = [](std::string_view third) {
    return outcome(fmt::format(R"(shared='inline int shared() {{ return 0; }}'
        cxx 1 "$shared int f1() {{ return shared(); }}"
        cxx 2 "$shared extern int needed; int f2() {{ return shared() + needed; }}"
        cxx 3 '{}'
        cxx 4 'extern int hook __attribute__((weak)); int* f4() {{ return &hook; }}')",
                               third));
  };
  EXPECT_EQ(with("int needed;"), "sorted");
  EXPECT_EQ(with("int f(); int not_needed = f();"), "sorted");
  EXPECT_THAT(with("int needed, hook;"), HasSubstr("can pull in hook of 3.o"));
  EXPECT_THAT(with(R"(int needed __attribute__((section("plugins")));)"), HasSubstr("the section plugins of 3.o"));
  EXPECT_THAT(with("int needed; void operator delete(void*) noexcept {}"), HasSubstr("can pull in _ZdlPv of 3.o"));
  EXPECT_THAT(with("int shared(); int f3() { return shared(); }"), HasSubstr("both provide _Z6sharedv"));
}

// What <iostream> holds before libstdc++ 13. It needs no C++ headers for the other architectures.
constexpr std::string_view iostream =
    "namespace std { struct ios_base { struct Init { Init(); ~Init(); }; }; static ios_base::Init __ioinit; }";

class IostreamInitializer : public ArOrder, public testing::WithParamInterface<const char*> {};

TEST_P(IostreamInitializer, IsExemptOnlyWhenItDoesNothingElse) {
  if (attempt(fmt::format("{} -c -x c++ /dev/null -o probe", GetParam())).status != 0) GTEST_SKIP() << "not installed";
  for (const char* flags : {"-O0", "-O2", "-O0 -fPIC -ffunction-sections", "-Os -fPIC"}) {
    const auto with = [&](std::string_view more) {
      return outcome(
          fmt::format("for n in 1 2; do CXX='{}' cxx $n '{} {}' {}; done", GetParam(), iostream, more, flags));
    };
    SCOPED_TRACE(flags);
    EXPECT_EQ(with(""), "sorted");
    for (const char* more :
         {"extern int last; static int stored = last = 1;",
          "static volatile int own; static int stored = (own = 1, 0);", "struct S { ~S(); }; static S s;"}) {
      EXPECT_THAT(with(more), HasSubstr("initializers")) << more;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Compilers, IostreamInitializer,
                         testing::Values("g++", "clang++-19", "arm-linux-gnueabihf-g++", "s390x-linux-gnu-g++",
                                         "aarch64-linux-gnu-g++", "clang++-19 --target=aarch64-linux-gnu",
                                         "clang++-19 --target=s390x-linux-gnu"));

TEST_F(ArOrder, IostreamInitializersCountInForm1) {
  EXPECT_THAT(outcome(fmt::format("for n in 1 2; do cxx $n '{}'; done", iostream), 1), HasSubstr("initializers"));
}

// The real one may print, which works only after the other has set up the streams.
TEST_F(ArOrder, AnIostreamInitializerCountsBesideARealOne) {
  EXPECT_THAT(outcome(fmt::format("cxx 1 '{}'; cxx 2 'int print(); int printed = print();'", iostream)),
              HasSubstr("1.o and 2.o both have initializers"));
}

}  // namespace
}  // namespace canon::test
