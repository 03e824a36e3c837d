// The laws, over every fixture and the whole registry.
#include "tests/laws.h"

#include "normalizers/engine/registry.h"
#include "support/os/parallel.h"
#include "tests/fixtures.h"
#include "workspace/in_place.h"

namespace canon::test {
namespace {

Blob output_of(const Fixture& fixture, char side, Profile profile, const std::vector<std::string>& skip = {}) {
  return normalized(fixture.bytes(side), fixture.file_name(), fixture.policy(profile, skip)).output;
}

bool converges(const Fixture& fixture, Profile profile, const std::vector<std::string>& skip = {}) {
  return output_of(fixture, 'a', profile, skip) == output_of(fixture, 'b', profile, skip);
}

class Noise : public OnFixture {};

TEST_P(Noise, Converges) {
  ASSERT_FALSE(GetParam().bytes('a') == GetParam().bytes('b')) << "the fixture has no noise";
  EXPECT_TRUE(converges(GetParam(), Profile::compare));
  EXPECT_EQ(converges(GetParam(), Profile::ship), GetParam().setting("ship") != "differs");
}

TEST_P(Noise, NeedsItsPasses) {
  const bool ships = GetParam().setting("ship") != "differs";
  for (const std::string& pass : GetParam().words("needs")) {
    EXPECT_FALSE(converges(GetParam(), Profile::compare, {pass}) &&
                 (!ships || converges(GetParam(), Profile::ship, {pass})))
        << pass << " is not needed";
  }
}

TEST_P(Noise, IsPreserved) {
  const std::string before = GetParam().observe(GetParam().bytes('b'));
  EXPECT_NE(before, "");
  EXPECT_EQ(GetParam().observe(output_of(GetParam(), 'b', Profile::ship)), before);
}

TEST_P(Noise, IsLosslessAndIdempotent) {
  for (const char side : {'a', 'b'})
    EXPECT_EQ(find_broken_law(GetParam().bytes(side), GetParam().file_name(), side == 'b'), "");
}

TEST_P(Noise, IsTheSameOnAnyNumberOfThreads) {
  set_jobs(1);
  const Blob alone = output_of(GetParam(), 'a', Profile::ship);
  set_jobs(7);
  EXPECT_TRUE(output_of(GetParam(), 'a', Profile::ship) == alone);
}

INSTANTIATE_TEST_SUITE_P(Fixtures, Noise, testing::ValuesIn(fixtures("noise")), fixture_test_name);

class Real : public OnFixture {};

TEST_P(Real, StaysDifferent) {
  EXPECT_FALSE(converges(GetParam(), Profile::ship));
  EXPECT_FALSE(converges(GetParam(), Profile::compare));
}

INSTANTIATE_TEST_SUITE_P(Fixtures, Real, testing::ValuesIn(fixtures("real")), fixture_test_name);

class Kept : public OnFixture {};

TEST_P(Kept, StaysAsItIsAndSaysWhy) {
  sh("cp -r '" + GetParam().directory('a') + "' directory");
  std::string reasons;
  normalize_in_place({"directory"}, GetParam().policy(Profile::ship), {}, [&](const FileResult& result) {
    for (const Notice& notice : result.notices) reasons += notice.reason + "\n";
  });
  EXPECT_THAT(reasons, HasSubstr(GetParam().required_setting("reason")));
  EXPECT_TRUE(read_file("directory/" + GetParam().file_name()) == GetParam().bytes('a'));
}

INSTANTIATE_TEST_SUITE_P(Fixtures, Kept, testing::ValuesIn(fixtures("kept")), fixture_test_name);

TEST(Laws, SeeAResultThatItsSecondReadingRejected) {
  Node node;
  node.notices.push_back({Notice::Kind::bug, {}, "libarchive disagrees", {}, {}});
  EXPECT_THAT(find_bug(node), HasSubstr("libarchive disagrees"));
}

class SecondReading : public InDirectory {};

// Another artifact of the same format stands for the output of a broken writer.
TEST_F(SecondReading, RejectsTheOutputOfABrokenWriter) {
  sh(R"(for name in x y; do echo "int $name;" >$name.c; tar cf $name.tar $name.c; zip -q $name.zip $name.c
          echo $name.c | cpio -o -H newc --quiet >$name.cpio; gcc -shared $name.c -o $name.so
          rm -rf root; mkdir -p root/opt/demo; cp $name.c root/opt/demo; make_rpm $name.rpm; make_deb $name.deb; done)");
  for (const std::string extension : {"tar", "zip", "cpio", "so", "deb", "rpm"}) {
    const Blob input = read_file("x." + extension);
    const std::unique_ptr<Document> document =
        find_handler(input, "", current_form)->read(input, {Policy(), ""}, SizeBudget::unlimited());
    EXPECT_NO_THROW(document->confirm(input, input)) << extension;
    EXPECT_THROW(document->confirm(input, read_file("y." + extension)), Bug) << extension;
  }
}

TEST(Registry, EveryPassHasAFixtureThatNeedsIt) {
  std::set<std::string, std::less<>> needed;
  for (const Fixture& fixture : fixtures("noise")) {
    for (const std::string& pass : fixture.words("needs")) needed.insert(pass);
  }
  for (const PassInfo& pass : all_passes()) EXPECT_TRUE(needed.contains(pass.name)) << pass.name;
}

TEST(Registry, EveryPassIsInTheManual) {
  const std::string manual = sh(R"(cat "$source"/docs/reference/{passes.md,formats/*.md})");
  for (const PassInfo& pass : all_passes()) EXPECT_THAT(manual, HasSubstr("`" + std::string(pass.name) + "`"));
}

}  // namespace
}  // namespace canon::test
