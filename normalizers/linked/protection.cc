// The records of a digest that no Plan follows. In ship they protect their files, and in compare they follow by
// content.
#include <fmt/core.h>

#include "formats/document/digest_list.h"
#include "normalizers/linked/links.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon {
namespace {

class Digests {
 public:
  explicit Digests(const Blob& content) : content_(content) {}

  const std::string& of(Hash hash) {
    std::string& known = known_[hash];
    if (known.empty()) known = digest(hash, content_);
    return known;
  }
  bool has_hex(std::string_view digits) {
    const std::optional<Hash> hash = digest_list::hash_of_size(digits.size() / 2);
    return hash && std::ranges::all_of(digits, is_hex_digit) && equal_ignoring_case(hex(of(*hash)), digits);
  }

 private:
  const Blob& content_;
  std::map<Hash, std::string> known_;
};

// OCI layouts and other content stores name a file by its digest.
std::string_view stem_of(std::string_view name) {
  return base_name(name).substr(0, base_name(name).find_first_of(".-"));
}

constexpr const char* named_by_digest = "the file is named by its digest";

std::optional<std::string> if_unreadable(const Tree& tree, size_t list) {
  if (!tree.is_unreadable(list)) return std::nullopt;
  return fmt::format("{} cannot be opened, and may hold a checksum of this file", tree.name(list));
}

std::string covered_by(const Tree& tree, size_t list) {
  return if_unreadable(tree, list)
      .value_or(fmt::format("{} holds a checksum that may cover this file, in a way that canon does not know",
                            tree.name(list)));
}

// `name` may be that of a member of the entry.
std::string listed_in(const Links& links, size_t list, std::string_view name) {
  const std::optional<TreeFile> file = links.policy().update_checksums ? links.tree().open(list) : std::nullopt;
  const bool is_wide = file && digest_list::is_utf16(file->content.head(4));
  return fmt::format("listed in {}{}", name,
                     is_wide ? ", which has to be saved as UTF-8 before canon can update it" : "");
}

std::optional<std::string> find_unexplained_checksum(const Scope& scope) {
  const Tree& tree = scope.links->tree();
  const std::optional<size_t> checksum = scope.links->index().unexplained_checksum_above(tree.name(scope.entry));
  return checksum ? std::optional(covered_by(tree, *checksum)) : std::nullopt;
}

std::optional<std::string> find_debug_link_to(const Scope& scope, const Change& change) {
  if (!may_be_debug_file(change.input)) return std::nullopt;
  if (contains(change.name, "lib/debug/") || has_extension(change.name, ".debug"))
    return "a stripped file may hold the checksum of this debug file in its .gnu_debuglink";
  std::optional<u32> crc;
  for (const Scope* around = &scope; around != nullptr; around = around->outer) {
    const std::map<u32, std::string>& links = around->links->debug_links();
    if (links.empty()) continue;
    if (!crc) crc = crc32_of(change.input);
    if (links.contains(*crc)) return "listed in the .gnu_debuglink of " + links.at(*crc);
  }
  return std::nullopt;
}

std::optional<std::string> find_class_data_archive(const Scope& scope, std::string_view name) {
  for (const Scope* around = &scope; around != nullptr && has_extension(name, ".jar"); around = around->outer) {
    const auto& archives = around->links->zip_records().class_data_archives;
    if (const auto found = archives.find(base_name(name)); found != archives.end())
      return fmt::format("the class data archive {} records the size of this jar", found->second);
  }
  return std::nullopt;
}

// Each operand is among the other operands too.
bool is_seen_from_inside(const Scope& scope, const Scope& around) {
  for (const Scope* inner = &scope; inner != &around; inner = inner->outer) {
    if (inner->links == around.links) return true;
  }
  return false;
}

// Whether a list that holds this digest is not about the file. A list in the archive that holds the file has been met
// in that archive's own tree. Two operands may overlap, and a list's other file may then be this very one.
bool is_about_others(const Scope& scope, const Scope& around, const Plan& plan, const DigestList& list,
                     std::string_view digest) {
  if (&around == &scope) return plan.records_for_others(list.entry, digest, scope.entry);
  return list.entry == around.entry || (!around.links->tree().overlaps(scope.links->tree()) &&
                                        plan.records_for_others(list.entry, digest, std::nullopt));
}

std::string does_not_match(std::string_view list) { return fmt::format("the digest in {} does not match", list); }

// Without its noise the file would match a list that it does not match now. That is harmless for a file that is truly
// listed too, if the line is about a copy without noise, or in ship, where an old index often names an earlier upload.
std::optional<std::string> find_false_listing(const Scope& scope, const Scope& around, const Plan& plan,
                                              const Change& change, Digests& before, Digests& after) {
  const DigestIndex& index = around.links->index();
  for (const Hash hash : index.likely_hashes(change.name)) {
    const bool is_listed = !index.lists_with(before.of(hash)).empty();
    if (is_listed && scope.links->policy().profile == Profile::ship) continue;
    for (const DigestList* list : index.lists_with(after.of(hash))) {
      if (is_listed && index.records_by_name(list->entry, after.of(hash))) continue;
      if (!is_about_others(scope, around, plan, *list, after.of(hash))) return does_not_match(list->name);
    }
  }
  return std::nullopt;
}

std::optional<std::string> find_obstacle_by_name(const Scope& scope, const Change& change, const Plan& plan,
                                                 Digests& digests) {
  if (const auto signature = scope.links->signature_beside(scope.entry)) return "signed by " + *signature;
  if (!plan.is_renamable(scope.entry) && digests.has_hex(stem_of(change.name))) return named_by_digest;
  for (const DigestIndex::NamedDigest& named : scope.links->index().digests_naming(scope.entry)) {
    const Tree& tree = scope.links->tree();
    if (auto reason = named.digest.empty() ? if_unreadable(tree, named.list_entry) : std::nullopt) return reason;
    if (named.digest.empty() || named.digest.size() % 2 != 0 ||
        !plan.accounts_for(named.list_entry, from_hex(named.digest), scope.entry))
      return listed_in(*scope.links, named.list_entry, tree.name(named.list_entry));
  }
  if (auto reason = change.has_new_build_id ? std::nullopt : find_debug_link_to(scope, change)) return reason;
  return find_class_data_archive(scope, change.name);
}

// `plan` is that of the file's own tree.
std::optional<std::string> find_obstacle(const Scope& scope, const Change& change, const Plan& plan) {
  Digests digests(change.input);
  Digests after(change.output);
  if (auto reason = change.is_entry ? find_obstacle_by_name(scope, change, plan, digests) : std::nullopt) return reason;
  for (const Scope* around = &scope; around != nullptr; around = around->outer) {
    if (around != &scope && is_seen_from_inside(scope, *around)) continue;
    const DigestIndex& index = around->links->index();
    const Plan& planned = around == &scope ? plan : around->links->plan();
    for (const Hash hash : index.hashes()) {
      for (const DigestList* list : index.lists_with(digests.of(hash))) {
        const bool is_followed = around == &scope ? plan.accounts_for(list->entry, digests.of(hash), scope.entry)
                                                  : is_about_others(scope, *around, planned, *list, digests.of(hash));
        if (!is_followed) return listed_in(*around->links, list->entry, list->name);
      }
    }
    if (auto reason = find_false_listing(scope, *around, planned, change, digests, after)) return reason;
  }
  return change.is_entry ? find_unexplained_checksum(scope) : std::nullopt;
}

// In a group with a fault, the files that are named by a digest keep their names. A list has to go on naming them.
bool names_files_that_stay(const Plan& plan, size_t list) {
  return plan.is_list(list) && plan.problem_of(list) != nullptr && !plan.group_of(list)->renamable.empty();
}

Refusal listed_in_blocked_group(const Scope& scope, const Plan& plan, const Plan::Problem& problem) {
  const std::optional<size_t> list = plan.list_of(scope.entry);
  if (!list || problem.entry == scope.entry) return {problem.reason, {}};
  return {fmt::format("listed in {}, and {}", scope.links->tree().name(*list), problem.reason), {}};
}

}  // namespace

Plan::FindProtection Links::protection_of_lists() {
  return [this](const Plan& plan, size_t list, const Blob& content, bool is_stored) {
    return find_obstacle(scope_of(list), {tree_.name(list), content, content, is_stored}, plan);
  };
}

std::optional<Refusal> find_protection(const Scope& scope, const Change& change) {
  const Plan& plan = scope.links->plan();
  if (const Plan::Problem* problem = plan.problem_of(scope.entry))
    return listed_in_blocked_group(scope, plan, *problem);
  if (plan.holds_back(scope.entry)) return Refusal{"the file's package needs it as it is", {}};
  std::optional<std::string> reason = find_obstacle(scope, change, plan);
  if (!reason) return std::nullopt;
  if (const Plan* rehearsal = scope.links->policy().update_checksums ? nullptr : &scope.links->rehearsal();
      rehearsal != nullptr && rehearsal->group_of(scope.entry) != nullptr &&
      !find_obstacle(scope, change, *rehearsal)) {
    if (const Plan::Problem* problem = rehearsal->problem_of(scope.entry))
      return listed_in_blocked_group(scope, *rehearsal, *problem);
    return Refusal{std::move(*reason), "--update-checksums rewrites the file and its lists"};
  }
  return Refusal{std::move(*reason), ignore_checksums_hint};
}

// A list that mentions the id of this very package also has its digest, so it either follows or protects the package.
std::optional<std::string> find_mention_of_id(const Scope& scope, std::string_view id) {
  for (const Scope* around = &scope; around != nullptr; around = around->outer) {
    for (const DigestList* list : around->links->index().lists_with(id)) {
      const bool is_followed = around->links->plan().is_list(list->entry);
      if (list->entry != around->entry && !is_followed) return list->name;
    }
  }
  return std::nullopt;
}

// The parts of recording and following that need the inside of Links.
class Linker {
 public:
  static void record(const Scope& scope, std::string old_digest, std::string new_digest) {
    const std::scoped_lock lock(scope.links->mutex_);
    const auto [known, is_new] = scope.links->recorded_.try_emplace(std::move(old_digest));
    // Of several equal files the first counts, whichever thread is faster.
    if (is_new || scope.entry <= known->second.entry) known->second = {scope.entry, std::move(new_digest)};
  }

  static std::optional<std::string> new_digest(const Scope& scope, std::string_view text,
                                               const digest_list::Token& token) {
    // A record that the plan has left as it is must not take the new digest of an equal file.
    if (scope.links->plan().governs(scope.entry, token.value)) return std::nullopt;
    for (const Scope* around = &scope; around != nullptr; around = around->outer) {
      const auto found = around->links->renamings_.find(token.value);
      if (found == around->links->renamings_.end()) continue;
      const std::vector<size_t> named = entries_on_line(scope, text, token);
      const auto is_true_of = [&](size_t entry) { return scope.links->digest_of(entry, token.hash) == token.value; };
      const bool applies = named.empty() ? !found->second.is_ambiguous : std::ranges::any_of(named, is_true_of);
      return applies ? std::optional(found->second.digest) : std::nullopt;
    }
    return std::nullopt;
  }

 private:
  // The files that the token's line names. A file such as x.jar.sha1 names one by its own name.
  static std::vector<size_t> entries_on_line(const Scope& scope, std::string_view text,
                                             const digest_list::Token& token) {
    constexpr size_t reach = kib;
    const Tree& tree = scope.links->tree();
    const std::string_view list = tree.name(scope.entry);
    const auto at = static_cast<size_t>(token.written.data() - text.data());
    const std::string_view before = text.substr(at - std::min(at, reach), std::min(at, reach));
    const std::string_view after = text.substr(at, reach);
    const std::string_view line(before.begin() + (before.rfind('\n') + 1),
                                after.begin() + std::min(after.find('\n'), after.size()));
    if (line.size() >= reach) return {};
    const std::optional<digest_list::Line> parsed = digest_list::parse_line(line);
    std::vector<std::string_view> names =
        parsed ? std::vector<std::string_view>{parsed->name} : digest_list::words_of(line);
    if (parsed && parsed->name.empty()) names = {base_name(without_extension(list))};
    std::vector<size_t> entries;
    for (const std::string_view name : names) {
      std::optional<size_t> entry = tree.resolve(join_path(directory_of(list), name));
      if (!entry) entry = tree.resolve(name);
      // In free text, a plain word such as "sha256" or "package" may happen to be a file's name too.
      const bool is_name = parsed || name.find_first_of("./") != std::string_view::npos;
      if (entry && is_name && *entry != scope.entry && tree.open(*entry)) entries.push_back(*entry);
    }
    return entries;
  }
};

std::optional<FollowObstacle> record_change(const Scope& scope, const Change& change) {
  Digests before(change.input);
  Digests after(change.output);
  if (change.is_entry) {
    const Plan& plan = scope.links->plan();
    const bool is_renamed = plan.is_renamable(scope.entry) && plan.follows(scope.entry);
    if (!is_renamed && before.has_hex(stem_of(change.name))) return FollowObstacle{named_by_digest, false};
    if (after.has_hex(stem_of(change.name)))
      return FollowObstacle{"the digest in the file's name does not match", true};
    if (auto reason = find_unexplained_checksum(scope)) return FollowObstacle{std::move(*reason), false};
    for (const DigestIndex::NamedDigest& named : scope.links->index().digests_naming(scope.entry)) {
      if (before.has_hex(named.digest)) continue;
      return FollowObstacle{fmt::format("the checksum in {} does not match, or its algorithm is unknown",
                                        scope.links->tree().name(named.list_entry)),
                            true};
    }
  }
  if (const auto list = scope.links->plan().find_made_true(scope.entry, [&](Hash hash) { return after.of(hash); }))
    return FollowObstacle{does_not_match(scope.links->tree().name(*list)), true};
  std::vector<std::pair<const Scope*, Hash>> listed;
  for (const Scope* around = &scope; around != nullptr; around = around->outer) {
    const DigestIndex& index = around->links->index();
    for (const Hash hash : index.likely_hashes(change.name)) {
      const std::vector<const DigestList*> lists = index.lists_with(before.of(hash));
      for (const DigestList* list : lists) {
        if (!list->can_change || names_files_that_stay(around->links->plan(), list->entry))
          return FollowObstacle{"listed in " + list->name + ", which canon cannot rewrite", false};
      }
      if (!lists.empty()) listed.emplace_back(around, hash);
    }
    if (auto reason = find_false_listing(scope, *around, around->links->plan(), change, before, after))
      return FollowObstacle{std::move(*reason), true};
  }
  for (const auto& [around, hash] : listed) Linker::record(*around, before.of(hash), after.of(hash));
  return std::nullopt;
}

Blob follow_changes(const Scope& scope, std::string_view name, const Blob& list) {
  bool is_outdated = false;
  for (const Scope* around = &scope; around != nullptr; around = around->outer)
    is_outdated = is_outdated || around->links->follows_others(around->entry);
  if (!is_outdated || !may_hold_digests(list, name, scope.links->policy())) return list;
  Spool out;
  bool has_changed = false;
  digest_list::for_each_window(list, [&](const std::string& text) {
    std::string edited = text;
    digest_list::for_each_token(text, [&](const digest_list::Token& token) {
      if (const std::optional<std::string> value = Linker::new_digest(scope, text, token)) {
        edited.replace(static_cast<size_t>(token.written.data() - text.data()), token.written.size(),
                       digest_list::spell_like(token, *value));
      }
    });
    has_changed = has_changed || edited != text;
    out.write(edited);
  });
  return has_changed ? out.finish() : list;
}

}  // namespace canon
