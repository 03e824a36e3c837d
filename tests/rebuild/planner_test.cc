// The planner against a fake builder, whose findings have known triggers.
#include "rebuild/planner.h"

#include <random>

#include "tests/kit.h"

namespace canon::test {
namespace {

using enum Trigger::Kind;
using Truth = Planner::Answer;

class Planning : public testing::Test {
 protected:
  // Returns the number of builds. A finding of the kind `unclear` shows in half of them at random.
  size_t plan(VariationSet varied, const std::vector<Truth>& truths, VariationSet presumed = {}) {
    Planner planner(varied, std::vector(truths.size(), Planner::Question{true, presumed}));
    size_t builds = 2;
    for (; const std::optional<VariationSet> on = planner.next_build(); ++builds) {
      EXPECT_TRUE((*on & ~varied).none());
      std::vector<bool> shows;
      shows.reserve(truths.size());
      for (const auto& [kind, triggers] : truths) {
        shows.push_back(kind == any   ? (*on & triggers).any()
                        : kind == all ? (*on & triggers) == triggers
                                      : kind == chance || random_() % 2 == 0);
      }
      planner.record(*on, shows);
    }
    answers_.clear();
    for (size_t i = 0; i < truths.size(); ++i) answers_.push_back(planner.answer(i));
    return builds;
  }

  VariationSet some_of(VariationSet among, size_t count) {
    while (among.count() > count) among.reset(random_() % among.size());
    return among;
  }

  const VariationSet everything_ = ~VariationSet();
  std::mt19937 random_{15};  // NOLINT(bugprone-random-generator-seed)
  std::vector<Truth> answers_;
};

TEST_F(Planning, SingleTriggersAndChanceTakeAtMostNineBuilds) {
  for (int round = 0; round < 300; ++round) {
    const VariationSet varied = some_of(everything_, 1 + random_() % 13);
    std::vector<Truth> truths(1 + random_() % 20);
    for (Truth& truth : truths) truth = random_() % 8 == 0 ? Truth{chance, {}} : Truth{any, some_of(varied, 1)};
    ASSERT_LE(plan(varied, truths), 9U) << varied;
    ASSERT_EQ(answers_, truths) << varied;
  }
}

TEST_F(Planning, FewerVariationsTakeFewerBuilds) {
  EXPECT_EQ(plan(0b1, {{any, 0b1}}), 3U);
  EXPECT_EQ(plan(0b101, {{any, 0b100}}), 5U);
  EXPECT_EQ(plan(0, {{chance, {}}}), 2U);
}

TEST_F(Planning, NamesBothTriggersOfEveryPair) {
  for (const Trigger::Kind kind : {any, all}) {
    for (size_t i = 0; i < everything_.size(); ++i) {
      for (size_t j = 0; j < i; ++j) {
        const std::vector<Truth> truths{{kind, VariationSet().set(i).set(j)}};
        ASSERT_LE(plan(everything_, truths), 20U) << truths[0].variations;
        ASSERT_EQ(answers_, truths) << truths[0].variations;
      }
    }
  }
}

TEST_F(Planning, NamesAnyMixOfTriggers) {
  for (int round = 0; round < 200; ++round) {
    const VariationSet varied = some_of(everything_, 2 + random_() % 12);
    std::vector<Truth> truths(1 + random_() % 6);
    for (Truth& truth : truths) {
      const VariationSet triggers = some_of(varied, random_() % 6);
      truth = {triggers.none() ? chance : triggers.count() > 1 && random_() % 3 == 0 ? all : any, triggers};
    }
    plan(varied, truths);
    ASSERT_EQ(answers_, truths) << varied;
  }
}

TEST_F(Planning, UsuallyBlamesNoVariationForTheTossOfACoin) {
  int blamed = 0;
  for (int round = 0; round < 1000; ++round) {
    plan(everything_, {{unclear, {}}});
    blamed += answers_[0].variations.any() ? 1 : 0;
  }
  EXPECT_LT(blamed, 300);
}

TEST_F(Planning, APresumedTriggerStandsOnlyIfTheFindingShowsWheneverItIsOn) {
  EXPECT_EQ(plan(everything_, {{chance, {}}, {any, 0b100}}, 0b10), 9U);
  EXPECT_EQ(answers_, (std::vector<Truth>{{any, 0b10}, {any, 0b100}}));
}

TEST_F(Planning, ASearchThatIsCutShortNamesItsSuspects) {
  Planner planner(0b1111, {{}});
  planner.record(0b0011, {false});
  EXPECT_EQ(planner.answer(0), (Truth{unfinished, 0b1100}));
}

}  // namespace
}  // namespace canon::test
