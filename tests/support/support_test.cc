#include <atomic>

#include "support/bytes/scratch.h"
#include "support/os/file.h"
#include "support/os/parallel.h"
#include "support/permute.h"
#include "support/text/calendar.h"
#include "support/text/path.h"
#include "support/text/text.h"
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

TEST(Blobs, FindTheFirstDifferenceInAnyKindOfStore) {
  const Blob whole(std::string(300 * kib, 'x'));
  for (const u64 at : {u64{0}, u64{5}, 128 * kib - 1, 128 * kib, 300 * kib - 1}) {
    const Blob patched = whole.patched(at, "y");
    for (const Blob& changed : {patched, patched.loaded(), spill(patched)}) {
      for (const Blob& same : {whole, whole.patched(7, "x"), spill(whole)}) {
        EXPECT_EQ(common_prefix(changed, same), at);
        EXPECT_EQ(common_prefix(same, changed), at);
        EXPECT_EQ(common_prefix(same, whole.from(1)), whole.size() - 1);
      }
    }
  }
}

TEST(Blobs, DifferWhenTheirSharedPiecesHaveMoved) {
  const Blob whole("abcd");
  EXPECT_EQ(common_prefix(Blob::join({whole.slice(0, 1), whole.slice(2, 2), whole.slice(1, 1)}), whole), 1U);
}

TEST(Spools, MoveToDiskPastTheMemoryBudget) {
  Spool spool;
  for (char c = 1; c <= 100; ++c) spool.write(std::string(mib, c));
  const Blob all = spool.finish();
  EXPECT_FALSE(Blob::memory_allows(mib));
  EXPECT_EQ(all.read(99 * mib - 1, 2), "\x63\x64");
}

TEST(Scratch, KeepsSmallPiecesApartPastTheMemoryBudget) {
  const Blob ballast(std::string(64 * mib, 'x'));
  const auto text = [](size_t number) { return fmt::format("{:>{}}", number, number % 300); };
  std::vector<Blob> pieces(3000);
  for (size_t i = 0; i < pieces.size(); ++i) pieces[i] = keep(text(i));
  EXPECT_FALSE(pieces[0].in_memory());
  for (size_t i = 0; i < pieces.size(); ++i) ASSERT_EQ(pieces[i].str(), text(i));
}

TEST(Permutations, PickAnyOrderAndAnySubset) {
  std::vector<size_t> order{0, 1, 2, 3, 4};
  do {
    for (const size_t count : {3U, 5U}) {
      const std::vector<size_t> picked(order.begin(), order.begin() + static_cast<std::ptrdiff_t>(count));
      std::vector<size_t> items{0, 1, 2, 3, 4};
      permute(items, picked);
      ASSERT_EQ(items, picked);
    }
  } while (std::ranges::next_permutation(order).found);
}

TEST(SizeBudgets, NameTheirFlag) {
  SizeBudget budget(10);
  budget.spend(10);
  EXPECT_THAT([&] { budget.spend(1); }, testing::ThrowsMessage<LimitExceeded>(HasSubstr("--max-size")));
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
  const std::vector<std::string_view> paths{"a0", "a.", "a", "\xC3\xA9", {"a\0", 2}, "a/z", "", ".", "a", "-"};
  EXPECT_THAT(in_tree_order(paths.size(), [&](size_t i) { return paths[i]; }),
              testing::ElementsAre(7, 6, 9, 2, 8, 5, 4, 1, 0, 3));
  EXPECT_EQ(clean_path("./a//b/./"), "a/b");
  EXPECT_FALSE(is_inside("ab/c", "a"));
}

TEST(Text, ControlsAndInvalidBytesBecomeEscapes) { EXPECT_EQ(printable("é\x1B[m\xFF"), "é\\x1b[m\\xff"); }

TEST(Dates, IgnoreTheZoneOfTheMachine) {
  EXPECT_EQ(parse_mail_date("Tue, 14 Nov 2023 23:13:20 +0100"), 1700000000);
  EXPECT_EQ(format_time(1700000000), "2023-11-14 22:13:20 UTC");
}

// The first entry that a path starts with gives the directories from which the file may include, besides that entry.
const std::vector<std::pair<std::string, std::vector<std::string>>> layers{
    {"support/", {}},
    {"formats/codecs/", {"support/"}},
    {"formats/package/", {"support/", "formats/codecs/", "formats/archive/"}},
    {"formats/archive/", {"support/", "formats/codecs/"}},
    {"formats/binary/", {"support/", "formats/codecs/"}},
    {"formats/document/", {"support/", "formats/codecs/"}},
    {"normalizers/package/",
     {"support/", "formats/", "normalizers/engine/", "normalizers/shared/", "normalizers/archive/",
      "normalizers/linked/list_format.h"}},
    {"normalizers/archive/", {"support/", "formats/", "normalizers/engine/", "normalizers/shared/"}},
    {"normalizers/binary/",
     {"support/", "formats/", "normalizers/engine/", "normalizers/shared/", "normalizers/linked/"}},
    {"normalizers/java/",
     {"support/", "formats/", "normalizers/engine/", "normalizers/shared/", "normalizers/archive/"}},
    {"normalizers/document/",
     {"support/", "formats/", "normalizers/engine/", "normalizers/shared/", "normalizers/archive/"}},
    {"normalizers/", {"support/", "formats/"}},
    {"workspace/", {"support/", "formats/", "normalizers/engine/", "normalizers/shared/", "normalizers/linked/"}},
    {"loader/", {"support/", "formats/"}},
    {"verifier/",
     {"support/", "formats/", "normalizers/engine/", "normalizers/shared/", "normalizers/linked/", "workspace/",
      "loader/"}},
    {"preload/", {}},
    {"rebuild/", {"support/", "formats/", "normalizers/engine/", "verifier/", "preload/settings.h"}},
    {"cli/framework/", {"support/", "formats/", "normalizers/engine/", "workspace/"}},
    {"cli/", {"support/", "formats/", "normalizers/engine/", "workspace/", "loader/", "verifier/", "rebuild/"}},
};

// The linker would merge the functions of two such types, and say nothing.
TEST(Layers, DefineNoTypeTwice) {
  EXPECT_EQ(
      sh(R"(cd "$source"; find support formats normalizers workspace loader verifier rebuild cli -name '*.h' -exec awk '
                    /^namespace canon/ { space = $2 } /^(struct|class) .*\{/ { print space, $2 }' {} + | sort | uniq -d)"),
      "");
}

TEST(Layers, IncludeOnlyWhatLiesBelow) {
  for (const char* top :
       {"support", "formats", "normalizers", "workspace", "loader", "verifier", "preload", "rebuild", "cli"}) {
    for (const TreeEntry& entry : list_tree(source_path(top))) {
      if (entry.kind != FileKind::regular) continue;
      const std::string path = join_path(top, entry.name);
      const auto layer = std::ranges::find_if(layers, [&](const auto& one) { return path.starts_with(one.first); });
      ASSERT_NE(layer, layers.end()) << path << " lies in no layer";
      const std::string text = contents(source_path(path));
      for (std::string_view line : split(text, '\n')) {
        if (take_until(line, '"') != "#include ") continue;
        const auto is_prefix = [&](const std::string& directory) { return line.starts_with(directory); };
        EXPECT_TRUE(is_prefix(layer->first) || std::ranges::any_of(layer->second, is_prefix)) << path << ": " << line;
      }
    }
  }
}

}  // namespace
}  // namespace canon::test
