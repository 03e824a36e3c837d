#include "verifier/verify.h"

#include <fmt/core.h>

#include "formats/deb822.h"
#include "normalizers/entries.h"
#include "normalizers/folder.h"
#include "normalizers/registry.h"
#include "support/parallel.h"
#include "support/path.h"
#include "support/text.h"
#include "verifier/causes/causes.h"
#include "verifier/explain.h"

namespace canon {
namespace {

// One side of the comparison.
struct Side {
  std::string root;
  std::vector<TreeEntry> entries;
  std::unique_ptr<Folder> folder;  // Without one, only contents count.

  std::vector<std::string_view> names() const {
    std::vector<std::string_view> names;
    names.reserve(entries.size());
    for (const TreeEntry& entry : entries) names.emplace_back(entry.name);
    return names;
  }
};

struct PairResult {
  FileVerdict file;
  Explanation explanation;
  std::vector<std::string> warnings;
  bool counts = true;  // Folders and symlinks count only when they differ.
};

// The names in a .changes or .buildinfo file. None for any other file.
std::optional<std::vector<TreeEntry>> listed_files(const std::string& path) {
  if (!has_extension(path, ".changes") && !has_extension(path, ".buildinfo")) return std::nullopt;
  const std::string text = read_file(path).head(16 * mib);
  std::optional<std::string_view> list = deb822::find(text, "Checksums-Sha256");
  if (!list) list = deb822::find(text, "Files");
  if (!list || list->empty()) return std::nullopt;
  std::vector<TreeEntry> entries;
  for (const std::string_view line : split_lines(*list)) {
    const std::string name(trim(line).substr(trim(line).find_last_of(" \t") + 1));
    if (name.empty() || contains(name, "/"))
      throw Failure(fmt::format("it lists '{}', which is no plain file name", name));
    // A .buildinfo records when and where the build ran, so it differs by design.
    if (!has_extension(name, ".buildinfo")) entries.push_back({name, FileKind::regular, {}});
  }
  std::ranges::sort(entries, {}, &TreeEntry::name);
  return entries;
}

void compare_contents(const std::array<std::string, 2>& paths, const Policy& policy, PairResult& result) {
  std::array<Blob, 2> inputs;
  for (size_t i = 0; i < 2; ++i) inputs.at(i) = naming_failures(paths.at(i), [&] { return read_file(paths.at(i)); });
  const Handler* handler = find_handler(inputs[0], base_name(paths[0]));
  result.file.is_package = handler != nullptr && is_one_of(handler->name, {"deb", "rpm"});
  if (inputs[0] == inputs[1]) return;
  std::array<Trace, 2> traces;
  parallel_for(2, [&](size_t i) {
    traces.at(i) = naming_failures(paths.at(i), [&] {
      return canonicalize(inputs.at(i), {result.file.path, base_name(paths.at(i)), nullptr}, policy);
    });
  });
  result.file.verdict = traces[0].output == traces[1].output ? Verdict::equivalent : Verdict::different;
  explain(traces[0], traces[1], result.file.path, policy, result.explanation);
  for (size_t i = 0; i < 2; ++i) {
    for (const Notice& notice : traces.at(i).notices) {
      const std::string path = paths.at(i) + notice.path.substr(result.file.path.size());
      if (notice.kind != Notice::Kind::declined) result.warnings.push_back(fmt::format("{}: {}", path, notice.reason));
    }
  }
}

// Times and owners on disk are no part of an artifact.
Description describe_entry(const Side& side, const TreeEntry& entry, bool normalized) {
  const std::string path = join_path(side.root, entry.name);
  return naming_failures(path, [&] {
    if (!entry.error.empty()) throw Failure(entry.error);
    const FileStatus status = side.folder ? link_status(path) : file_status(path);
    Description description;
    description.fields = {type_field(status.st_mode, "")};
    if (!side.folder) return description;
    if (entry.kind == FileKind::symlink)
      description.fields.push_back(plain_field("target", read_link(path)));
    else
      description.fields.push_back(mode_field(normalized ? side.folder->fixed_mode(status) : status.st_mode));
    if (entry.kind == FileKind::special)
      description.fields.push_back(plain_field("device", std::to_string(status.st_rdev)));
    return description;
  });
}

void compare_entries(const std::array<Side, 2>& sides, size_t i, size_t j, const Policy& policy, PairResult& result) {
  const std::string& path = result.file.path;
  if (i == unpaired || j == unpaired) {
    const Side& side = sides.at(i == unpaired ? 1 : 0);
    const Field type = describe_entry(side, side.entries[i == unpaired ? j : i], false).fields[0];
    result.file.verdict = Verdict::missing;
    return result.explanation.add(
        path, explain_field({path, j == unpaired ? &type : nullptr, i == unpaired ? &type : nullptr}, nullptr));
  }
  const TreeEntry& a = sides[0].entries[i];
  const TreeEntry& b = sides[1].entries[j];
  result.counts = a.kind == FileKind::regular && b.kind == FileKind::regular;
  if (result.counts)
    compare_contents({join_path(sides[0].root, a.name), join_path(sides[1].root, b.name)}, policy, result);
  bool differs = false;
  for_each_difference(describe_entry(sides[0], a, true), describe_entry(sides[1], b, true),
                      [&](const FieldDifference& difference) {
                        if (!differs || a.kind == b.kind)
                          result.explanation.add(path, explain_field(difference, nullptr));
                        differs = true;
                        result.file.verdict = Verdict::different;
                      });
  if (differs || !policy.enables(umask_pass.name)) return;
  for_each_difference(describe_entry(sides[0], a, false), describe_entry(sides[1], b, false),
                      [&](const FieldDifference&) {
                        result.file.verdict = std::max(result.file.verdict, Verdict::equivalent);
                        result.explanation.add_noise(path, umask_pass.name, "mode");
                      });
}

void add_result(Report& report, ReportBuilder& builder, PairResult result) {
  if (result.counts || result.file.verdict != Verdict::identical) report.files.push_back(result.file);
  report.warnings.insert(report.warnings.end(), result.warnings.begin(), result.warnings.end());
  builder.add(std::move(result.explanation));
}

void compare_sides(const std::array<Side, 2>& sides, const Policy& policy, Report& report, ReportBuilder& builder) {
  const auto pairs = pair_by_name(sides[0].names(), sides[1].names());
  const auto compare = [&](size_t index) {
    const auto [i, j] = pairs[index];
    PairResult result;
    result.file.path = i != unpaired ? sides[0].entries[i].name : sides[1].entries[j].name;
    if (policy.is_excluded(result.file.path)) {
      result.counts = false;
      result.explanation.add_excluded(result.file.path);
      return result;
    }
    FileResult attempt;
    attempt.attempt([&] { compare_entries(sides, pairs[index].first, pairs[index].second, policy, result); });
    result.file.error = attempt.error;
    if (!attempt.error.empty()) result.file.verdict = Verdict::different;
    return result;
  };
  parallel_in_order(pairs.size(), compare, [&](PairResult result) { add_result(report, builder, std::move(result)); });
}

// None for a file that stands for itself.
std::optional<Side> open_side(const std::string& path, const Policy& policy) {
  return naming_failures(path, [&]() -> std::optional<Side> {
    if (kind_of(file_status(path)) == FileKind::folder) {
      auto folder = std::make_unique<Folder>(path, Folder::Reach::whole_tree, policy);
      return Side{path, folder->entries(), std::move(folder)};
    }
    if (auto entries = listed_files(path)) return Side{std::string(folder_of(path)), std::move(*entries), nullptr};
    return std::nullopt;
  });
}

}  // namespace

Report verify(const std::string& a, const std::string& b, Policy policy) {
  policy.keep_trace = true;
  Report report;
  report.a = a;
  report.b = b;
  report.form = policy.form;
  ReportBuilder builder(report);
  std::optional<Side> first = open_side(a, policy);
  std::optional<Side> second = open_side(b, policy);
  if ((first && first->folder) != (second && second->folder))
    throw Failure(fmt::format("{} and {} must be two files or two folders", a, b));
  report.many_files = first && second;
  if (first && second) {
    compare_sides({std::move(*first), std::move(*second)}, policy, report, builder);
  } else {
    PairResult result;
    result.file.path = base_name(a);
    compare_contents({a, b}, policy, result);
    add_result(report, builder, std::move(result));
  }
  builder.finish();
  return report;
}

}  // namespace canon
