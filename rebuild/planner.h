// Chooses the builds that show which variations trigger each finding.
//
// Build 1 has all variations off, and each later build is compared with it. Build 2 has all of them on. Then each
// variation is on in its own half of a few builds, such as 3 of 6. A finding with one trigger shows in exactly that
// half. No half lies within another, so two triggers cannot pass for one. One more build checks the answers.
//
// A finding that fits no half gets a repeat of build 1, which tells chance from several triggers. Further builds then
// test the variations that are still suspected, half of them at a time.
#pragma once

#include "rebuild/variation_set.h"
#include "verifier/model/finding.h"

namespace canon {

class Planner {
 public:
  struct Question {
    bool is_worth_builds = true;
    // This variation is the answer if the finding shows whenever it is on, whatever happens in other builds.
    VariationSet presumed = {};
  };
  struct Answer {
    Trigger::Kind kind;
    VariationSet variations;
    bool operator==(const Answer&) const = default;
  };

  // There is one question for each finding of build 2.
  Planner(VariationSet varied, std::vector<Question> questions);

  // The variations that are on in the next build. None when all is known.
  std::optional<VariationSet> next_build();
  // For each finding, whether that build shows it.
  void record(VariationSet on, const std::vector<bool>& shows);
  Answer answer(size_t finding) const;

 private:
  struct Search {
    Answer answer;
    std::optional<VariationSet> next_build = {};
  };
  Search search(size_t finding) const;
  std::optional<Search> search_as(Trigger::Kind kind, size_t finding) const;

  VariationSet varied_;
  std::vector<Question> questions_;
  std::vector<VariationSet> halves_;
  std::vector<VariationSet> builds_;
  std::vector<std::vector<bool>> shows_;  // by build, then by finding
  bool has_repeated_first_ = false;
  bool has_checked_ = false;
};

}  // namespace canon
