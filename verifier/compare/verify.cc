#include "verifier/compare/verify.h"

#include <fmt/core.h>

#include <deque>

#include "normalizers/engine/registry.h"
#include "normalizers/linked/pyc_source.h"
#include "normalizers/shared/entries.h"
#include "support/os/parallel.h"
#include "support/text/path.h"
#include "support/text/text.h"
#include "verifier/compare/build_records.h"
#include "verifier/compare/explain.h"
#include "verifier/compare/renames.h"
#include "verifier/compare/upload.h"
#include "verifier/detect/detect.h"
#include "workspace/directory.h"

namespace canon {
namespace {

template <class T>
using Both = std::array<T, 2>;

struct PairResult {
  FileVerdict file;
  Location location;
  Explanation explanation;
  std::vector<std::string> warnings;
  bool counts = true;  // Directories and symlinks count only when they differ.
  bool has_other_bytes = false;
  bool is_content = true;  // It is neither a directory nor excluded.
  bool is_excluded = false;

  explicit PairResult(Location where = {}) : location(std::move(where)) { file.path = location.text(); }

  void add_differences(Findings findings, Verdict verdict = Verdict::different) {
    explanation.add(location, std::move(findings));
    file.verdict = verdict;
  }
  void add_missing(bool is_in_a) { add_differences({explain_missing(is_in_a)}, Verdict::missing); }
  void mark_excluded() {
    counts = is_content = false;
    is_excluded = true;
    explanation.add_excluded(location);
  }
  bool says_nothing() const { return file.verdict == Verdict::identical && !file.is_package && !is_excluded; }
  void attempt(const std::function<void()>& work) {
    FileResult outcome;
    outcome.attempt(work);
    file.error = outcome.error;
    if (!file.error.empty()) file.verdict = Verdict::different;
  }
};

using PairSink = std::function<void(PairResult&)>;

Both<Blob> read_both(const Both<std::string>& paths) {
  const auto read = [](const std::string& path) { return naming_failures(path, [&] { return read_file(path); }); };
  return {read(paths[0]), read(paths[1])};
}

// `depends_on_others` says that equal bytes may still mean different things, because of the files around them.
void compare_contents(const Both<std::string>& paths, const std::function<Node(size_t, const Blob&)>& canonicalize_side,
                      bool depends_on_others, const Policy& policy, PairResult& result) {
  const Both<Blob> inputs = read_both(paths);
  const Handler* handler = find_handler(inputs[0], base_name(paths[0]), policy.form);
  result.file.is_package = handler != nullptr && is_one_of(handler->name, {"deb", "rpm"});
  const bool is_identical = inputs[0] == inputs[1];
  if (is_identical && !depends_on_others) return;
  Both<Node> nodes;
  parallel_for(2, [&](size_t i) {
    nodes.at(i) = naming_failures(paths.at(i), [&] { return canonicalize_side(i, inputs.at(i)); });
  });
  const bool is_equivalent = nodes[0].output == nodes[1].output;
  if (is_identical && is_equivalent) return;
  result.has_other_bytes = !is_equivalent;
  result.file.verdict = is_equivalent ? Verdict::equivalent : Verdict::different;
  explain(nodes[0], nodes[1], result.location, policy, result.explanation);
  if (result.file.is_package && !is_equivalent) {
    Facts facts = if_readable([&] { return handler->facts(inputs[0]); }).value_or(Facts());
    const std::string& build = facts[build_fact];
    result.explanation.set_source_package(build.substr(0, build.find(' ')));
  }
  for (size_t i = 0; i < 2; ++i) {
    for (const Notice& notice : nodes.at(i).notices) {
      if (notice.kind == Notice::Kind::declined) continue;
      result.warnings.push_back(
          fmt::format("{}: {}", notice.location.moved_to(Location(paths.at(i))).text(), notice.reason));
    }
  }
}

void compare_files(const Both<std::string>& paths, const Policy& policy, PairResult& result) {
  const auto canonicalize_side = [&](size_t side, const Blob& content) {
    return canonicalize(content, {result.location, base_name(paths.at(side))}, policy);
  };
  compare_contents(paths, canonicalize_side, false, policy, result);
}

// Then one and the same program may fit the debug files of only one side.
bool have_other_debug_files(const Directory& a, const Directory& b) {
  return a.links().debug_file_ids() != b.links().debug_file_ids();
}

Description describe(const Directory& directory, size_t index) {
  EntryMetadata entry = directory.metadata_of(index);
  entry.link_target = directory.labelled(index, entry.link_target);
  entry.hard_link_target = directory.labelled(directory.first_name_of(index), entry.hard_link_target);
  std::vector<Field> fields{type_field(entry.mode, ""),
                            S_ISLNK(entry.mode) ? plain_field("target", entry.link_target) : mode_field(entry.mode),
                            plain_field("device", std::to_string(entry.device)),
                            plain_field("hard link target", entry.hard_link_target)};
  for (const auto& [name, value] : entry.attributes) {
    const bool is_text = printable(value) == value;
    fields.push_back(plain_field("extended attribute " + name, is_text ? '"' + value + '"' : "0x" + hex(value),
                                 name.starts_with("user.") ? Cause::content : Cause::permissions));
  }
  fields.push_back(plain_field("owner", entry.owner, Cause::permissions));
  return with_fields(std::move(fields));
}

class DirectoryComparison {
 public:
  DirectoryComparison(const Both<std::string>& roots, const Policy& policy)
      : policy_(policy),
        directories_{open(roots[0]), open(roots[1])},
        has_other_debug_files_(have_other_debug_files(*directories_[0], *directories_[1])) {
    std::deque<std::string> labels;
    for (const auto& [i, j] : pair_by_name(names_of(*directories_[0], labels), names_of(*directories_[1], labels))) {
      const bool is_implied = i == unpaired ? directories_[1]->only_follows_from_ids(j)
                                            : j == unpaired && directories_[0]->only_follows_from_ids(i);
      if (!is_implied) pairs_.push_back({i, j});
    }
  }

  void run(const PairSink& take) {
    Results results(pairs_.size());
    const auto level_of = [&](size_t pair, size_t side) { return plan_of(side).level_of(pairs_[pair].at(side)); };
    const auto visit = [&](size_t pair) {
      PairResult result = compare(pairs_[pair]);
      results[pair] = result.says_nothing() ? nullptr : std::make_unique<PairResult>(std::move(result));
    };
    const auto combined = [&](size_t pair) { return std::max(level_of(pair, 0), level_of(pair, 1)); };
    visit_in_link_order(pairs_.size(), combined, visit, [this] { return take_outdated(); });
    pair_by_new_names(results);
    drop_merged_files(results);
    compare_renamed(results);
    for (size_t pair = 0; pair < pairs_.size(); ++pair) {
      const std::unique_ptr<PairResult> own = std::move(results[pair]);
      PairResult result = own ? std::move(*own) : blank_result(pairs_[pair]);
      take(result);
    }
  }

 private:
  using Results = std::vector<std::unique_ptr<PairResult>>;  // null where there is nothing to say

  PairResult blank_result(const Both<size_t>& entries) const {
    const size_t side = entries[0] != unpaired ? 0 : 1;
    const Directory& directory = *directories_.at(side);
    const FileKind kind = directory.entries()[entries.at(side)].kind;
    PairResult result(directory.location(entries.at(side)));
    result.is_content = kind != FileKind::directory;
    result.counts = kind == FileKind::regular;
    return result;
  }

  std::unique_ptr<Directory> open(const std::string& root) const {
    return naming_failures(
        root, [&] { return std::make_unique<Directory>(root, Location(), Directory::Reach::whole_tree, policy_); });
  }

  // A file that is named by its digest or build-id is paired by what it is for.
  static std::vector<std::string_view> names_of(const Directory& directory, std::deque<std::string>& labels) {
    std::vector<std::string_view> names(directory.size());
    naming_failures(directory.root(), [&] {
      for (size_t i = 0; i < names.size(); ++i) {
        names[i] = directory.name(i);
        if (std::string label = directory.labelled(i, names[i]); label != names[i])
          names[i] = labels.emplace_back(std::move(label));
      }
    });
    return names;
  }

  const Plan& plan_of(size_t side) const { return directories_.at(side)->links().plan(); }

  bool depends_on_plan(size_t side, size_t entry) const {
    const Plan::Group* group = plan_of(side).group_of(entry);
    return group != nullptr && (group->is_artifact || plan_of(side).is_list(entry) || plan_of(side).has_twin(entry));
  }

  // Empty unless the entry is named by a digest.
  std::string new_name_of(size_t side, size_t pair) const {
    const Directory& directory = *directories_.at(side);
    const size_t entry = pairs_[pair].at(side);
    return entry != unpaired && plan_of(side).is_renamable(entry) ? directory.renamed(entry, directory.name(entry))
                                                                  : "";
  }

  // A file that no list names has no label, as with the copy of an old index in by-hash/. B's own pair is dropped next.
  void pair_by_new_names(Results& results) {
    const auto lone_name = [&](size_t side, size_t pair) {
      return results[pair] && results[pair]->file.verdict == Verdict::missing ? new_name_of(side, pair) : "";
    };
    std::map<std::string, size_t> in_b;
    for (size_t pair = 0; pair < pairs_.size(); ++pair) {
      if (const std::string name = lone_name(1, pair); !name.empty()) in_b.emplace(name, pairs_[pair][1]);
    }
    for (size_t pair = 0; pair < pairs_.size() && !in_b.empty(); ++pair) {
      const auto partner = in_b.extract(lone_name(0, pair));
      if (!partner) continue;
      pairs_[pair][1] = partner.mapped();
      *results[pair] = compare(pairs_[pair]);
    }
  }

  // Two layers that differ only in noise become one blob, which the other side may have had from the start.
  void drop_merged_files(Results& results) const {
    for (size_t side = 0; side < 2; ++side) {
      const Directory& directory = *directories_.at(side);
      const auto new_name = [&](size_t pair) { return new_name_of(side, pair); };
      std::map<std::string, size_t> paired;
      for (size_t pair = 0; pair < pairs_.size(); ++pair) {
        if (pairs_[pair].at(1 - side) != unpaired && !new_name(pair).empty())
          paired.emplace(new_name(pair), pairs_[pair].at(side));
      }
      for (size_t pair = 0; pair < pairs_.size(); ++pair) {
        const auto twin = pairs_[pair].at(1 - side) == unpaired ? paired.find(new_name(pair)) : paired.end();
        if (twin == paired.end() || directory.metadata_of(twin->second) != directory.metadata_of(pairs_[pair].at(side)))
          continue;
        *results[pair] = PairResult(results[pair]->location);
        results[pair]->file.verdict = Verdict::equivalent;
      }
    }
  }

  // The verdicts of both names stay "missing", and the findings stand under the name in A.
  void compare_renamed(Results& results) const {
    Both<std::vector<size_t>> lone;
    for (size_t pair = 0; pair < pairs_.size(); ++pair) {
      const size_t side = pairs_[pair][0] != unpaired ? 0 : 1;
      if (results[pair] && results[pair]->file.verdict == Verdict::missing &&
          directories_.at(side)->entries()[pairs_[pair].at(side)].kind == FileKind::regular &&
          !plan_of(side).is_renamable(pairs_[pair].at(side)))
        lone.at(side).push_back(pair);
    }
    if (lone[0].empty() || lone[1].empty()) return;
    RenamedDirectories renamed;
    for (const auto& [i, j] : pair_renamed(lone_files(0, lone), lone_files(1, lone))) {
      PairResult& in_a = *results[lone[0][i]];
      PairResult& in_b = *results[lone[1][j]];
      in_a = PairResult(in_a.location);
      in_a.attempt([&, entries = Both<size_t>{pairs_[lone[0][i]][0], pairs_[lone[1][j]][1]}] {
        compare_present(entries, in_a);
      });
      in_a.add_differences({explain_rename(in_a.file.path, in_b.file.path, !in_a.has_other_bytes)}, Verdict::missing);
      in_b.explanation = {};
      in_b.file.partner = in_a.file.path;
      renamed.add(in_a.file.path, in_b.file.path);
    }
    for (std::unique_ptr<PairResult>& result : results) {
      if (result && result->file.verdict == Verdict::missing && !result->is_content &&
          renamed.contains(result->file.path))
        result = nullptr;
    }
  }

  // Only a file of a size that the other side has too is read.
  std::vector<LoneFile> lone_files(size_t side, const Both<std::vector<size_t>>& lone) const {
    const auto size_of = [&](size_t of_side, size_t pair) {
      return directories_.at(of_side)->status(pairs_[pair].at(of_side)).st_size;
    };
    std::set<i64> other_sizes;
    for (const size_t pair : lone.at(1 - side)) other_sizes.insert(size_of(1 - side, pair));
    const Directory& directory = *directories_.at(side);
    std::vector<LoneFile> files;
    for (const size_t pair : lone.at(side)) {
      const size_t entry = pairs_[pair].at(side);
      const auto file = other_sizes.contains(size_of(side, pair)) ? directory.open(entry) : std::nullopt;
      files.push_back({directory.name(entry), file ? identity_of(file->content) : ""});
    }
    return files;
  }

  // The pairs in which a list has to follow its files, on either side.
  std::vector<size_t> take_outdated() const {
    const Both<std::vector<size_t>> entries{directories_[0]->links().take_outdated(),
                                            directories_[1]->links().take_outdated()};
    std::vector<size_t> outdated;
    for (size_t pair = 0; pair < pairs_.size(); ++pair) {
      if (std::ranges::binary_search(entries[0], pairs_[pair][0]) ||
          std::ranges::binary_search(entries[1], pairs_[pair][1]))
        outdated.push_back(pair);
    }
    return outdated;
  }

  PairResult compare(const Both<size_t>& entries) const {
    const size_t side = entries[0] != unpaired ? 0 : 1;
    const Directory& directory = *directories_.at(side);
    PairResult result = blank_result(entries);
    result.attempt([&] {
      if (directory.is_excluded(entries.at(side))) {
        result.mark_excluded();
        let_lists_follow(entries);
      } else if (entries[0] == unpaired || entries[1] == unpaired) {
        result.add_missing(side == 0);
        if (plan_of(side).group_of(entries.at(side)) != nullptr) let_lists_follow(entries);
      } else {
        compare_present(entries, result);
      }
    });
    return result;
  }

  void let_lists_follow(const Both<size_t>& entries) const {
    for (size_t side = 0; side < 2; ++side) {
      const auto file = entries.at(side) != unpaired ? directories_.at(side)->open(entries.at(side)) : std::nullopt;
      if (file) directories_.at(side)->canonicalize(entries.at(side), file->content);
    }
  }

  void compare_present(const Both<size_t>& entries, PairResult& result) const {
    const Directory& a = *directories_[0];
    const Directory& b = *directories_[1];
    const FileKind kind = a.entries()[entries[0]].kind;
    const bool is_same_kind = kind == b.entries()[entries[1]].kind;
    result.counts = is_same_kind && kind == FileKind::regular;
    if (result.counts) {
      const bool depends_on_others = has_other_debug_files_ || is_bytecode_name(a.name(entries[0])) ||
                                     depends_on_plan(0, entries[0]) || depends_on_plan(1, entries[1]) ||
                                     a.links().follows_others(entries[0]) || b.links().follows_others(entries[1]);
      const auto canonicalize_side = [&](size_t side, const Blob& content) {
        return directories_.at(side)->canonicalize(entries.at(side), content);
      };
      compare_contents({a.path(entries[0]), b.path(entries[1])}, canonicalize_side, depends_on_others, policy_, result);
    }
    bool differs = false;
    const auto add = [&](const FieldDifference& difference) {
      if (!std::exchange(differs, true) || is_same_kind) result.add_differences(explain_field(difference, nullptr));
    };
    for_each_difference(describe(a, entries[0]), describe(b, entries[1]), add);
    if (differs || a.status(entries[0]).st_mode == b.status(entries[1]).st_mode) return;
    result.file.verdict = std::max(result.file.verdict, Verdict::equivalent);
    result.explanation.add_noise(result.location, umask_pass.name, "mode");
  }

  const Policy& policy_;
  Both<std::unique_ptr<Directory>> directories_;
  bool has_other_debug_files_;
  std::vector<Both<size_t>> pairs_;
};

void hold_to_digests(const Both<std::string>& lists, const Both<std::string>& paths,
                     const Both<const std::vector<RecordedDigest>*>& recorded, PairResult& result) {
  const Both<Blob> contents = read_both(paths);
  Finding finding("upload.false-digest", Cause::stale_digest, "the file on disk is not the one that its list records");
  finding.fix = "put each .changes or .buildinfo file in a directory with the files of its own build";
  finding.certainty = Certainty::likely;
  for (size_t side = 0; side < 2; ++side) {
    const RecordedDigest* wrong = find_false_digest(*recorded.at(side), contents.at(side));
    if (wrong == nullptr) continue;
    finding.evidence.push_back({side == 0 ? Evidence::Kind::a : Evidence::Kind::b,
                                fmt::format("{} records {}, {} bytes", lists.at(side), wrong->digest, wrong->size)});
  }
  if (!finding.evidence.empty()) result.add_differences({finding});
}

std::vector<PairResult> compare_uploads(const Both<std::string>& lists, const Both<Upload>& uploads,
                                        const Policy& policy) {
  Upload all = uploads[0];
  all.insert(uploads[1].begin(), uploads[1].end());
  std::vector<PairResult> results;
  for (const auto& [name, digests] : all) results.emplace_back(Location().below(name));
  // A .dsc among the files lists some of the others, and has to follow them.
  std::vector<TreeEntry> entries;
  for (const auto& [name, digests] : all) entries.push_back({name, FileKind::regular, ""});
  const auto open = [&](const std::string& list) {
    return Directory(std::string(directory_of(list)), Location(), Directory::Reach::top_only, entries, policy);
  };
  const Both<Directory> directories{open(lists[0]), open(lists[1])};
  const auto level_of = [&](size_t i) {
    return std::max(directories[0].links().plan().level_of(i), directories[1].links().plan().level_of(i));
  };
  visit_in_link_order(results.size(), level_of, [&](size_t i) {
    PairResult& result = results[i];
    const std::string& name = result.file.path;
    if (policy.is_excluded(result.location)) return result.mark_excluded();
    if (!uploads[0].contains(name) || !uploads[1].contains(name)) return result.add_missing(uploads[0].contains(name));
    result.attempt([&] {
      const Both<std::string> paths{directories[0].path(i), directories[1].path(i)};
      const auto canonicalize_side = [&](size_t side, const Blob& content) {
        return directories.at(side).canonicalize(i, content);
      };
      compare_contents(paths, canonicalize_side,
                       level_of(i) > 0 || have_other_debug_files(directories[0], directories[1]), policy, result);
      hold_to_digests(lists, paths, {&uploads[0].at(name), &uploads[1].at(name)}, result);
    });
  });
  return results;
}

std::vector<PairResult> compare_two_files(const Both<std::string>& paths, Policy policy) {
  // The report uses A's name, but a pattern may start with the name of either file.
  for (const PathPattern& pattern : std::vector(policy.excludes)) {
    for (PathPattern& rest : pattern.inside(base_name(paths[1]))) policy.excludes.push_back(std::move(rest));
  }
  std::vector<PairResult> results;
  compare_files(paths, policy, results.emplace_back(Location(std::string(base_name(paths[0])))));
  return results;
}

}  // namespace

Report verify(const std::string& a, const std::string& b, Policy policy) {
  policy.keep_nodes = true;
  Report report;
  report.a = a;
  report.b = b;
  report.form = policy.form;
  const auto names_directory = [](const std::string& path) {
    return naming_failures(path, [&] { return is_directory(path); });
  };
  const auto upload = [](const std::string& path) { return naming_failures(path, [&] { return read_upload(path); }); };
  const bool has_directories = names_directory(a);
  if (has_directories != names_directory(b))
    throw Failure(fmt::format("{} and {} must be two files or two directories", a, b));
  const std::optional<Upload> first = has_directories ? std::nullopt : upload(a);
  const std::optional<Upload> second = first ? upload(b) : std::nullopt;
  report.many_files = has_directories || second;
  report.directory = has_directories ? std::string_view(a) : directory_of(a);
  ReportBuilder builder(report);
  bool has_content = false;
  const PairSink take = [&](PairResult& result) {
    if (result.counts || result.file.verdict != Verdict::identical) report.files.push_back(std::move(result.file));
    report.warnings.insert(report.warnings.end(), result.warnings.begin(), result.warnings.end());
    builder.add(std::move(result.explanation));
    has_content = has_content || result.is_content;
  };
  if (has_directories) {
    DirectoryComparison({a, b}, policy).run(take);
  } else {
    std::vector<PairResult> results =
        first && second ? compare_uploads({a, b}, {*first, *second}, policy) : compare_two_files({a, b}, policy);
    std::ranges::for_each(results, take);
  }
  builder.finish(has_directories || report.verdict() != Verdict::different ? Findings() : compare_build_records(a, b));
  if (report.files.empty() && policy.excluded_files.empty() && !has_content) {
    throw Failure(fmt::format("nothing to compare: {} and {} have no files{}", a, b,
                              report.excluded.empty() ? "" : " that --exclude leaves in"));
  }
  return report;
}

}  // namespace canon
