// Each rule about text, with a near miss for which any cause would be false.
#include "support/text/text.h"

#include <random>

#include "tests/kit.h"
#include "verifier/detect/detect.h"
#include "verifier/detect/diff.h"

namespace canon::test {
namespace {

struct Case {
  std::string a;
  std::string b;
  std::string expected;  // each finding's rule and cause, sorted; "?" marks a likely one
};

void PrintTo(const Case& one, std::ostream* out) { *out << printable(one.a) << " against " << printable(one.b); }

std::string findings_of(const std::string& a, const std::string& b) {
  std::set<std::string> all;
  for (const Finding& finding : explain_content({Blob(a), Blob(b), "file", [] { return std::vector<Region>(); }})) {
    const std::string rule = finding.rule.substr(finding.rule.find('.') + 1);
    const bool is_plain = finding.rule.ends_with(".content") || finding.follows != Follows::nothing;
    all.insert(fmt::format("{}{}{}{}", rule, is_plain ? "" : ":", is_plain ? "" : cause_name(finding.cause),
                           finding.certainty == Certainty::likely ? "?" : ""));
  }
  return join(all, " ");
}

class Rules : public testing::TestWithParam<Case> {};

TEST_P(Rules, NameTheCauseInBothDirections) {
  EXPECT_EQ(findings_of(GetParam().a, GetParam().b), GetParam().expected);
  EXPECT_EQ(findings_of(GetParam().b, GetParam().a), GetParam().expected);
}

const std::string date = "date:timestamp";
const std::string path = "path:build-path";
const std::string content = "content";

const std::vector<Case> times{
    {"made 2024-03-04 05:06:07", "made 2025-10-11 12:13:14", date},
    {"Mon Mar  4 05:06:07 UTC 2024", "Sat Oct 11 12:13:14 UTC 2025", date},
    {"Date: Mon, 04 Mar 2024 05:06:07 +0000", "Date: Sat, 11 Oct 2025 12:13:14 +0200", date},
    {".TH X 1 \"March 2024\"", ".TH X 1 \"October 2025\"", date},
    {R"(.TH X 1 2024\-03\-04)", R"(.TH X 1 2025\-10\-11)", date},
    {"on March 4th, 2024.", "on October 11th, 2025.", date},
    {"am 4. März 2024", "am 11. Oktober 2025", date},
    {"Thu Dec 31 23:00:00 -12 2026", "R 04 veebr 2028 01:00:00 +14", date},
    {"Thu Dec 31 23:00:00 -12 2026", "L 06 mai   2028 01:00:00 +14", date},
    {"03/04/24 by us", "10/11/25 by us", date},
    {"04.03.2024", "11.10.2025", date},
    {"(D:20240304050607+01'00')", "(D:20251011121314Z)", date},
    {"snapshot 20240304", "snapshot 20251011", date},
    {"at 05:06:07", "at 12:13:14", date},
    {"expires = 2024-03-04", "expires = 2025-10-11", content},
    {"OnCalendar=*-*-* 03:00:00", "OnCalendar=*-*-* 04:10:00", content},
    {"API_VERSION = 2023-06-01", "API_VERSION = 2024-02-15", content},
    {"L\bLS\bS   November 2023", "L\bLS\bS   July 2024", date},
    {"timeout = 00:30:00", "timeout = 01:00:00", content},
    {"ether 02:11:22:33:44:55", "ether 02:11:23:33:44:55", content},
    {"Marker 2024", "Marker 2025", content},
    {"version 1.2.3", "version 1.2.4", content},
    {"Copyright (c) 2009-2024 Demo", "Copyright (c) 2009-2025 Demo", "year:timestamp"},
    {"&copy; 2024, Demo", "&copy; 2025, Demo", "year:timestamp"},
    {"port = 2024", "port = 2025", content},
    {"BUILD_TIME = 1709528767", "BUILD_TIME = 1760184794", "unix-time:timestamp"},
    {"1709528767", "1760184794", "unix-time:timestamp?"},
    {"buffer = 1073741824", "buffer = 2147483648", content},
    {"2024-03-04T05:06:07Z", "2024-03-04T19:06:07+14:00", "date:timezone"},
    {"Mon Mar  4 05:06:07 UTC 2024", "Sun Mar  3 21:06:07 PST 2024", "date:timezone"},
    {"2024-03-04T05:06:07+00:00", "2024-03-04T05:06:07+14:00", date},
    {"TZ=UTC", "TZ=Pacific/Kiritimati", "zone:timezone"},
    {"4 March 2024", "4 mars 2024", "date:locale"},
    {"4 March 2024", "4 avril 2024", date},
};

const std::vector<Case> surroundings{
    {"dir=/build/one/x-1", "dir=/srv/job/7/x-1", path},
    {"-I/home/ann/src/x/include", "-I/tmp/tmp.Ab3dEf9hIj/x/include", path},
    {R"(C:\Users\ann\x\a.pdb)", R"(D:\a\1\s\a.pdb)", path},
    {"/build/x/src/a.c", "/build/x/src/b.c", content},
    {"/build/one/bin/start", "/build/two/bin/stop", content},
    {"/etc/demo/a/file", "/etc/demo/b/file", content},
    {"/build/x/passwd", "/etc/passwd", content},
    {"root /srv/www/old;", "root /srv/www/new;", content},
    {"https://example.org/build/one/x", "https://example.org/build/two/x", content},
    {"-ffile-prefix-map=/build/one=.", "-ffile-prefix-map=/srv/two=.", "recorded-flag:build-path"},
    {"-ffile-prefix-map=/build/one=.", "-ffile-prefix-map=/build/one=/src", content},
    {"#!/bin/sh", "#!/usr/bin/bash", "shell:environment"},
    {"#!/bin/sh", "#!/usr/bin/perl", content},
    {"SED=/bin/sed", "SED=/usr/bin/sed", "tool-path:environment"},
    {"AWK=/usr/bin/awk", "AWK=/usr/bin/sed", content},
    {"PATH=/usr/bin:/bin", "PATH=/opt/ci:/usr/bin:/bin", "search-path:environment"},
    {"HOME=/root", "HOME=/nonexistent", "home:environment"},
    {"make -j4 all", "make -j16 all", "jobs:environment"},
    {"x = i-j4", "x = i-j16", content},
    {"Built by alice", "Built by runner", "user:build-host"},
    {"Written by alice", "Written by bob", content},
    {"compiled by gcc", "compiled by clang", content},
    {"built by ann@one", "built by bob@two.example", "host:build-host"},
    {"write to bugs@a.example", "write to bugs@b.example", content},
    {"/lib/modules/6.1.0-18-amd64/build", "/lib/modules/6.8.0-31-generic/build", "kernel:build-host"},
    {"needs Linux 5.10", "needs Linux 6.1", content},
    {"LANG=C.UTF-8", "LANG=de_CH.UTF-8", "locale:locale"},
    {"Gr\xC3\xBC\xC3\x9F Gott", "Gr\xFC\xDF Gott", "encoding:locale"},
    {"Gr\xC3\xBC\xC3\x9F Gott", "Gr\xF6\xDF Gott", content},
    {"see \xE2\x80\x98x\xE2\x80\x99", "see 'x'", "quotes:locale"},
    {"see \"x\"", "see 'x'", content},
    {"generated by bison 3.8.2", "generated by bison 3.7.6", "tool-version:toolchain"},
    {"Generator: bdist_wheel (0.38.4)", "Generator: bdist_wheel (0.41.2)", "tool-version:toolchain"},
    {"generator = 2", "generator = 5", content},
    {"commit: 3f2a9c1", "commit: 8be07d4", "commit:vcs-state"},
    {"v1.2-3-g3f2a9c1", "v1.2-3-g3f2a9c1-dirty", "commit:vcs-state"},
    {"demo 1.2", "demo 1.2-dirty", "dirty:vcs-state"},
    {"mod\tx.org/demo\tv1.2.3\t\n", "mod\tx.org/demo\tv1.2.3+dirty\t\n", "dirty:vcs-state"},
    {"mod\tx.org/demo\tv0.0.0-20231114221320-3c3e7ab7f7ec\t\n",
     "mod\tx.org/demo\tv0.0.0-20240102030405-8be07d453f2a\t\n", "commit:vcs-state"},
    {"mod\tx.org/demo\tv1.2.3\t\n", "mod\tx.org/demo\tv1.2.4\t\n", content},
    {"digits 1234567", "digits 7654321", content},
};

const std::vector<Case> randomness{
    {"id 6f1c2a9e-3b7d-4c55-9a10-2e8f7d4b6c31", "id d04e97b2-51aa-4f08-8c6e-b93317fa02c5", "uuid:random"},
    {"6f1c2a9e-3b7d-5c55-9a10-2e8f7d4b6c31", "d04e97b2-51aa-5f08-8c6e-b93317fa02c5", "uuid:random?"},
    {"build_id: 3f2a9c1d", "build_id: 8be07d45", "hex-id:random"},
    {"x 3f2a9c1d8be07d45", "x 8be07d453f2a9c1e", "hex-id:random?"},
    {"/ID [<50AB8586><50AB8586>]", "/ID [<DABEA494> <DABEA494>]", "hex-id:random"},
    {"/ID [<50AB8586><50AB8586>]", R"(/ID [(v;\351\))(v;\351\))])", "hex-id:random"},
    {"/ID [(a/tmp/x)(a/tmp/x)]", R"(/ID [(]\\)(]\\)])", "hex-id:random"},
    {"/Names [(one)(two)]", "/Names [(one)(six)]", content},
    {"sha256 = 3f2a9c1d8be07d45", "sha256 = 8be07d453f2a9c1e", content},
    {"color: 3f2a9cff", "color: 8be07dff", content},
    {"as /tmp/ccAb3dEf.s", "as /tmp/cc9hIjK2.s", "temporary-name:random"},
    {"open ccount01.txt", "open ccount02.txt", content},
    {"<T object at 0x7f3a5c2e91d0>", "<T object at 0x7f88b1c04a90>", "address:address"},
    {"#define BASE 0x7fff12345000", "#define BASE 0x7fff54321000", content},
    {"demo.Thing@1b6d3586", "demo.Thing@4554617c", "address:address"},
    {"mask 0x7fffffffffff", "mask 0x7ffffffffffe", content},
    {"base 0x40000000", "base 0x80000000", content},
};

const std::vector<Case> orders{
    {R"({"a":1,"b":[2,3]})", R"({"b":[2,3],"a":1})", "item-order:item-order"},
    {R"({"a":1,"b":2})", R"({"a":2,"b":1})", content},
    {"Private-Package: a.x,b.y,c.z", "Private-Package: c.z,a.x,b.y", "item-order:item-order"},
    {"int perm[] = {1,2,3,0}", "int perm[] = {3,2,1,0}", content},
    {"LIBS = -la -lb -lc", "LIBS = -lc -la -lb", "item-order:item-order"},
    {"copy(from, to)", "copy(to, from)", content},
    {"x = a - b", "x = b - a", content},
    {"the dog bit the man", "the man bit the dog", content},
    {"/build/x/a /build/x/b /build/x/c", "/build/x/c /build/x/a /build/x/b", "item-order:item-order"},
    {"[\n\"a\",\n\"b\"\n]\n", "[\n\"b\",\n\"a\"\n]\n", "line-order:item-order"},
    {"a,\nb\n", "a\nb\n", content},
    {"on 2024-03-04\non 2025-10-11\n", "on 2025-10-11\non 2024-03-04\n", "line-order:line-order"},
    {"Bee\nDog\nant\ncow\n", "ant\nBee\ncow\nDog\n", "line-order:locale"},
    {"one\ntwo\n", "one\r\ntwo\r\n", "line-endings:line-endings"},
    {"one\ntwo\n", "one\ntwo", content},
    {"one\n", "one \r\n", content},
};

const std::vector<Case> mixtures{
    {"in /build/one/x on 2024-03-04", "in /srv/job/7/x on 2025-10-11", date + " " + path},
    {"made on 2024-03-04, limit 10", "made on 2025-10-11, limit 20", content + " " + date},
    {"made 2024-03-04\nend\n", "made 2025-10-11\nnew line\nend\n", content + " " + date},
    {"fixed the parser on 2024-03-04", "see you again after 2025-10-11", content},
    {"2024-03-04\n", "2025-10-11\r\n", date + " line-endings:line-endings"},
    {std::string("\xFF\xFE"
                 "2\0"
                 "0\0"
                 "2\0"
                 "4\0"
                 "-\0"
                 "0\0"
                 "3\0"
                 "-\0"
                 "0\0"
                 "4\0",
                 22),
     std::string("\xFF\xFE"
                 "2\0"
                 "0\0"
                 "2\0"
                 "5\0"
                 "-\0"
                 "1\0"
                 "0\0"
                 "-\0"
                 "1\0"
                 "1\0",
                 22),
     date},
};

std::string record(const std::string& text, u32 number, bool with_size = false) {
  std::string bytes("\x01\0\0\0", 4);
  if (with_size) append<u32>(bytes, text.size() + 40);
  bytes += std::string(16, '\x02');
  append<u16>(bytes, text.size(), big);
  bytes += text + std::string(6, '\x03');
  append<u32>(bytes, number);
  return bytes + std::string(20, '\x04');
}

std::string row(u64 leftover) {
  std::string bytes("north\0\0\0", 8);
  append<u64>(bytes, leftover);
  return bytes;
}

// Two paddings in a row, as GCC 14 leaves them on Arm.
std::string padded(const std::string& file, size_t after_file, size_t after_text, const std::string& text) {
  return std::string(8, '\x01') + file + std::string(after_file, '\0') + text + std::string(after_text, '\0') +
         std::string("first name\0\0second name\0the second file\0not positive\0", 53);
}

std::string after_instruction(u32 word, const std::string& text) {
  std::string bytes(8, '\x01');
  append<u32>(bytes, word);
  return bytes + record(text, 7);
}

const std::vector<Case> binaries{
    {padded("/build/one/a.c", 4, 2, "some more text"), padded("/build/longer/a.c", 1, 6, "some more text"),
     "layout? " + path},
    {padded("/build/one/a.c", 4, 2, "some more text"), padded("/build/longer/a.c", 1, 6, "some more test"),
     content + " " + path},
    // AArch64's ADR, whose target has moved by as much as the path has grown, or which also names another register.
    {after_instruction(0x300001C0, "/build/one/a.c"), after_instruction(0x70000200, "/build/second-longer/a.c"),
     "layout? " + path},
    {after_instruction(0x300001C0, "/build/one/a.c"), after_instruction(0x70000201, "/build/second-longer/a.c"),
     content + " " + path},
    {record("/build/one/a.c", 7), record("/build/longer/a.c", 7), path},
    {record("/build/one/a.c", 7, true), record("/build/longer/a.c", 7, true), "layout? " + path},
    {record("/build/one/a.c", 7), record("/build/longer/a.c", 99), content + " " + path},
    {record("built 2024-03-04", 7), record("built 2025-10-11", 8), content + " " + date},
    {record("text", 1709528767), record("text", 1760184794), "time:timestamp?"},
    {record("text", 70000), record("text", 90000), content},
    {row(0x7FFD12345678), row(0x7FFC9ABCDEF0), "uninitialized:uninitialized?"},
    {row(0x12345678), row(0x9ABCDEF0), content},
};

INSTANTIATE_TEST_SUITE_P(Times, Rules, testing::ValuesIn(times));
INSTANTIATE_TEST_SUITE_P(Surroundings, Rules, testing::ValuesIn(surroundings));
INSTANTIATE_TEST_SUITE_P(Randomness, Rules, testing::ValuesIn(randomness));
INSTANTIATE_TEST_SUITE_P(Orders, Rules, testing::ValuesIn(orders));
INSTANTIATE_TEST_SUITE_P(Mixtures, Rules, testing::ValuesIn(mixtures));
INSTANTIATE_TEST_SUITE_P(Binaries, Rules, testing::ValuesIn(binaries));

// A baseline relies on this: beside a known difference, no other byte can change unnoticed.
TEST(Honesty, AnyOtherByteLeavesSomethingThatNoBaselineAccepts) {
  const auto text = [](const std::string& day) { return "first line\nbuilt " + day + "; limit=10\nlast line\n"; };
  const auto data = [](const std::string& day) { return record("built " + day + "; limit=10", 7); };
  for (const auto& [a, b] :
       {std::pair(text("2024-03-04"), text("2025-10-11")), std::pair(data("2024-03-04"), data("2025-10-11"))}) {
    const size_t start = b.find("2025");
    for (size_t at = 0; at < b.size(); at = at + 1 == start ? start + 10 : at + 1) {
      std::string flipped = b;
      flipped[at] ^= 1;
      for (const std::string& changed :
           {flipped, b.substr(0, at) + b.substr(at + 1), b.substr(0, at) + '\0' + b.substr(at)})
        EXPECT_THAT(findings_of(a, changed), ContainsRegex("content|\\?")) << printable(changed);
    }
  }
}

TEST(Diff, KeepsAsManyItemsAsAnyEditCould) {
  std::mt19937 random(1);
  const auto items = [&] {
    std::vector<std::string_view> all(random() % 30);
    for (std::string_view& item : all) item = std::string_view("abcde").substr(random() % 5, 1);
    return all;
  };
  for (int round = 0; round < 300; ++round) {
    const auto a = items();
    const auto b = items();
    std::vector longest(a.size() + 1, std::vector<size_t>(b.size() + 1));
    for (size_t i = 0; i < a.size(); ++i) {
      for (size_t j = 0; j < b.size(); ++j)
        longest[i + 1][j + 1] = a[i] == b[j] ? longest[i][j] + 1 : std::max(longest[i][j + 1], longest[i + 1][j]);
    }
    size_t kept = 0;
    for_each_common(diff(a, b), a.size(), [&](size_t i, size_t j) { kept += a.at(i) == b.at(j) ? 1 : 1000; });
    EXPECT_EQ(kept, longest.back().back());
  }
}

}  // namespace
}  // namespace canon::test
