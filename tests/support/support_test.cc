#include <atomic>

#include "support/calendar.h"
#include "support/file.h"
#include "support/parallel.h"
#include "support/path.h"
#include "support/text.h"
#include "tests/kit.h"

namespace canon::test {
namespace {

TEST(Blobs, ReadAcrossPieces) {
  const Blob rope = Blob::join({Blob("abc"), Blob::zeros(2), Blob("def")});
  EXPECT_EQ(rope.slice(2, 4).str(), std::string("c\0\0d", 4));
  EXPECT_EQ(rope.patched(2, "1234").str(), "ab1234ef");
  EXPECT_THROW(rope.slice(7, 2), Malformed);
  EXPECT_THROW(rope.slice(2, UINT64_MAX), Malformed);
}

TEST(Spools, MoveToDiskPastTheMemoryBudget) {
  Spool spool;
  for (char c = 1; c <= 100; ++c) spool.write(std::string(mib, c));
  const Blob all = spool.finish();
  EXPECT_FALSE(Blob::memory_allows(mib));
  EXPECT_EQ(all.read(99 * mib - 1, 2), "\x63\x64");
}

TEST(Allowances, NameTheirFlag) {
  Allowance allowance(10);
  allowance.spend(10);
  EXPECT_THAT([&] { allowance.spend(1); }, testing::ThrowsMessage<PastLimit>(HasSubstr("--max-size")));
}

TEST(ParallelLoops, NestAndReportTheFirstError) {
  set_jobs(4);
  std::atomic<size_t> sum = 0;
  parallel_for(30, [&](size_t i) { parallel_for(30, [&](size_t j) { sum += i * j; }); });
  EXPECT_EQ(sum, 435 * 435);
  const auto fail_from_seven = [](size_t i) {
    if (i >= 7) throw Failure(std::to_string(i));
  };
  EXPECT_THAT([&] { parallel_for(100, fail_from_seven); }, testing::ThrowsMessage<Failure>("7"));
}

TEST(Paths, SortByComponent) {
  EXPECT_TRUE(tree_order("a/z", "a-b"));
  EXPECT_EQ(clean_path("./a//b/./"), "a/b");
  EXPECT_FALSE(is_inside("ab/c", "a"));
}

TEST(Text, ControlsAndInvalidBytesBecomeEscapes) { EXPECT_EQ(printable("é\x1B[m\xFF"), "é\\x1b[m\\xff"); }

TEST(Dates, IgnoreTheZoneOfTheMachine) {
  EXPECT_EQ(parse_mail_date("Tue, 14 Nov 2023 23:13:20 +0100"), 1700000000);
  EXPECT_EQ(format_time(1700000000), "2023-11-14 22:13:20 UTC");
}

TEST(Layers, IncludeOnlyWhatLiesBelow) {
  const std::vector<std::string> layers{"support", "formats", "normalizers", "verifier", "cli", "tests"};
  for (size_t layer = 0; layer + 1 < layers.size(); ++layer) {
    for (const TreeEntry& entry : list_tree(source_path(layers[layer]))) {
      if (entry.kind != FileKind::regular) continue;
      const std::string text = contents(source_path(join_path(layers[layer], entry.name)));
      for (const std::string& above : std::span(layers).subspan(layer + 1)) {
        EXPECT_FALSE(contains(text, "#include \"" + above + "/")) << layers[layer] << "/" << entry.name;
      }
    }
  }
}

}  // namespace
}  // namespace canon::test
