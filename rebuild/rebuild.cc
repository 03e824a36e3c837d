#include "rebuild/rebuild.h"

#include "rebuild/planner.h"
#include "rebuild/sightings.h"
#include "support/os/file.h"
#include "support/text/path.h"
#include "support/text/regex.h"
#include "support/text/text.h"
#include "verifier/compare/verify.h"
#include "verifier/detect/usual_findings.h"

namespace canon {
namespace {

// The verifier takes any bare number of ten digits for a likely time. A checksum or a random number fits no clock.
void withdraw_false_times(const Site& site, Report& report) {
  const std::string rule = usual_finding(ValueKind::unix_time).rule;
  const auto is_a_time = [&](const WordChange& change) {
    return has_been_on_a_clock(site, static_cast<i64>(parse_number(change.second.substr(0, 10)).value_or(0)));
  };
  for (Finding& finding : report.findings) {
    if (finding.rule != rule || finding.certainty != Certainty::likely || std::ranges::any_of(finding.words, is_a_time))
      continue;
    finding.cause = Cause::content;
    finding.summary = "a number differs, and it is not the time of the build";
    finding.fix = usual_fix(finding.cause);
  }
}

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

// To the verifier, another home directory looks like another build directory. The rule stays, since baselines name it.
void tell_home_from_build_path(Report& report) {
  const Finding usual = usual_finding(ValueKind::home);
  for (Finding& finding : report.findings) {
    if (finding.cause == Cause::build_path && finding.trigger &&
        finding.trigger->variations == std::vector<std::string>{"home"})
      std::tie(finding.cause, finding.summary, finding.fix) = std::tie(usual.cause, usual.summary, usual.fix);
  }
}

// The user knows the source's path, but not those of its copies.
Policy with_paths_of_copies(Policy policy, const Builder& builder) {
  for (const std::string& mapping : policy.path_map.arguments()) {
    const size_t equals = mapping.rfind('=');
    const std::string old = real_path(mapping.substr(0, equals));
    if (!is_inside(old, builder.source())) continue;
    for (const std::string& copy : builder.build_directories())
      policy.path_map.add(copy + old.substr(builder.source().size()) + mapping.substr(equals));
  }
  return policy;
}

void name_source_in_fixes(const Builder& builder, Report& report) {
  static const Regex two_maps(R"((--map-path \S+) --map-path \S+)");
  const std::set<std::string> copies = builder.build_directories();
  for (Finding& finding : report.findings) {
    const std::string old = finding.fix;
    for (const std::string& copy : copies) finding.fix = replace_all(finding.fix, copy, "$PWD");
    if (finding.fix != old) two_maps.replace_all(finding.fix, R"(\1)");
  }
}

}  // namespace

Rebuilt rebuild(Builder& builder, size_t most_builds, const Policy& given,
                const std::function<void(Report&, const Policy&)>& accept) {
  const Policy policy = with_paths_of_copies(given, builder);
  const BuildRequest& request = builder.request();
  const VariationSet varied = builder.conditions().varied();
  const std::string first = builder.build({});
  Rebuilt result{verify(first, builder.build(varied), policy), {}};
  Report& report = result.report;
  accept(report, policy);
  withdraw_false_times(builder.conditions().site(), report);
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
    tell_home_from_build_path(report);
  }
  name_source_in_fixes(builder, report);
  report.command = Report::Command::rebuild;
  report.builds = builder.builds();
  report.varied = names_of(varied);
  report.not_varied = builder.conditions().not_varied();
  report.directory = request.source;
  if (!request.keep) std::tie(report.a, report.b) = std::pair("build 1", "build 2");
  return result;
}

}  // namespace canon
