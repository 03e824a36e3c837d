#include "rebuild/planner.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace canon {
namespace {

using enum Trigger::Kind;

// Different sets of half the builds, as bits. Each is followed by its rotations, which keeps the builds equally busy.
std::vector<unsigned> all_halves(unsigned builds) {
  const unsigned end = 1U << builds;
  std::vector<unsigned> halves;
  for (unsigned first = 0; first < end; ++first) {
    if (static_cast<unsigned>(std::popcount(first)) != builds / 2) continue;
    for (unsigned half = first; std::ranges::count(halves, half) == 0; half = (2 * half + (2 * half) / end) % end)
      halves.push_back(half);
  }
  return halves;
}

std::vector<VariationSet> builds_by_halves(VariationSet varied) {
  unsigned count = 0;
  while (all_halves(count).size() < varied.count()) ++count;
  const std::vector<unsigned> halves = all_halves(count);
  std::vector<VariationSet> builds(count);
  for (size_t variation = 0, used = 0; variation < varied.size(); ++variation) {
    if (!varied[variation]) continue;
    for (unsigned build = 0; build < count; ++build) builds[build][variation] = ((halves[used] >> build) & 1U) != 0;
    ++used;
  }
  return builds;
}

VariationSet half_of(VariationSet variations) {
  const size_t wanted = variations.count() / 2;
  for (size_t i = 0; variations.count() > wanted; ++i) variations.reset(i);
  return variations;
}

}  // namespace

Planner::Planner(VariationSet varied, std::vector<Question> questions)
    : varied_(varied), questions_(std::move(questions)), halves_(builds_by_halves(varied)) {
  record({}, std::vector(questions_.size(), false));
  record(varied, std::vector(questions_.size(), true));
}

void Planner::record(VariationSet on, const std::vector<bool>& shows) {
  has_repeated_first_ |= !builds_.empty() && on.none();
  builds_.push_back(on);
  shows_.push_back(shows);
}

// Assumes that any of some variations triggers the finding, or that it takes all of them. None if the builds refute
// that. The second case is the first with on and off swapped: switching off any of those variations hides the finding.
std::optional<Planner::Search> Planner::search_as(Trigger::Kind kind, size_t finding) const {
  const auto switched = [&](VariationSet on) { return kind == any ? on : varied_ & ~on; };
  const auto has_effect = [&](size_t build) { return shows_[build][finding] == (kind == any); };
  VariationSet suspects = varied_;
  for (size_t build = 0; build < builds_.size(); ++build) {
    if (!has_effect(build)) suspects &= ~switched(builds_[build]);
  }
  VariationSet proven;
  std::vector<VariationSet> with_a_trigger;
  for (size_t build = 0; build < builds_.size(); ++build) {
    if (!has_effect(build)) continue;
    const VariationSet present = with_a_trigger.emplace_back(suspects & switched(builds_[build]));
    if (present.none()) return std::nullopt;
    if (present.count() == 1) proven |= present;
  }
  if (proven == suspects) return Search{{kind, proven}};
  std::erase_if(with_a_trigger, [&](VariationSet present) { return (present & proven).any(); });
  const VariationSet trial = with_a_trigger.empty()
                                 ? suspects & ~proven
                                 : half_of(*std::ranges::min_element(with_a_trigger, {}, &VariationSet::count));
  return Search{{unfinished, suspects}, switched(trial)};
}

Planner::Search Planner::search(size_t finding) const {
  const VariationSet presumed = questions_[finding].presumed & varied_;
  bool is_as_presumed = presumed.any() && builds_.size() >= 2 + halves_.size();
  bool shows_in_repeat = false;
  for (size_t build = 0; build < builds_.size(); ++build) {
    is_as_presumed &= shows_[build][finding] || (builds_[build] & presumed).none();
    shows_in_repeat |= shows_[build][finding] && builds_[build].none();
  }
  if (is_as_presumed) return {{any, presumed}};
  if (shows_in_repeat) return {{chance, {}}};
  if (std::optional<Search> found = search_as(any, finding)) return *found;
  return search_as(all, finding).value_or(Search{{unclear, {}}});
}

Planner::Answer Planner::answer(size_t finding) const { return search(finding).answer; }

std::optional<VariationSet> Planner::next_build() {
  if (builds_.size() < 2 + halves_.size()) return halves_[builds_.size() - 2];
  VariationSet blamed;
  bool has_several_triggers = false;
  for (size_t finding = 0; finding < questions_.size(); ++finding) {
    if (!questions_[finding].is_worth_builds) continue;
    const auto [answer, next] = search(finding);
    if (answer.variations.count() != 1 && answer.kind != chance && !has_repeated_first_) return VariationSet();
    if (next) return next;
    blamed |= answer.variations;
    has_several_triggers |= answer.variations.count() > 1;
  }
  if (std::exchange(has_checked_, true) || (has_repeated_first_ && !has_several_triggers) || varied_.none())
    return std::nullopt;
  return varied_ & ~blamed;
}

}  // namespace canon
