#include "rebuild/rebuild.h"

#include "rebuild/planner.h"
#include "rebuild/sightings.h"
#include "verifier/compare/verify.h"

namespace canon {
namespace {

std::vector<Planner::Question> questions_about(const Report& report) {
  std::vector<Planner::Question> questions;
  questions.reserve(report.findings.size());
  for (const Finding& finding : report.findings) {
    const bool has_open_cause = finding.because && !report.findings[*finding.because].is_accepted;
    // A long build reaches the same step a second earlier or later each time, which would look like chance.
    questions.push_back({!finding.is_accepted && !has_open_cause,
                         finding.cause == Cause::timestamp ? variation_named("time") : VariationSet()});
  }
  return questions;
}

// An effect that the builds say nothing clear about has the trigger of its cause.
void name_triggers(const Planner& planner, Report& report) {
  for (size_t i = 0; i < report.findings.size(); ++i) {
    Planner::Answer answer = planner.answer(i);
    if (answer.kind == Trigger::Kind::unclear || answer.kind == Trigger::Kind::unfinished)
      answer = planner.answer(report.root_of(i));
    if (!report.findings[i].is_accepted) report.findings[i].trigger = {answer.kind, names_of(answer.variations)};
  }
}

}  // namespace

Rebuilt rebuild(Builder& builder, size_t most_builds, const Policy& policy,
                const std::function<void(Report&)>& accept) {
  const BuildRequest& request = builder.request();
  const VariationSet varied = builder.conditions().varied();
  const std::string first = builder.build({});
  Rebuilt result{verify(first, builder.build(varied), policy), {}};
  Report& report = result.report;
  accept(report);
  const std::vector<Planner::Question> questions = questions_about(report);
  if (std::ranges::any_of(questions, &Planner::Question::is_worth_builds)) {
    Planner planner(varied, questions);
    try {
      for (std::optional<VariationSet> on; builder.builds() < most_builds && (on = planner.next_build());) {
        if (builder.builds() == 2) request.say("the artifacts differ; further builds look for the triggers");
        planner.record(*on, sightings(report.findings, verify(first, builder.build(*on), policy).findings));
      }
    } catch (const BuildFailure& failure) {
      result.failure = failure;
    }
    name_triggers(planner, report);
  }
  report.command = Report::Command::rebuild;
  report.builds = builder.builds();
  report.varied = names_of(varied);
  report.not_varied = builder.conditions().not_varied();
  report.directory = request.source;
  if (!request.keep) std::tie(report.a, report.b) = std::pair("build 1", "build 2");
  return result;
}

}  // namespace canon
