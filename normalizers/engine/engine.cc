#include "normalizers/engine/engine.h"

#include <fmt/core.h>

#include "normalizers/engine/part_tree.h"
#include "normalizers/engine/registry.h"
#include "normalizers/linked/pyc_source.h"
#include "support/os/parallel.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon {
namespace {

// What a file inherits from the containers around it.
struct Inherited {
  Place place;
  Clock clock;
  unsigned depth = 0;
  bool is_entry = true;  // It is an entry of its tree, not the content of a compressed stream.
  bool is_read_only = false;
};

Node unchanged(std::string_view name, const Blob& bytes) {
  Node node;
  node.name = name;
  node.input = node.output = bytes;
  return node;
}

void restore(Node& node, Notice why) {
  node.output = node.input;
  node.applied.clear();
  node.edits = Edits();
  node.notices = {std::move(why)};
  node.own_notices = 1;
}

void add_own_notice(Node& node, Notice notice) {
  const auto own = std::span(node.notices).first(node.own_notices);
  if (std::ranges::count(own, notice.reason, &Notice::reason) > 0) return;
  node.notices.insert(node.notices.begin() + static_cast<std::ptrdiff_t>(node.own_notices++), std::move(notice));
}

bool holds_around(const Scope* scope, const std::function<bool(Links&)>& question) {
  while (scope != nullptr && !question(*scope->links)) scope = scope->outer;
  return scope != nullptr;
}

constexpr const char* ignore_checksums_hint = "--ignore-checksums rewrites it anyway";

// Why a container's passes of one kind, such as ".mtime", may not run.
using HeldBack = std::map<std::string_view, Refusal>;

class Engine {
 public:
  explicit Engine(const Policy& policy) : policy_(policy), budget_(policy.max_size, policy.max_members) {}

  Node visit(const Blob& input, const Inherited& inherited) {
    Node node = visit_alone(input, inherited);
    if (inherited.place.scope != nullptr) apply_links(node, inherited);
    return node;
  }

 private:
  Node visit_alone(const Blob& input, const Inherited& inherited) {
    Node node = unchanged(inherited.place.name, input);
    node.handler = inherited.is_read_only ? find_read_only_handler(input, inherited.place.name)
                                          : find_handler(input, inherited.place.name, policy_.form);
    if (node.handler != nullptr && !is_wanted(*node.handler, inherited)) node.handler = nullptr;
    if (node.handler == nullptr) return node;
    node.format = node.handler->name;
    if (inherited.depth > policy_.max_depth) {
      throw Failure(fmt::format("nested more than {} deep (--max-depth raises the limit)", policy_.max_depth));
    }
    if (inherited.depth == 0) {
      budget_.check(input.size());
      node.input = node.output = input.loaded_if_small();  // The link rules may read it again.
    }
    const auto give_up = [&](Notice::Kind kind, const std::exception& error) {
      restore(node, {kind, inherited.place.location, error.what(), {}, {}});
      node.has_enabled_passes = false;
      node.document = nullptr;
      node.parts.clear();
    };
    try {
      rewrite(node, inherited);
    } catch (const OutOfRange& error) {
      give_up(Notice::Kind::malformed, Malformed(fmt::format("the {} file is {}", node.handler->name, error.what())));
    } catch (const Malformed& error) {
      give_up(Notice::Kind::malformed, error);
    } catch (const Unsupported& error) {
      give_up(Notice::Kind::declined, error);
    } catch (const Bug& error) {
      give_up(Notice::Kind::bug, error);
    }
    return node;
  }

  bool has_enabled_pass(const std::vector<PassInfo>& passes) const {
    return std::ranges::any_of(passes, [&](const PassInfo& pass) { return policy_.runs(pass); });
  }

  bool passes_filter(std::string_view format, const Inherited& inherited) const {
    return inherited.depth > 0 || !policy_.format_filter || policy_.format_filter(format, inherited.place.name);
  }

  bool is_wanted(const Handler& handler, const Inherited& inherited) const {
    return std::ranges::any_of(handler.format_names, [&](auto format) { return passes_filter(format, inherited); }) &&
           (handler.is_container || has_enabled_pass(handler.passes));
  }

  std::optional<Notice> find_refusal(Document& document, DerivedValues& derived, const Location& path) const {
    if (std::optional<Refusal> declined = document.find_refusal(policy_)) {
      return Notice{Notice::Kind::declined, path, declined->reason, declined->hint, {}};
    }
    document.derive(derived);
    const std::vector<std::string>& stale = derived.stale();
    if (stale.empty() || policy_.repair) return std::nullopt;
    const std::string more = stale.size() > 1 ? fmt::format(", and {} more", stale.size() - 1) : "";
    return Notice{Notice::Kind::stale, path, stale[0] + more, "--repair recomputes it", {}};
  }

  void rewrite(Node& node, const Inherited& inherited) {
    const Handler& handler = *node.handler;
    const Place& place = inherited.place;
    const Blob input = node.input.loaded_if_small();
    const std::shared_ptr<Document> document = handler.read(input, place.name, policy_.form, budget_);
    node.format = document->format();
    if (!passes_filter(node.format, inherited)) {
      node = unchanged(place.name, node.input);
      return;
    }
    DerivedValues derived;
    const std::optional<Notice> refusal = find_refusal(*document, derived, place.location);
    const bool keeps_parts = policy_.keep_nodes && handler.is_container;
    // A refused container is still worked through when a difference inside it may need explaining.
    if (refusal && !keeps_parts) return restore(node, *refusal);
    node.edits = Edits(policy_.keep_nodes              ? Edits::Detail::values
                       : policy_.record_applied_passes ? Edits::Detail::passes
                                                       : Edits::Detail::nothing);
    Context context{policy_,
                    node.edits,
                    inherited.clock,
                    place.name,
                    place.scope != nullptr && inherited.is_entry ? &place.scope->links->tree() : nullptr,
                    place.scope,
                    inherited.is_entry};
    if (!policy_.epoch) context.clock.epoch = document->own_date().value_or(context.clock.epoch);
    if (const std::optional<Refusal> why = document->find_signature_on_parts(policy_)) {
      context.parts_are_signed = true;
      add_own_notice(node, {Notice::Kind::declined, place.location, why->reason, why->hint, signature_pass.name});
    }
    const std::vector<PassInfo> passes = document->passes();
    run_passes(node, *document, passes, context, place.location,
               handler.is_container ? visit_parts(node, document->parts(context), inherited, context) : HeldBack());
    derived.start_updating();
    document->derive(derived);
    if (keeps_parts) node.document = document;
    if (refusal) return restore(node, *refusal);
    node.has_enabled_passes = has_enabled_pass(passes);
    const Blob output = handler.is_read_only ? input : document->write();
    if (output == input) return node.applied.clear();
    if (const Handler* now = handler.is_container ? nullptr : find_handler(output, place.name, policy_.form);
        now != nullptr && now != &handler) {
      throw Unsupported(fmt::format("the result would be detected as a {} file", now->name));
    }
    document->confirm(input, output);
    node.output = output;
    node.applied.merge(node.edits.changing_passes());
    if (node.applied.empty() && !node.edits.reencoding_pass().empty())
      node.applied.insert(node.edits.reencoding_pass());
  }

  void run_passes(Node& node, Document& document, const std::vector<PassInfo>& passes, const Context& context,
                  const Location& location, const HeldBack& held_back) const {
    for (size_t i = 0; i < passes.size(); ++i) {
      if (!policy_.runs(passes[i])) continue;
      const std::string_view pass = passes[i].name;
      node.edits.start(pass);
      const auto held = held_back.find(pass.substr(without_extension(pass).size()));
      if (const std::optional<Refusal> declined = held != held_back.end() ? held->second : document.run(i, context))
        add_own_notice(node, {Notice::Kind::declined, location, declined->reason, declined->hint, pass});
    }
  }

  Node visit_part(const Part& part, const Inherited& inherited) {
    if (part.use == Part::Use::opaque || (part.use == Part::Use::covered_by_signature && policy_.preserves_signed()))
      return unchanged(part.name, *part.content);
    if (!part.name.empty() && policy_.is_excluded(inherited.place.location))
      return leave_out(*part.content, inherited.place, policy_);
    Node node = visit(*part.content, inherited);
    node.name = part.name;
    if (node.changed() && !part.can_change(policy_))
      restore(node, {Notice::Kind::declined, inherited.place.location, std::string(part.kept_because), {}, {}});
    return node;
  }

  HeldBack find_held_back_passes(Links& links, const Handler& handler, const Scope* outer) const {
    HeldBack held_back;
    // No member can cover the header or the order of a package, which its builder decides.
    const bool honors_checksums = !is_one_of(handler.name, {"deb", "rpm"}) &&
                                  (policy_.honor_checksum_files || policy_.enables(checksums_pass.name));
    if (const auto reason = honors_checksums ? links.find_unexplained_checksum() : std::nullopt) {
      if (policy_.honor_checksum_files) throw Unsupported(fmt::format("{} ({})", *reason, ignore_checksums_hint));
      held_back[".order"] = {*reason, {}};
    }
    if (!policy_.preserves_signed()) return held_back;
    for (const auto& [source, caches] : find_bytecode_caches(links.tree())) {
      for (const size_t cache : caches) {
        if (const auto reason = find_mtime_obstacle({&links, cache, outer}, source, policy_))
          held_back.try_emplace(".mtime", *reason, "");
      }
    }
    return held_back;
  }

  HeldBack visit_parts(Node& node, Parts parts, const Inherited& outer, const Context& context) {
    std::vector<Part>& list = parts.list;
    const PartTree tree(parts, outer.place.location, policy_);
    Links links(tree, policy_);
    const bool is_stream = list.size() == 1 && list[0].name.empty();
    HeldBack held_back = is_stream ? HeldBack() : find_held_back_passes(links, *node.handler, outer.place.scope);
    if (held_back.contains(".mtime")) {
      for (Part& part : list) part.new_time.reset();
    }
    // Most parts are plain files, of which nothing needs to be kept.
    std::vector<std::unique_ptr<Node>> results(list.size());
    const auto work = [&](size_t i) {
      const Part& part = list[i];
      if (part.content == nullptr || part.use == Part::Use::alias) return;
      const Scope scope{&links, i, outer.place.scope};
      const Place place{tree.location_for_patterns(i),
                        part.name.empty() ? without_extension(outer.place.name) : part.name,
                        is_stream ? outer.place.scope : &scope};
      Node result = visit_part(part, {place, context.clock, outer.depth + 1, !part.name.empty()});
      const bool is_needed = policy_.keep_nodes || result.handler != nullptr || result.changed();
      results[i] = is_needed ? std::make_unique<Node>(std::move(result)) : nullptr;
    };
    parallel_for(list.size(), work);
    links.update_lists(work);

    for (size_t i = 0; i < list.size(); ++i) {
      if (!results[i]) continue;
      Node& result = *results[i];
      *list[i].content = result.output;
      if (result.has_enabled_passes && parts.mark_normalized) parts.mark_normalized(i);
      if (is_stream && result.refusal() != nullptr) result.notices[0].is_about_payload = true;
      node.notices.insert(node.notices.end(), result.notices.begin(), result.notices.end());
      node.applied.insert(result.applied.begin(), result.applied.end());
      if (policy_.keep_nodes) node.parts.push_back(std::move(result));
      results[i].reset();
    }
    return held_back;
  }

  void apply_links(Node& node, const Inherited& inherited) const {
    const Place& place = inherited.place;
    const bool lists_follow = policy_.enables(checksums_pass.name);
    if (lists_follow && (node.handler == nullptr || !node.handler->is_container)) {
      const Blob followed = follow_changes(*place.scope, place.name, node.output);
      node.follows_members = followed.identity() != node.output.identity();
      if (node.follows_members) node.applied.insert(checksums_pass.name);
      node.output = followed;
    }
    if (!node.changed()) return;
    const Change change{place.name, node.input, node.output, inherited.is_entry};
    if (auto reason = policy_.honor_checksum_files ? find_protection(*place.scope, change) : std::nullopt) {
      restore(node, {Notice::Kind::declined, place.location, std::move(*reason), ignore_checksums_hint, {}});
    } else if (auto obstacle = lists_follow ? record_change(*place.scope, change) : std::nullopt) {
      const Notice::Kind kind = obstacle->is_false_digest ? Notice::Kind::stale : Notice::Kind::declined;
      // The file may be a list itself. Which of its digests were true has to count, although it keeps its bytes.
      const Blob evidence(policy_.profile == Profile::compare && node.applied.contains(checksums_pass.name)
                              ? sha256_hex(node.output)
                              : "");
      restore(node, {kind, place.location, std::move(obstacle->reason), {}, {}});
      if (!evidence.empty()) node.output = Blob::join({node.input, evidence});
    }
  }

  const Policy& policy_;
  SizeBudget budget_;
};

}  // namespace

std::string Notice::message() const {
  std::string text = kind == Kind::bug ? "a bug in canon, please report it: " + reason : reason;
  text += pass.empty() ? (is_about_payload ? "; the uncompressed content was left unchanged" : "; left unchanged")
                       : fmt::format("; {} skipped", pass);
  return hint.empty() ? text : fmt::format("{} ({})", text, hint);
}

std::string_view Notice::kind_name() const {
  return std::array{"declined", "malformed", "stale", "bug"}.at(static_cast<size_t>(kind));
}

const Notice* Node::refusal() const { return own_notices > 0 && notices[0].pass.empty() ? notices.data() : nullptr; }

bool Context::gets_new_mtime() const {
  if (tree == nullptr || tree->is_on_disk()) return is_entry && policy.touch;
  return tree->open(scope->entry).value_or(TreeFile{}).new_time.has_value();
}

bool Context::has_module_hashes_nearby() const {
  return holds_around(scope, [](Links& links) { return !links.zip_records().java_module.empty(); });
}

bool Context::has_go_sum_nearby() const {
  return holds_around(scope, [](Links& links) { return !links.zip_records().go_sum.empty(); });
}

bool Context::needs_build_id(std::string_view id, u64 file_size) const {
  return holds_around(scope, [&](Links& links) { return links.needs_build_id(id, file_size); });
}

Node canonicalize(const Blob& input, const Place& place, const Policy& policy) {
  return Engine(policy).visit(input, {place, policy.clock()});
}

Node look_into(const Blob& input, const Place& place, const Policy& policy, unsigned depth) {
  return Engine(policy).visit(input, {place, policy.clock(), depth, true, true});
}

Node leave_out(const Blob& input, const Place& place, const Policy& policy) {
  Node node = unchanged(place.name, input);
  node.excluded = true;
  if (!policy.drops_excluded()) return node;
  node.output = {};
  // A list must not bring back the difference that the user has excluded.
  if (place.scope != nullptr && policy.enables(checksums_pass.name))
    record_change(*place.scope, {place.name, input, node.output, false});
  return node;
}

}  // namespace canon
