#include "normalizers/linked/link_rules.h"

#include "normalizers/linked/pyc_source.h"
#include "support/text/text.h"

namespace canon {
namespace {

Notice notice_of(const Plan::Problem& problem, const Location& location) {
  return {problem.is_fault ? Notice::Kind::stale : Notice::Kind::declined, location, problem.reason};
}

void relink(Node& node, const Plan& plan, size_t list, const Policy& policy) {
  if (policy.keep_nodes) node.without_values = plan.without_values(list, node.output);
  const Blob relinked = plan.relink(list, node.output);
  node.follows_members = relinked.identity() != node.output.identity();
  if (node.follows_members) node.applied.insert(plan.pass_of(list));
  node.output = relinked;
  node.is_relinked = node.has_enabled_passes = true;
}

void follow_by_content(Node& node, const Place& place) {
  const Blob followed = follow_changes(*place.scope, place.name, node.output);
  if (followed.identity() == node.output.identity()) return;
  node.follows_members = true;
  node.applied.insert(checksums_pass.name);
  node.output = followed;
}

void record_by_content(Node& node, const Place& place, const Change& change, const Policy& policy) {
  std::optional<FollowObstacle> obstacle = record_change(*place.scope, change);
  if (!obstacle) return;
  // The file may be a list itself. In the compare form, both its old bytes and which of its digests were true have to
  // count. It holds the new digests, so that a second run finds none to follow.
  const bool has_followed =
      node.applied.contains(checksums_pass.name) || node.applied.contains(own_checksums_pass.name);
  const Blob followed = node.output;
  node.restore({obstacle->is_false_digest ? Notice::Kind::stale : Notice::Kind::declined, place.location,
                std::move(obstacle->reason)});
  if (policy.profile == Profile::compare && has_followed)
    node.output = Blob::join({followed, Blob(sha256_hex(node.input))});
}

}  // namespace

std::optional<Notice> find_refusal_of_tree(Links& links, const Location& archive, const Policy& policy) {
  for (const Plan::Group* group : links.plan().groups()) {
    const Plan::Problem* problem = group->fills_the_tree ? links.plan().problem_of(group->files[0]) : nullptr;
    // A signed image may still be compared as an archive, blob by blob.
    if (problem != nullptr && (problem->is_fault || policy.preserves_signed())) return notice_of(*problem, archive);
  }
  return std::nullopt;
}

HeldBack find_held_back_passes(Links& links, const Handler& handler, const Clock& clock, const Policy& policy) {
  HeldBack held_back;
  // No member can cover the header or the order of a package, which its builder decides.
  const bool honors_checksums =
      !is_one_of(handler.name, {"deb", "rpm"}) && (policy.honor_checksum_files || policy.enables(checksums_pass.name));
  if (const auto reason = honors_checksums ? links.find_unexplained_checksum() : std::nullopt) {
    if (policy.honor_checksum_files) throw Unsupported(fmt::format("{} ({})", *reason, ignore_checksums_hint));
    held_back[".order"] = {*reason, {}};
  }
  if (!policy.preserves_signed()) return held_back;
  for (const auto& [source, caches] : find_bytecode_caches(links.tree())) {
    for (const size_t cache : caches) {
      if (const auto reason = find_mtime_obstacle(links.scope_of(cache), source, policy))
        held_back.try_emplace(".mtime", *reason, "");
    }
  }
  if (const Scope* layer = links.outer(); layer != nullptr) {
    if (const auto reason = layer->links->layers().find_mtime_obstacle(layer->entry, clock))
      held_back.try_emplace(".mtime", *reason, "");
  }
  return held_back;
}

void apply_links(Node& node, const Place& place, bool is_entry, const Policy& policy) {
  const Plan& plan = place.scope->links->plan();
  const size_t entry = place.scope->entry;
  const Plan::Problem* problem = plan.problem_of(entry);
  if (is_entry && problem != nullptr && problem->entry == entry && plan.holds_back(entry)) {
    node.restore(notice_of(*problem, place.location));
    node.notices[0].about = Notice::About::group;
  }
  const bool is_leaf = node.handler == nullptr || !node.handler->is_container;
  const bool is_followed_list = plan.is_list(entry) && problem == nullptr;
  if (is_followed_list && is_leaf && node.refusal() == nullptr) relink(node, plan, entry, policy);
  if (is_followed_list && is_entry && !node.is_relinked) {
    throw Unsupported(fmt::format("canon could not update the list {}{}", place.name,
                                  node.notices.empty() ? "" : ": " + node.notices[0].reason));
  }
  const bool follows_by_content = policy.enables(checksums_pass.name);
  if (follows_by_content && is_leaf) follow_by_content(node, place);
  if (!node.changed()) return;
  const Change change{place.name, node.input, node.output, is_entry, node.files_with_new_ids > 0};
  // The plan has looked for all that could protect a list.
  if (auto refusal =
          policy.honor_checksum_files && !is_followed_list ? find_protection(*place.scope, change) : std::nullopt) {
    node.restore({Notice::Kind::declined, place.location, std::move(refusal->reason), std::move(refusal->hint)});
  } else if (follows_by_content) {
    record_by_content(node, place, change, policy);
  }
}

}  // namespace canon
