#include "normalizers/engine/engine.h"

#include <fmt/core.h>

#include "normalizers/engine/large_archives.h"
#include "normalizers/engine/part_tree.h"
#include "normalizers/engine/registry.h"
#include "normalizers/engine/statistics.h"
#include "normalizers/linked/debug_families.h"
#include "normalizers/linked/link_rules.h"
#include "support/os/parallel.h"
#include "support/text/path.h"

namespace canon {
namespace {

// What a file inherits from the containers around it.
struct Inherited {
  Place place;
  Clock clock;
  unsigned depth = 0;
  bool is_entry = true;  // It is an entry of its tree, not the content of a compressed stream.
  bool is_read_only = false;
  bool passes_ids_on = true;  // The new build-ids are for its parts too.

  const Plan* plan() const { return place.scope != nullptr ? &place.scope->links->plan() : nullptr; }
};

// A container is an image or a package whose lists cannot follow, so none of it may change.
struct WholeRefusal : std::exception {
  explicit WholeRefusal(Notice why) : notice(std::move(why)) {}
  Notice notice;
};

class Engine {
 public:
  explicit Engine(const Policy& policy) : policy_(policy), budget_(policy.budget()) {
    if (policy.keep_nodes) budget_.call_before_many_members([this] { turn_.wait(); });
  }

  Node visit(const Blob& input, const Inherited& inherited) {
    const Place& place = inherited.place;
    if (place.scope == nullptr) return visit_alone(input, inherited);
    const bool is_held_back = inherited.is_entry && inherited.plan()->holds_back(place.scope->entry);
    Node node = is_held_back ? Node::unchanged(place.name, input) : visit_alone(input, inherited);
    apply_links(node, place, inherited.is_entry, policy_);
    return node;
  }

 private:
  Node visit_alone(const Blob& input, const Inherited& inherited) {
    const Place& place = inherited.place;
    const std::string_view role = place.scope != nullptr ? inherited.plan()->role_of(place.scope->entry) : "";
    Node node = Node::unchanged(place.name, input);
    node.handler = inherited.is_read_only ? find_read_only_handler(input, place.name)
                                          : find_handler(input, place.name, policy_.form, role);
    if (node.handler != nullptr && !is_wanted(*node.handler, inherited)) node.handler = nullptr;
    if (node.handler == nullptr) return node;
    node.format = node.handler->name;
    if (inherited.depth > policy_.max_depth)
      throw Failure(fmt::format("nested more than {} deep (--max-depth raises the limit)", policy_.max_depth));
    if (inherited.depth == 0) {
      budget_.check(input.size());
      node.input = node.output = input.loaded_if_small();  // The link rules may read it again.
    }
    const auto give_up = [&](Notice why) {
      node.restore(std::move(why));
      node.has_enabled_passes = false;
      node.document = nullptr;
      node.parts = {};
    };
    try {
      rewrite(node, inherited, {policy_, place.name, role, place.new_build_ids});
    } catch (const OutOfRange& error) {
      give_up({Notice::Kind::malformed, place.location,
               fmt::format("the {} file is {}", node.handler->name, error.what())});
    } catch (const Malformed& error) {
      give_up({Notice::Kind::malformed, place.location, error.what()});
    } catch (const Unsupported& error) {
      give_up({Notice::Kind::declined, place.location, error.what()});
    } catch (const Bug& error) {
      give_up({Notice::Kind::bug, place.location, error.what()});
    } catch (const WholeRefusal& refusal) {
      give_up(refusal.notice);
    }
    if (node.document && node.parts.size() >= many_members)
      node.document = if_readable([&] { return spool_description(*node.document, policy_); }).value_or(node.document);
    return node;
  }

  auto timed(const Node& node, std::string_view step, const auto& work) const {
    const Statistics::Run run(policy_.statistics, node.handler->name, step);
    return work();
  }

  bool has_enabled_pass(const std::vector<PassInfo>& passes) const {
    return std::ranges::any_of(passes, [&](const PassInfo& pass) { return policy_.runs(pass); });
  }

  // A compressed list has to follow its files, whichever formats the user has picked.
  bool passes_filter(std::string_view format, const Inherited& inherited) const {
    return inherited.depth > 0 || !policy_.format_filter || policy_.format_filter(format, inherited.place.name) ||
           (inherited.plan() != nullptr && inherited.plan()->is_list(inherited.place.scope->entry));
  }

  bool is_wanted(const Handler& handler, const Inherited& inherited) const {
    return std::ranges::any_of(handler.format_names, [&](auto format) { return passes_filter(format, inherited); }) &&
           (handler.is_container || has_enabled_pass(handler.passes));
  }

  std::optional<Notice> find_refusal(Document& document, DerivedValues& derived, const Location& location) const {
    if (std::optional<Refusal> declined = document.find_refusal(policy_))
      return Notice{Notice::Kind::declined, location, declined->reason, declined->hint};
    document.derive(derived);
    const std::vector<std::string>& stale = derived.stale();
    if (stale.empty() || policy_.repair) return std::nullopt;
    const std::string more = stale.size() > 1 ? fmt::format(", and {} more", stale.size() - 1) : "";
    return Notice{Notice::Kind::stale, location, stale[0] + more, "--repair recomputes it"};
  }

  Context context_for(Node& node, const Document& document, const Inherited& inherited) const {
    const Place& place = inherited.place;
    if (policy_.record_applied_passes || policy_.statistics != nullptr) node.edits = Edits(Edits::Detail::passes);
    if (policy_.keep_nodes) node.edits = Edits(Edits::Detail::values);
    const std::optional<Refusal> signature = document.find_signature_on_parts(policy_);
    if (signature)
      node.add_own_notice(
          {Notice::Kind::declined, place.location, signature->reason, signature->hint, signature_pass.name});
    const Clock& clock = inherited.clock;
    return {policy_,
            node.edits,
            {policy_.epoch ? clock.epoch : document.own_date().value_or(clock.epoch), clock.clamp},
            place.name,
            place.scope != nullptr && inherited.is_entry ? &place.scope->links->tree() : nullptr,
            place.scope,
            inherited.is_entry,
            signature.has_value(),
            place.new_build_ids,
            &node.changed_build_ids};
  }

  void rewrite(Node& node, const Inherited& inherited, const Origin& origin) {
    const Handler& handler = *node.handler;
    const Place& place = inherited.place;
    const Blob input = node.input.loaded_if_small();
    const std::shared_ptr<Document> document =
        timed(node, "reading", [&] { return handler.read(input, origin, budget_); });
    node.format = document->format();
    if (!passes_filter(node.format, inherited)) {
      node = Node::unchanged(place.name, node.input);
      return;
    }
    DerivedValues derived;
    const std::optional<Notice> refusal =
        timed(node, "checking", [&] { return find_refusal(*document, derived, place.location); });
    const bool keeps_parts = policy_.keep_nodes && handler.is_container;
    // A refused container is still worked through when a difference inside it may need explaining.
    if (refusal && !keeps_parts) return node.restore(*refusal);
    const Context context = context_for(node, *document, inherited);
    const HeldBack held_back =
        handler.is_container ? visit_parts(node, document->parts(context), inherited, context.clock) : HeldBack();
    const bool is_discarded = policy_.discards_output && inherited.depth == 0 && handler.is_container;
    run_passes(node, *document, context, place.location, held_back, is_discarded);
    if (!handler.is_container) node.files_with_new_ids = node.changed_build_ids.size();
    derived.start_updating();
    if (!is_discarded) timed(node, "updating", [&] { document->derive(derived); });
    if (keeps_parts) node.document = document;
    if (refusal) {
      node.has_enabled_passes = false;
      return node.restore(*refusal);
    }
    const Blob output =
        handler.is_read_only || is_discarded ? input : timed(node, "writing", [&] { return document->write(); });
    if (output == input) return node.applied.clear();
    if (const Handler* now =
            handler.is_container ? nullptr : find_handler(output, place.name, policy_.form, origin.role);
        now != nullptr && now != &handler) {
      throw Unsupported(fmt::format("the result would be detected as a {} file", now->name));
    }
    timed(node, "confirming", [&] { document->confirm(input, output); });
    node.output = output;
    node.applied.merge(node.edits.changing_passes());
    if (node.applied.empty() && !node.edits.reencoding_pass().empty())
      node.applied.insert(node.edits.reencoding_pass());
  }

  void run_passes(Node& node, Document& document, const Context& context, const Location& location,
                  const HeldBack& held_back, bool is_discarded) const {
    const std::vector<PassInfo> passes = document.passes();
    for (size_t i = 0; i < passes.size(); ++i) {
      const std::string_view pass = passes[i].name;
      const std::string_view kind = pass.substr(without_extension(pass).size());
      if (!policy_.runs(passes[i]) || (is_discarded && kind == ".encoding")) continue;
      node.has_enabled_passes = true;
      node.edits.start(pass);
      Statistics::Run run(policy_.statistics, pass);
      const auto held = held_back.find(kind);
      const std::optional<Refusal> declined = held != held_back.end() ? held->second : document.run(i, context);
      if (declined) node.add_own_notice({Notice::Kind::declined, location, declined->reason, declined->hint, pass});
      run.set_outcome(node.edits.has_changes_by(pass), declined.has_value());
    }
  }

  Node visit_part(const Part& part, const Inherited& inherited) {
    if (part.use == Part::Use::opaque || (part.use == Part::Use::covered_by_signature && policy_.preserves_signed()))
      return Node::unchanged(part.name, *part.content);
    if (!part.name.empty() && policy_.is_excluded(inherited.place.location))
      return leave_out(*part.content, inherited.place, policy_);
    Node node = visit(*part.content, inherited);
    node.name = part.name;
    if (node.changed() && !part.can_change(policy_))
      node.restore({Notice::Kind::declined, inherited.place.location, std::string(part.kept_because)});
    return node;
  }

  // The content of a compressed stream takes the stream's place among the files around it.
  void visit_payload(Node& node, Parts& parts, const Inherited& outer, const Clock& clock) {
    const Place place{outer.place.location, without_extension(outer.place.name), outer.place.scope};
    Node result = visit_part(parts.list[0], {place, clock, outer.depth + 1, false});
    if (result.refusal() != nullptr) result.notices[0].about = Notice::About::payload;
    node.is_relinked = result.is_relinked;
    take_part(node, parts, 0, std::move(result));
  }

  HeldBack visit_parts(Node& node, Parts parts, const Inherited& outer, const Clock& clock) {
    std::vector<Part>& list = parts.list;
    if (list.size() == 1 && list[0].name.empty()) {
      visit_payload(node, parts, outer, clock);
      return {};
    }
    const PartTree tree(parts, outer.place.location, policy_);
    Links links(tree, policy_, outer.place.scope);
    if (std::optional<Notice> refusal = find_refusal_of_tree(links, outer.place.location, policy_))
      throw WholeRefusal(std::move(*refusal));
    HeldBack held_back = find_held_back_passes(links, *node.handler, clock, policy_);
    if (held_back.contains(".mtime")) {
      for (Part& part : list) part.new_time.reset();
    }
    const auto normalize = [&](size_t i, const NewBuildIds* new_ids, bool passes_ids_on) {
      const Scope scope{&links, i, outer.place.scope};
      const Place place{tree.location_for_patterns(i),
                        list[i].name.empty() ? without_extension(outer.place.name) : list[i].name, &scope, new_ids};
      Node result = visit_part(list[i], {place, clock, outer.depth + 1, !list[i].name.empty(), false, passes_ids_on});
      result.is_packed = list[i].is_packed;
      links.plan().record(i, result.input, result.output);
      return result;
    };
    // Most parts are plain files, which need no node.
    std::vector<std::unique_ptr<Node>> results(list.size());
    std::vector<bool> is_in_family(list.size());
    const NewBuildIds* given_ids = outer.passes_ids_on ? outer.place.new_build_ids : nullptr;
    const std::vector<DebugFamily> families =
        given_ids == nullptr ? find_debug_families({&links}, policy_) : std::vector<DebugFamily>();
    for (const DebugFamily& family : families) {
      for (const Scope& file : family.files) is_in_family[file.entry] = true;
    }
    parallel_for(families.size(), [&](size_t f) {
      const std::vector<Scope>& files = families[f].files;
      std::vector<Node> nodes = normalize_family(families[f], policy_, [&](size_t i, const NewBuildIds& ids) {
        return normalize(files[i].entry, &ids, true);
      });
      for (size_t i = 0; i < files.size(); ++i) results[files[i].entry] = std::make_unique<Node>(std::move(nodes[i]));
    });
    links.visit_all([&](size_t i) {
      if (!list[i].is_visited() || is_in_family[i]) return;
      Node result = normalize(i, given_ids, false);
      results[i] = result.is_plain() ? nullptr : std::make_unique<Node>(std::move(result));
    });
    // This reads the parts as they were, so it comes before their contents are replaced.
    Renames renames{parts.labels_build_ids || !parts.rename ? BuildIdChanges() : links.build_id_labels(),
                    [&](size_t i, std::string_view text) { return links.plan().renamed(i, text); },
                    policy_.profile == Profile::compare};
    const bool has_renamable = label_parts(node, list, links, renames, results);
    if (policy_.keep_nodes) node.parts.reserve(list.size());
    for (size_t i = 0; i < list.size(); ++i) {
      if (!results[i] && policy_.keep_nodes && list[i].is_visited())
        node.parts.add_plain(list[i].name, *list[i].content);
      if (!results[i]) continue;
      if (results[i]->handler != nullptr && !results[i]->handler->is_container) {
        node.changed_build_ids.insert(results[i]->changed_build_ids.begin(), results[i]->changed_build_ids.end());
        node.files_with_new_ids += results[i]->files_with_new_ids;
      }
      take_part(node, parts, i, std::move(*results[i]));
      results[i].reset();
    }
    renames.build_ids.insert(node.changed_build_ids.begin(), node.changed_build_ids.end());
    if (parts.rename && (has_renamable || !renames.build_ids.empty())) parts.rename(renames);
    return held_back;
  }

  // Returns whether a digest or an id may stand in some name.
  bool label_parts(Node& node, const std::vector<Part>& list, Links& links, const Renames& renames,
                   std::vector<std::unique_ptr<Node>>& results) const {
    const auto has_renamable = [](const Plan::Group* group) { return !group->renamable.empty(); };
    if (renames.build_ids.empty() && std::ranges::none_of(links.plan().groups(), has_renamable)) return false;
    for (size_t i = 0; i < results.size() && policy_.keep_nodes; ++i) {
      const std::string_view name = links.tree().name(i);
      std::string label = with_new_build_id(links.plan().labelled(i, name), renames.build_ids);
      if (label == name) continue;
      node.labelled_members.insert({std::string(name), renames.apply(i, name)});
      if (!results[i] && list[i].is_visited())
        results[i] = std::make_unique<Node>(Node::unchanged(name, *list[i].content));
      if (results[i]) results[i]->label = std::move(label);
    }
    return true;
  }

  void take_part(Node& node, Parts& parts, size_t index, Node result) const {
    *parts.list[index].content = result.output;
    if (result.has_enabled_passes && parts.mark_normalized) parts.mark_normalized(index);
    node.notices.insert(node.notices.end(), result.notices.begin(), result.notices.end());
    node.applied.insert(result.applied.begin(), result.applied.end());
    if (policy_.keep_nodes) node.parts.add(std::move(result));
  }

  const Policy& policy_;
  Turn turn_;
  SizeBudget budget_;
};

}  // namespace

Node canonicalize(const Blob& input, const Place& place, const Policy& policy) {
  return Engine(policy).visit(input, {place, policy.clock()});
}

Node look_into(const Blob& input, const Place& place, const Policy& policy, unsigned depth) {
  return Engine(policy).visit(input, {place, policy.clock(), depth, true, true});
}

Node leave_out(const Blob& input, const Place& place, const Policy& policy) {
  Node node = Node::unchanged(place.name, input);
  node.excluded = true;
  if (!policy.drops_excluded()) return node;
  node.output = {};
  // A list must not bring back the difference that the user has excluded.
  if (place.scope != nullptr && policy.enables(checksums_pass.name))
    record_change(*place.scope, {place.name, input, node.output, false});
  return node;
}

}  // namespace canon
