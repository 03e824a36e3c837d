// The named values of a container or a format, such as a member's mode or a package's dependencies.
#include "normalizers/engine/registry.h"
#include "normalizers/shared/umask.h"
#include "support/text/regex.h"
#include "support/text/text.h"
#include "verifier/detect/detect.h"
#include "verifier/detect/line.h"
#include "verifier/detect/text.h"

namespace canon {
namespace {

bool is_opt_in(std::string_view name) {
  const auto pass = std::ranges::find(all_passes(), name, &PassInfo::name);
  return pass != all_passes().end() && pass->effect == Effect::changes_behaviour;
}

bool is_umask_difference(const Field& a, const Field& b) {
  return a.pass == umask_pass.name &&
         UmaskRemover::could_explain(parse_number(a.value, 8).value_or(0), parse_number(b.value, 8).value_or(0));
}

Blob as_lines(const std::string& value) { return Blob(value.empty() || value.ends_with('\n') ? value : value + "\n"); }

Finding plain_finding(const Field& a, const Field& b) {
  Finding finding(fmt::format("field.{}", cause_name(a.cause)), a.cause,
                  a.name + (a.name.ends_with("ies") ? " differ" : " differs"));
  finding.subject = a.name;
  finding.excerpts(a.value, b.value);
  return finding;
}

// Each cause gets its own finding, and the field's own cause stands for the rest.
Findings explain_values(const Field& a, const Field& b) {
  Findings findings = explain_text(as_lines(a.value), as_lines(b.value));
  if (findings.empty()) return {plain_finding(a, b)};
  for (Finding& finding : findings) {
    if (finding.cause != Cause::content) {
      finding.subject = fmt::format("{}: {}", a.name, finding.subject);
      finding.summary = fmt::format("{} differs: {}", a.name, replace_all(finding.summary, "the file ", "it "));
      finding.reach = Reach::nothing;
      continue;
    }
    Finding rest = plain_finding(a, b);
    if (contains(a.value, "\n") || contains(b.value, "\n")) rest.evidence = std::move(finding.evidence);
    rest.words = std::move(finding.words);
    finding = std::move(rest);
  }
  return findings;
}

// deb separates the items with commas, and rpm with newlines.
Finding explain_dependencies(const Field& a, const Field& b) {
  const auto items = [](const std::string& list) {
    std::vector<std::string> all;
    const std::string lines = replace_all(list, ",", "\n");
    for (const std::string_view item : split(lines, '\n')) all.emplace_back(trim(item));
    return all;
  };
  const auto own = [](std::vector<std::string> all, const std::vector<std::string>& others) {
    const std::set<std::string> known(others.begin(), others.end());
    std::erase_if(all, [&](const std::string& item) { return known.contains(item); });
    return all;
  };
  const std::vector<std::string> x = own(items(a.value), items(b.value));
  const std::vector<std::string> y = own(items(b.value), items(a.value));
  Finding finding = plain_finding(a, b);
  if (x.empty() && y.empty()) return finding;
  finding.evidence.clear();
  finding.sides(some_of(x, x.size()), some_of(y, y.size()));
  // A baseline that accepts another version must not accept that the dependency is gone.
  static const Regex version(R"(([<=>] ?)[0-9][^ )]*)");
  std::set<std::string> shapes;
  for (const auto* side : {&x, &y}) {
    std::string shape = side->empty() ? "none" : join(*side, ", ");
    version.replace_all(shape, R"(\1<version>)");
    shapes.insert(std::move(shape));
  }
  finding.subject += ": " + join(shapes, " or ");
  for (size_t i = 0; x.size() == y.size() && i < x.size(); ++i) finding.words.emplace_back(x[i], y[i]);
  return finding;
}

// A baseline that accepts one change of a mode or an owner must not accept any other, so the subject has the values.
Finding explain_permissions(const Field& a, const Field& b) {
  Finding finding = plain_finding(a, b);
  const auto [low, high] = std::minmax(a.value, b.value);
  finding.subject += fmt::format(": {} or {}", low, high);
  if (is_umask_difference(a, b))
    finding.fix = fmt::format("build with the same umask, or --enable {}", umask_pass.name);
  return finding;
}

// After a binary-only upload, the field Source gives the source's version in parentheses.
std::optional<Finding> explain_source(const Field& a, const Field& b) {
  const auto name = [](const Field& field) { return field.value.substr(0, field.value.find(" (")); };
  if (a.name != "Source" || !(a.value.ends_with(')') || b.value.ends_with(')'))) return std::nullopt;
  if (!a.value.empty() && !b.value.empty() && name(a) != name(b)) return std::nullopt;
  Finding finding = plain_finding(a, b);
  finding.rule = "debian.source-version";
  finding.follows = Follows::own_file;
  return finding;
}

Findings explain_by_cause(const Field& a, const Field& b) {
  if (std::optional<Finding> source = explain_source(a, b)) return {std::move(*source)};
  Finding finding = plain_finding(a, b);
  switch (a.cause) {
    case Cause::dependencies: return {explain_dependencies(a, b)};
    case Cause::permissions: return {explain_permissions(a, b)};
    case Cause::timestamp: finding.group = a.name; break;
    case Cause::version:
      finding.words.emplace_back(a.value, b.value);
      if (contains(a.value, "+b") || contains(b.value, "+b")) finding.summary += ", as after a binary-only upload";
      break;
    case Cause::toolchain:
    case Cause::content: return explain_values(a, b);
    default: break;
  }
  return {finding};
}

}  // namespace

Finding explain_missing(bool is_in_a) {
  Finding finding("member.missing", Cause::missing_file, is_in_a ? "only in A" : "only in B");
  finding.subject = finding.summary;
  finding.is_metadata = true;
  return finding;
}

Findings explain_field(const FieldDifference& difference, const Notice* declined) {
  if (difference.a == nullptr || difference.b == nullptr) return {explain_missing(difference.a != nullptr)};
  const Field& field = *difference.a;
  Findings findings = explain_by_cause(field, *difference.b);
  for (Finding& finding : findings) {
    finding.is_metadata = true;
    if (field.pass != umask_pass.name && is_opt_in(field.pass) && field.cause != Cause::member_order)
      finding.fix +=
          fmt::format("{}canon's option --enable {} takes it out", finding.fix.empty() ? "" : "; ", field.pass);
    if (declined == nullptr) continue;
    finding.note(declined->reason);
    if (!declined->hint.empty()) finding.fix += fmt::format(" ({})", declined->hint);
  }
  return findings;
}

}  // namespace canon
