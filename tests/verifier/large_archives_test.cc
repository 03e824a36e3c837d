// Archives with so many members that the engine takes turns and spools their descriptions.
#include <fmt/core.h>

#include "support/bytes/spool.h"
#include "tests/kit.h"

namespace canon::test {
namespace {

using LargeArchives = InDirectory;

TEST_F(LargeArchives, GetTheSameExplanationAsSmallOnes) {
  const auto explain = [](u64 members) {
    sh(fmt::format(R"(for side in a b; do mkdir -p $side; py '
with zipfile.ZipFile(side + "/p.zip", "w") as archive:
    for number in pick(range({0}), reversed(range({0}))):
        entry = zipfile.ZipInfo("%06d" % number, pick((2020, 1, 1, 0, 0, 0), (2021, 1, 1, 0, 0, 0)))
        entry.external_attr = (pick(0o644, 0o755) if number == 1 else 0o644) << 16
        archive.writestr(entry, side if number == 2 else "same")
    archive.writestr("only-" + side, side * 9)
'; done)",
                   members));
    return attempt("canon verify -j2 a/p.zip b/p.zip").out;
  };
  const std::string small = explain(5);
  for (const char* text : {"000001", "0755", "000002", "only-a", "only-b", "zip.mtime", "zip.order"})
    EXPECT_THAT(small, HasSubstr(text));
  EXPECT_EQ(explain(many_members + 1), small);
}

}  // namespace
}  // namespace canon::test
