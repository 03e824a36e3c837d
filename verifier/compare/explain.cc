#include "verifier/compare/explain.h"

#include <fmt/core.h>

#include <unordered_map>
#include <unordered_set>

#include "formats/binary/elf/debug_links.h"
#include "formats/document/digest_list.h"
#include "normalizers/engine/engine.h"
#include "normalizers/shared/build_id_paths.h"
#include "normalizers/shared/entries.h"
#include "support/text/path.h"
#include "support/text/text.h"
#include "verifier/compare/renames.h"
#include "verifier/detect/bytes.h"
#include "verifier/detect/detect.h"
#include "verifier/detect/ways_out.h"

namespace canon {
namespace {

std::vector<std::string_view> names_of(const PartNodes& parts) {
  std::vector<std::string_view> names(parts.size());
  for (size_t i = 0; i < parts.size(); ++i) {
    const Node* part = parts.find_unusual(i);
    names[i] = part != nullptr && !part->label.empty() ? part->label : parts.name(i);
  }
  return names;
}

// `test` has to be false for a plain file.
bool has_part(const PartNodes& parts, bool (*test)(const Node&)) {
  for (size_t i = 0; i < parts.size(); ++i) {
    if (const Node* part = parts.find_unusual(i); part != nullptr && test(*part)) return true;
  }
  return false;
}

bool has_refusal(const Node& node, Notice::Kind kind) {
  return node.refusal() != nullptr && node.refusal()->kind == kind;
}

bool differ_only_in_digests(const Node& a, const Node& b) {
  const auto without_digests = [](const Node& list) {
    Spool out;
    digest_list::for_each_window(list.input, [&](const std::string& text) {
      std::string masked = text;
      digest_list::for_each_token(text, [&](const digest_list::Token& token) {
        std::fill_n(masked.begin() + (token.written.data() - text.data()), token.written.size(), '0');
      });
      out.write(masked);
    });
    return out.finish();
  };
  return without_digests(a) == without_digests(b);
}

// Whether these are two lists of digests, of which only one could follow its files.
bool only_one_follows(const Node& a, const Node& b) {
  return a.follows_members != b.follows_members && differ_only_in_digests(a, b);
}

Finding stale_digest(std::string_view rule, std::string summary) {
  Finding finding(rule, Cause::stale_digest, std::move(summary));
  finding.certainty =
      Certainty::likely;  // No baseline may accept a false digest, since any other could take its place.
  return finding;
}

// The parts that were paired although their names differ.
struct RenamedParts {
  std::vector<std::pair<std::string, std::string>> pairs;
  std::unordered_set<std::string> names;
  RenamedDirectories directories;
};

class Explainer {
 public:
  Explainer(const Policy& policy, Explanation& out) : policy_(policy), out_(out), budget_(policy.budget()) {}

  void compare(const Node& a, const Node& b, const Location& path) {
    const bool same_output = a.output == b.output;
    if (same_output && ((!a.changed() && !b.changed()) || a.input == b.input)) return;
    if (a.excluded && b.excluded) return out_.add_excluded(path);
    if (a.format == "elf" && b.format == "elf") note_build_ids(a, b);
    const size_t findings = out_.findings_added();
    compare_differing(a, b, path, same_output);
    out_.note_changed_file(path, a.input, b.input, findings);
  }

 private:
  void compare_differing(const Node& a, const Node& b, const Location& path, bool same_output) {
    if (!same_output && a.format == "elf" && b.format == "elf" && add_unmatched_id(a, b, path)) return;
    if (same_output && (a.follows_members || b.follows_members)) return add_noise_of_lists(a, b, path);
    if (!same_output && a.without_values && b.without_values)
      return compare_lists(*a.without_values, *b.without_values, path);
    if (a.input == b.input && (a.follows_members || b.follows_members)) {
      return out_.add(path,
                      stale_digest("list.unchanged", "both sides list the same digests, but the listed files differ"));
    }
    if (a.follows_members && b.follows_members && differ_only_in_digests(a, b)) return add_list_values(path);
    const size_t findings = out_.findings_added();
    const size_t noise = out_.noise_added();
    const bool are_containers = a.document && b.document && a.handler == b.handler;
    if (are_containers) compare_containers(a, b, path, same_output);
    if (!are_containers && !same_output) compare_files(a, b, path);
    if (are_containers || same_output) {
      for (const auto& [pass, field] : Edits::noise_between(a.edits, b.edits, same_output))
        out_.add_noise(path, pass, field.name, field.remark);
    }

    if (!same_output) add_stale_values(a, b, path);
    if (!same_output && out_.findings_added() == findings) report_derived_difference(a, b, path);
    if (same_output && out_.noise_added() == noise) name_reencoding(a, b, path);
  }

  void add_noise_of_lists(const Node& a, const Node& b, const Location& path) {
    for (const auto& [pass, field] : Edits::noise_between(a.edits, b.edits, true))
      out_.add_noise(path, pass, field.name, field.remark);
    const bool is_own = a.applied.contains(own_checksums_pass.name) || b.applied.contains(own_checksums_pass.name);
    out_.add_noise(path, (is_own ? own_checksums_pass : checksums_pass).name, "digests");
  }

  void compare_lists(const Blob& a, const Blob& b, const Location& path) {
    if (a != b)
      return out_.add(path, explain_content({a, b, path.steps().back(), [] { return std::vector<Region>(); }}));
    add_list_values(path);
  }

  void add_list_values(const Location& path) {
    Finding finding("list.values", Cause::stale_digest,
                    "the two lists record other digests, sizes or times for the same files");
    finding.follows = Follows::neighbors;
    out_.add(path, std::move(finding));
  }

  // Returns whether that is the only difference.
  bool add_unmatched_id(const Node& a, const Node& b, const Location& path) {
    const auto is_unmatched = [](const Node& file) {
      const std::string id = from_hex(build_id_of(file.output));
      return !id.empty() && id == elf::unmatched_id(id.size());
    };
    if (is_unmatched(a) == is_unmatched(b)) return false;
    const auto& [lost, found] = is_unmatched(a) ? std::tie(a, b) : std::tie(b, a);
    const elf::Reader file(lost.output);
    const elf::Note id = *file.build_id();
    if (lost.output.patched(id.offset, std::string(id.value.size(), '\0')) != found.output) return false;
    Finding finding = stale_digest(
        "elf.unmatched-id",
        fmt::format("in {}, none of the debug files has the build-id of this file", is_unmatched(a) ? "A" : "B"));
    finding.fix = "keep each program together with the debug file of its own build";
    out_.add(path, std::move(finding));
    return true;
  }

  void note_build_ids(const Node& a, const Node& b) {
    const std::string id = build_id_of(a.input);
    if (id.empty() || id == build_id_of(b.input)) return;
    const elf::Reader file(a.input);
    out_.note_build_id(id, elf::has_dwarf(file) || elf::is_debug_file(file));
  }

  void compare_containers(const Node& a, const Node& b, const Location& path, bool same_output) {
    const RenamedParts renamed = compare_parts(a.parts, b.parts, path, same_output);
    if (same_output) return;
    const Description x = a.document->describe(policy_);
    const Description y = b.document->describe(policy_);
    const auto add = [&](const FieldDifference& difference) {
      const Field& field = difference.either();
      Findings findings =
          field.derived && !field.incidental ? Findings() : explain_field(difference, find_decline(a, b, field.pass));
      for (Finding& finding : findings) {
        if (!field.incidental) continue;
        finding.follows = Follows::neighbors;
        finding.certainty = Certainty::likely;
      }
      out_.add(path.member(difference.member), std::move(findings));
    };
    for_each_difference(x, y, [&](const FieldDifference& difference) {
      const std::string member(difference.member);
      const bool is_alone = difference.a == nullptr || difference.b == nullptr;
      if (renamed.names.contains(member) || (is_alone && renamed.directories.contains(member))) return;
      // The parts were paired by their labels, so only a file without a partner is missing.
      const bool is_labelled = a.labelled_members.contains(member) || b.labelled_members.contains(member) ||
                               difference.either().name == "member order";
      if (is_labelled && !a.labelled_members.empty() && (is_alone || difference.a->name == "target" || member.empty()))
        return;
      add(difference);
    });
    compare_renamed_fields(x, y, renamed, add);
  }

  static void compare_renamed_fields(const Description& a, const Description& b, const RenamedParts& renamed,
                                     const std::function<void(const FieldDifference&)>& add) {
    if (renamed.pairs.empty()) return;
    const auto by_name = [](const Description& description) {
      std::unordered_map<std::string_view, size_t> indexes;
      for (size_t i = 0; i < description.members.size(); ++i) indexes.emplace(description.members[i], i);
      return indexes;
    };
    const auto in_a = by_name(a);
    const auto in_b = by_name(b);
    for (const auto& [x, y] : renamed.pairs) {
      if (!in_a.contains(x) || !in_b.contains(y)) continue;
      for_each_difference(x, a.member_fields(in_a.at(x)), b.member_fields(in_b.at(y)),
                          [&](const FieldDifference& difference) {
                            if (difference.either().name != "stored name") add(difference);
                          });
    }
  }

  // The outputs are equal, and so was every value that a pass recorded. What is left is how the content was written.
  void name_reencoding(const Node& a, const Node& b, const Location& path) {
    if (has_part(a.parts, [](const Node& part) { return part.excluded; })) return;
    for (const Node* node : {&a, &b}) {
      if (const std::string_view pass = node->edits.reencoding_pass(); !pass.empty())
        return out_.add_noise(path, pass, "encoding");
    }
    for (const std::string_view pass : (a.changed() ? a : b).applied) out_.add_noise(path, pass, "encoding");
  }

  static const Notice* find_decline(const Node& a, const Node& b, std::string_view pass) {
    for (const Node* node : {&a, &b}) {
      for (const Notice& notice : std::span(node->notices).first(node->own_notices)) {
        if (!pass.empty() && notice.pass == pass) return &notice;
      }
    }
    return nullptr;
  }

  using SharedNode = std::shared_ptr<const Node>;
  using LoneParts = std::array<std::vector<SharedNode>, 2>;

  RenamedParts compare_parts(const PartNodes& a, const PartNodes& b, const Location& path, bool same_output) {
    LoneParts debug_files;
    LoneParts others;
    const auto is_stale = [](const Node& part) { return has_refusal(part, Notice::Kind::stale); };
    const bool has_false_digest = has_part(a, is_stale) != has_part(b, is_stale);
    for (const auto& [i, j] : pair_by_name(names_of(a), names_of(b))) {
      if (i != unpaired && j != unpaired) {
        if (same_output && a.find_unusual(i) == nullptr && b.find_unusual(j) == nullptr) continue;
        const SharedNode x = a.at(i);
        const SharedNode y = b.at(j);
        if (has_false_digest && only_one_follows(*x, *y)) continue;  // The listed file gets the finding.
        if (same_output && x->output != y->output) continue;         // These two are not counterparts after all.
        compare(*x, *y, path.member(x->name));
      } else if (const SharedNode alone = i == unpaired ? b.at(j) : a.at(i); !alone->label.empty() && !same_output) {
        out_.add(path.member(alone->name), explain_missing(j == unpaired));
      } else if (!alone->excluded) {
        (without_build_id(alone->name) != alone->name ? debug_files : others)
            .at(i == unpaired ? 1 : 0)
            .push_back(alone);
      }
    }
    RenamedParts renamed;
    compare_debug_files(debug_files, path, renamed);
    if (!same_output) compare_renamed(others, path, renamed);
    return renamed;
  }

  // Their names differ because their build-ids do.
  void compare_debug_files(LoneParts& files, const Location& path, RenamedParts& renamed) {
    if (files[0].size() != files[1].size()) return;
    for (auto& side : files)
      std::ranges::stable_sort(side, {},
                               [](const SharedNode& file) { return std::pair(file->output.size(), file->output); });
    for (size_t i = 0; i < files[0].size(); ++i) {
      const size_t findings = out_.findings_added();
      compare(*files[0][i], *files[1][i], path.member(files[0][i]->name));
      if (out_.findings_added() > findings) renamed.names.insert({files[0][i]->name, files[1][i]->name});
    }
  }

  void compare_renamed(const LoneParts& parts, const Location& path, RenamedParts& renamed) {
    if (parts[0].empty() || parts[1].empty()) return;
    std::array<std::vector<LoneFile>, 2> files;
    for (size_t side = 0; side < 2; ++side) {
      for (const SharedNode& part : parts.at(side)) files.at(side).push_back({part->name, identity_of(part->output)});
    }
    for (const auto& [i, j] : pair_renamed(files[0], files[1])) {
      const Node& a = *parts[0][i];
      const Node& b = *parts[1][j];
      compare(a, b, path.member(a.name));
      out_.add(path.member(a.name), explain_rename(a.name, b.name, a.output == b.output));
      renamed.pairs.emplace_back(a.name, b.name);
      renamed.names.insert({a.name, b.name});
      renamed.directories.add(a.name, b.name);
    }
  }

  // None when the format cannot read these bytes.
  std::unique_ptr<Document> reread(const Handler* handler, const Blob& bytes) {
    if (handler == nullptr) return nullptr;
    return if_readable([&] { return handler->read(bytes, {policy_, ""}, budget_); }).value_or(nullptr);
  }

  // A file that was left alone for a false checksum or table is compared as if that had been repaired.
  Blob comparable(const Node& node) const {
    if (!has_refusal(node, Notice::Kind::stale)) return node.output;
    Policy repairing = policy_;
    repairing.repair = true;
    return canonicalize(node.input, {Location(node.name), node.name}, repairing).output;
  }

  void compare_files(const Node& a, const Node& b, const Location& path) {
    const bool a_corrupt = has_refusal(a, Notice::Kind::malformed);
    if (a_corrupt != has_refusal(b, Notice::Kind::malformed)) {
      Finding finding = explain_bytes(a.input, b.input, {});
      finding.summary = fmt::format("{} is corrupt, and was compared as bytes: {}", a_corrupt ? "A" : "B",
                                    (a_corrupt ? a : b).refusal()->reason);
      return out_.add(path, std::move(finding));
    }
    if (a.handler != b.handler && a.handler != nullptr && b.handler != nullptr) {
      Finding finding("file.format", Cause::content, "the format differs");
      finding.sides(std::string(a.handler->name), std::string(b.handler->name));
      return out_.add(path, std::move(finding));
    }
    if (a.handler == b.handler && (a.handler == nullptr || !a.handler->is_container) && compare_read_only(a, b, path))
      return;
    const bool alike =
        a.handler == b.handler && has_refusal(a, Notice::Kind::declined) == has_refusal(b, Notice::Kind::declined);
    const Blob x = alike ? comparable(a) : a.input;
    const Blob y = alike ? comparable(b) : b.input;
    if (x == y) return;
    const Handler* leaf = a.handler != nullptr && !a.handler->is_container ? a.handler : nullptr;
    if (alike && compare_fields(leaf, x, y, path)) return;
    const auto regions = [&] {
      const std::unique_ptr<Document> document = reread(leaf, x);
      return document ? document->describe(policy_).regions : std::vector<Region>();
    };
    Findings findings = explain_content({x, y, path.steps().back(), regions});
    offer_ways_out(findings, {x, y, path.steps().back(), regions}, policy_);
    const std::string build_id = a.format == "elf" ? build_id_of(a.input) : "";
    for (Finding& finding : findings) finding.build_id = build_id;
    out_.add(path, std::move(findings));
  }

  // Whether named fields account for the whole difference.
  bool compare_fields(const Handler* handler, const Blob& a, const Blob& b, const Location& path) {
    const std::unique_ptr<Document> x = reread(handler, a);
    const Description first = x ? x->describe(policy_) : Description();
    const std::unique_ptr<Document> y = first.is_complete ? reread(handler, b) : nullptr;
    if (!y) return false;
    Findings findings;
    bool is_explained = true;
    for_each_difference(first, y->describe(policy_), [&](const FieldDifference& difference) {
      is_explained = is_explained && !difference.either().derived;
      append(findings, explain_field(difference, nullptr));
    });
    if (!is_explained || findings.empty()) return false;
    for (Finding& finding : findings) finding.is_metadata = false;
    offer_ways_out(findings, {a, b, path.steps().back(), {}}, policy_);
    out_.add(path, std::move(findings));
    return true;
  }

  // Returns false unless both files are containers that canon can open, but not write.
  bool compare_read_only(const Node& a, const Node& b, const Location& path) {
    const auto open = [&](const Node& node) {
      return look_into(node.output, {path, node.name}, policy_, read_only_depth_);
    };
    const Node x = open(a);
    const Node y = x.document ? open(b) : Node();
    if (!y.document || x.handler != y.handler) return false;
    const size_t findings = out_.findings_added();
    ++read_only_depth_;
    compare_containers(x, y, path, false);
    --read_only_depth_;
    if (out_.findings_added() > findings) return add_unexamined_container(path);
    for_each_difference(x.document->describe(policy_), y.document->describe(policy_),
                        [&](const FieldDifference& difference) {
                          out_.add(path.member(difference.member), explain_field(difference, nullptr));
                        });
    if (out_.findings_added() > findings) return add_unexamined_container(path);
    Finding finding = explain_bytes(a.output, b.output, {});
    finding.summary = "the members are equivalent, but the container's own bytes differ";
    for (const Notice& notice : std::span(a.notices).first(a.own_notices)) finding.note(notice.reason);
    out_.add(path, std::move(finding));
    return true;
  }

  bool add_unexamined_container(const Location& path) {
    Finding finding =
        consequence("container.bytes", "the container's own bytes differ, and canon compares only its members");
    finding.follows = Follows::neighbors;
    out_.add(path, std::move(finding));
    return true;
  }

  void add_stale_values(const Node& a, const Node& b, const Location& path) {
    Finding finding = stale_digest("file.false-digest", "a recorded digest or table is false");
    if (has_refusal(a, Notice::Kind::stale)) finding.evidence.push_back({Evidence::Kind::a, a.refusal()->reason});
    if (has_refusal(b, Notice::Kind::stale)) finding.evidence.push_back({Evidence::Kind::b, b.refusal()->reason});
    if (!finding.evidence.empty()) out_.add(path, std::move(finding));
  }

  // No root cause was found. Report the first derived field that differs.
  void report_derived_difference(const Node& a, const Node& b, const Location& path) {
    const size_t findings = out_.findings_added();
    const Notice* refusal = a.refusal() != nullptr ? a.refusal() : b.refusal();
    if (refusal == nullptr && a.document && b.document) {
      for_each_difference(a.document->describe(policy_), b.document->describe(policy_),
                          [&](const FieldDifference& difference) {
                            if (out_.findings_added() == findings)
                              out_.add(path.member(difference.member), explain_field(difference, nullptr));
                          });
    }
    if (out_.findings_added() > findings) return;
    Finding finding = refusal != nullptr ? explain_bytes(a.input, b.input, {}) : explain_bytes(a.output, b.output, {});
    if (refusal != nullptr) finding.summary = "the file could not be normalized: " + refusal->reason;
    out_.add(path, std::move(finding));
  }

  const Policy& policy_;
  Explanation& out_;
  SizeBudget budget_;
  unsigned read_only_depth_ = 0;
};

}  // namespace

void explain(const Node& a, const Node& b, const Location& path, const Policy& policy, Explanation& out) {
  try {
    Explainer(policy, out).compare(a, b, path);
  } catch (const std::runtime_error& error) {
    // Explaining reads more than deciding did. A fault or a limit that is met only now must not cost the verdict.
    if (a.output == b.output) return;
    Finding finding = explain_bytes(a.input, b.input, {});
    finding.summary += fmt::format("; canon could not look further: {}", error.what());
    out.add(path, std::move(finding));
  }
}

}  // namespace canon
