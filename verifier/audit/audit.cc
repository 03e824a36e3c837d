// Each artifact is normalized in memory first. What the passes change is reported as noise, and only what they leave is
// searched, so that no date is reported twice.
#include "verifier/audit/audit.h"

#include "normalizers/engine/registry.h"
#include "support/os/parallel.h"
#include "support/text/path.h"
#include "support/text/text.h"
#include "verifier/audit/contents.h"
#include "verifier/audit/open.h"
#include "verifier/compare/upload.h"
#include "verifier/detect/detect.h"
#include "workspace/directory.h"

namespace canon {
namespace {

// Of one file, and of the files in it.
struct Audited {
  Findings findings;
  std::vector<NotOpened> not_opened;
  std::vector<Location> excluded;
  std::map<std::string_view, Location> noise;  // the first place for each pass

  void add(const Location& path, Findings more) {
    for (Finding& finding : more) finding.path = path;
    append(findings, std::move(more));
  }
  void add(Audited more) {
    append(findings, std::move(more.findings));
    std::ranges::move(more.not_opened, std::back_inserter(not_opened));
    std::ranges::move(more.excluded, std::back_inserter(excluded));
    noise.merge(more.noise);
  }
};

class Auditor {
 public:
  Auditor(const TraceFinder& finder, const Policy& policy)
      : finder_(finder), policy_(policy), budget_(policy.budget()) {}

  // `name` is that of the nearest file that has one. `can_change` says whether normalize would rewrite this node.
  Audited visit(const Node& node, const Location& location, std::string_view name, bool can_change, unsigned depth) {
    Audited result;
    if (node.excluded) return {{}, {}, {location}, {}};
    can_change = can_change && node.refusal() == nullptr;
    for (const std::string_view pass : can_change ? node.edits.changing_passes() : std::set<std::string_view>())
      result.noise.emplace(pass, location);
    if (node.document) {
      search_metadata(node.document->describe(policy_), location, result);
      std::vector<Audited> parts(node.parts.size());
      parallel_for(parts.size(), [&](size_t i) {
        const std::string_view own = node.parts.name(i);
        parts[i] = visit(*node.parts.at(i), location.member(own), own.empty() ? name : own, can_change, depth + 1);
      });
      for (Audited& part : parts) result.add(std::move(part));
    } else if (const Node opened = open_closed_container(node, location, policy_, depth); opened.handler != nullptr) {
      result.add(visit(opened, location, name, false, depth));
    } else {
      search_content(node, location, name, result);
    }
    return result;
  }

  Findings search_field(std::string_view field, const std::string& value) const {
    return value.empty() ? Findings() : finder_.find("", Blob(value), Medium::text, field);
  }

 private:
  void search_metadata(const Description& description, const Location& location, Audited& result) const {
    for (const Field& field : description.fields) {
      if (field.pass.empty() && !field.derived && !contains(lower(field.name), "changelog"))
        result.add(location, search_field(field.name, field.value));
    }
    for (size_t i = 0; i < description.members.size(); ++i) {
      Findings found = search_field("name", "/" + description.members[i]);
      for (const Field& field : description.member_fields(i)) {
        if (field.name == "target") append(found, search_field(field.name, field.value));
      }
      if (!found.empty()) result.add(location.member(description.members[i]), std::move(found));
    }
  }

  void search_content(const Node& node, const Location& location, std::string_view name, Audited& result) {
    budget_.spend(node.output.size());
    Searched searched = search_file(name, node.output, finder_);
    if (node.is_packed) searched.not_opened = "canon does not know its method of compression";
    if (node.handler != nullptr && node.refusal() != nullptr) searched.not_opened = node.refusal()->reason;
    result.add(location, std::move(searched.findings));
    if (!searched.not_opened.empty()) result.not_opened.push_back({location, searched.not_opened});
  }

  const TraceFinder& finder_;
  const Policy& policy_;
  SizeBudget budget_;
};

Finding noise_finding(std::string_view pass, const Location& first) {
  Finding finding("file.noise", Cause::noise, "the file holds noise that `canon normalize` would remove");
  finding.subject = pass;
  const std::vector<std::string_view> steps = first.steps();
  finding.note(fmt::format("{}{}: {}", pass, steps.size() > 1 ? fmt::format(" in {}", steps.back()) : "",
                           std::ranges::find(all_passes(), pass, &PassInfo::name)->summary));
  finding.group.emplace();
  return finding;
}

struct Input {
  std::string path;
  Location location;
  FileKind kind = FileKind::regular;
  std::string error = {};
};

// A .changes or .buildinfo file stands for the files that it lists. Its own lines differ by design.
std::vector<Input> list_inputs(const std::string& path) {
  std::vector<Input> inputs;
  const auto is_record = [](std::string_view name) {
    return has_extension(name, ".changes") || has_extension(name, ".buildinfo");
  };
  if (is_directory(path)) {
    for (const TreeEntry& entry : list_tree(path)) {
      if (!entry.error.empty() ||
          (entry.kind == FileKind::regular ? !is_record(entry.name) : entry.kind == FileKind::symlink))
        inputs.push_back({join_path(path, entry.name), Location(path).below(entry.name), entry.kind, entry.error});
    }
  } else if (const std::optional<Upload> upload = read_upload(path)) {
    const std::string directory(directory_of(path));
    for (const auto& [name, digests] : *upload)
      inputs.push_back({join_path(directory, name), Location(directory).below(name)});
  } else {
    inputs.push_back({path, Location(path)});
  }
  if (inputs.empty()) throw Failure("there is no file to audit");
  return inputs;
}

struct AuditedInput {
  FileVerdict file;
  Audited audited;
  std::vector<std::string> looked_for;
};

class InputAuditor {
 public:
  InputAuditor(const BuildOrigin& given, const Policy& policy)
      : given_(given), machine_(this_machine()), usual_finder_(given.completed_by(machine_)), policy_(policy) {}

  AuditedInput run(const Input& input) const {
    AuditedInput result;
    result.file.path = input.location.text();
    FileResult outcome;
    outcome.attempt([&] { naming_failures(input.path, [&] { search(input, result); }); });
    result.file.error = outcome.error;
    if (!outcome.error.empty() || !result.audited.findings.empty()) result.file.verdict = Verdict::different;
    return result;
  }

 private:
  void search(const Input& input, AuditedInput& result) const {
    if (!input.error.empty()) throw Failure(input.error);
    Audited& audited = result.audited;
    if (input.kind == FileKind::symlink)
      return audited.add(input.location, Auditor(usual_finder_, policy_).search_field("target", read_link(input.path)));
    const auto open = [&](const Policy& policy) {
      return canonicalize(read_file(input.path), {input.location, base_name(input.path)}, policy);
    };
    Node node = open(policy_);
    result.file.is_package = is_one_of(node.format, {"deb", "rpm"});
    const BuildOrigin origin = given_.completed_by(recorded_origin(input.path, node)).completed_by(machine_);
    // A debug package has no changelog, so only its .buildinfo file has the date of the source.
    if (!policy_.epoch && origin.source_date && node.document && node.document->own_date() != origin.source_date) {
      Policy dated = policy_;
      dated.epoch = origin.source_date;
      node = open(dated);
    }
    const TraceFinder finder = result.file.is_package ? TraceFinder(origin) : usual_finder_;
    result.looked_for = origin.phrases();
    const std::vector<std::string_view> names = input.location.suffixes();
    audited = Auditor(finder, policy_).visit(node, input.location, names.empty() ? node.name : names[0], true, 0);
    for (const auto& [pass, first] : audited.noise) audited.add(input.location, {noise_finding(pass, first)});
  }

  const BuildOrigin& given_;
  BuildOrigin machine_;
  TraceFinder usual_finder_;
  const Policy& policy_;
};

}  // namespace

Report audit(const std::vector<std::string>& paths, const BuildOrigin& given, Policy policy) {
  policy.keep_nodes = policy.discards_output = true;
  policy.clamp = true;  // A time before the source's date came with the source.
  Report report;
  report.command = Report::Command::audit;
  report.many_files = true;
  std::vector<Input> inputs;
  std::set<std::string> seen;
  for (const std::string& path : paths) {
    for (Input& input : naming_failures(path, [&] { return list_inputs(path); })) {
      if (!seen.insert(input.path).second) continue;
      if (policy.is_excluded(input.location))
        report.excluded.push_back(input.location);
      else
        inputs.push_back(std::move(input));
    }
  }
  const InputAuditor auditor(given, policy);
  std::set<std::string> phrases;
  parallel_in_order(
      inputs.size(), [&](size_t i) { return auditor.run(inputs[i]); },
      [&](AuditedInput result) {
        report.files.push_back(std::move(result.file));
        append(report.findings, std::move(result.audited.findings));
        std::ranges::move(result.audited.not_opened, std::back_inserter(report.not_opened));
        std::ranges::move(result.audited.excluded, std::back_inserter(report.excluded));
        std::ranges::copy_if(result.looked_for, std::back_inserter(report.looked_for),
                             [&](const std::string& phrase) { return phrases.insert(phrase).second; });
      });
  return report;
}

}  // namespace canon
