#include "normalizers/engine/engine.h"

#include <fmt/core.h>

#include "normalizers/engine/registry.h"
#include "normalizers/linked/pyc_source.h"
#include "support/os/parallel.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon {
namespace {

// What a file inherits from the containers around it.
struct Position {
  Place place;
  Clock clock;
  unsigned depth = 0;
  bool times_move = false;
  bool build_ids_in_use = false;
  bool is_entry = true;  // It is an entry of its tree, not the content of a compressed stream.
};

Trace unchanged(std::string_view name, const Blob& bytes) {
  Trace trace;
  trace.name = name;
  trace.input = trace.output = bytes;
  return trace;
}

void restore(Trace& trace, Notice why) {
  trace.output = trace.input;
  trace.applied.clear();
  trace.notices = {std::move(why)};
  trace.own_notices = 1;
}

void add_own_notice(Trace& trace, Notice notice) {
  const auto own = std::span(trace.notices).first(trace.own_notices);
  if (std::ranges::count(own, notice.reason, &Notice::reason) > 0) return;
  trace.notices.insert(trace.notices.begin() + static_cast<std::ptrdiff_t>(trace.own_notices++), std::move(notice));
}

class PartTree final : public Tree {
 public:
  PartTree(const std::vector<Part>& parts, const Location& container, const Policy& policy)
      : parts_(parts), container_(container), policy_(policy) {}

  bool is_on_disk() const override { return false; }
  size_t size() const override { return parts_.size(); }
  std::string_view name(size_t entry) const override { return parts_[entry].name; }
  Location location(size_t entry) const override { return container_.member(parts_[entry].name); }
  std::string link_target(size_t entry) const override { return parts_[entry].link_target; }
  std::optional<TreeFile> open(size_t entry) const override {
    const Part& part = parts_[entry];
    if (part.content == nullptr) return std::nullopt;
    return TreeFile{*part.content, part.time, part.new_time, part.time_is_local, part.can_change(policy_)};
  }

 private:
  const std::vector<Part>& parts_;
  const Location& container_;
  const Policy& policy_;
};

constexpr const char* ignore_checksums_hint = "--ignore-checksums rewrites it anyway";

// Why a container's passes of one kind, such as ".mtime", may not run.
using HeldBack = std::map<std::string_view, Declined>;

class Engine {
 public:
  explicit Engine(const Policy& policy) : policy_(policy), allowance_(policy.max_size, policy.max_members) {}

  Trace visit(const Blob& input, const Position& position) {
    Trace trace = visit_alone(input, position);
    if (position.place.scope != nullptr) apply_links(trace, position);
    return trace;
  }

 private:
  Trace visit_alone(const Blob& input, const Position& position) {
    Trace trace = unchanged(position.place.name, input);
    trace.handler = find_handler(input, position.place.name);
    if (trace.handler != nullptr && !is_wanted(*trace.handler, position)) trace.handler = nullptr;
    if (trace.handler == nullptr) return trace;
    if (position.depth > policy_.max_depth) {
      throw Failure(fmt::format("nested more than {} deep (--max-depth raises the limit)", policy_.max_depth));
    }
    if (position.depth == 0) allowance_.check(input.size());
    const auto give_up = [&](Notice::Kind kind, const std::exception& error) {
      restore(trace, {kind, position.place.location, error.what(), {}, {}});
      trace.editable = false;
      trace.before = trace.after = nullptr;
      trace.parts.clear();
    };
    try {
      rewrite(trace, position);
    } catch (const Malformed& error) {
      give_up(Notice::Kind::malformed, error);
    } catch (const Unsupported& error) {
      give_up(Notice::Kind::declined, error);
    } catch (const Bug& error) {
      give_up(Notice::Kind::bug, error);
    }
    return trace;
  }

  bool has_enabled_pass(const Handler& handler) const {
    return std::ranges::any_of(handler.passes, [&](const PassInfo& pass) { return policy_.runs(pass); });
  }

  bool is_wanted(const Handler& handler, const Position& position) const {
    if (position.depth == 0 && policy_.wants && !policy_.wants(handler.name, position.place.name)) return false;
    return handler.is_container || has_enabled_pass(handler);
  }

  std::optional<Notice> find_refusal(Document& document, Ledger& ledger, const Location& path) const {
    if (Outcome declined = document.decline(policy_)) {
      return Notice{Notice::Kind::declined, path, declined->reason, declined->way_out, {}};
    }
    document.derive(ledger);
    const std::vector<std::string>& stale = ledger.stale();
    if (stale.empty() || policy_.repair) return std::nullopt;
    const std::string more = stale.size() > 1 ? fmt::format(", and {} more", stale.size() - 1) : "";
    return Notice{Notice::Kind::stale, path, stale[0] + more, "--repair recomputes it", {}};
  }

  void rewrite(Trace& trace, const Position& position) {
    const Handler& handler = *trace.handler;
    const Location& path = position.place.location;
    const Blob input = trace.input.loaded_if_small();
    const std::shared_ptr<Document> document = handler.read(input, allowance_);
    Ledger ledger;
    const std::optional<Notice> refusal = find_refusal(*document, ledger, path);
    const bool traced = policy_.keep_trace && handler.is_container;
    // A refused container is still worked through when a difference inside it may need explaining.
    if (refusal && !traced) return restore(trace, *refusal);

    const std::shared_ptr<const Document> before = traced || policy_.name_passes ? document->copy() : nullptr;
    const Scope* scope = position.place.scope;
    Context context{policy_,
                    position.clock,
                    position.place.name,
                    scope != nullptr && position.is_entry ? &scope->links->tree() : nullptr,
                    scope,
                    position.times_move,
                    position.build_ids_in_use,
                    {}};
    if (!policy_.epoch) context.clock.epoch = document->own_date().value_or(context.clock.epoch);
    run_passes(trace, *document, context, path,
               handler.is_container ? visit_parts(trace, document->parts(context), position, context) : HeldBack());
    ledger.start_updating();
    document->derive(ledger);
    if (traced) {
      trace.before = before;
      trace.after = document;
    }
    if (refusal) return restore(trace, *refusal);

    trace.editable = has_enabled_pass(handler);
    const Blob output = document->write();
    if (output == input) return;
    if (const Handler* now = handler.is_container ? nullptr : find_handler(output, position.place.name);
        now != nullptr && now != &handler) {
      throw Unsupported(fmt::format("without its noise it would pass for a {} file", now->name));
    }
    document->confirm(input, output);
    trace.output = output;
    if (policy_.name_passes) name_passes(trace, *before, *document);
  }

  void run_passes(Trace& trace, Document& document, const Context& context, const Location& location,
                  const HeldBack& held_back) const {
    const std::vector<PassInfo>& passes = trace.handler->passes;
    for (size_t i = 0; i < passes.size(); ++i) {
      if (!policy_.runs(passes[i])) continue;
      const std::string_view pass = passes[i].name;
      const auto held = held_back.find(pass.substr(without_extension(pass).size()));
      if (const Outcome declined = held != held_back.end() ? held->second : document.run(i, context))
        add_own_notice(trace, {Notice::Kind::declined, location, declined->reason, declined->way_out, pass});
    }
  }

  void name_passes(Trace& trace, const Document& before, const Document& after) const {
    for_each_difference(before.describe(policy_), after.describe(policy_), [&](const FieldDifference& difference) {
      if (policy_.enables(difference.either().pass)) trace.applied.insert(difference.either().pass);
    });
    for (const PassInfo& pass : trace.handler->passes) {
      if (trace.applied.empty() && pass.name.ends_with(".encoding")) trace.applied.insert(pass.name);
    }
  }

  Trace visit_part(const Part& part, Position position) {
    if (part.use == Part::Use::opaque || (part.use == Part::Use::vouched && policy_.keep_vouched))
      return unchanged(part.name, *part.content);
    if (!part.name.empty() && policy_.is_excluded(position.place.location))
      return leave_out(*part.content, position.place, policy_);
    position.times_move = part.new_time.has_value();
    Trace trace = visit(*part.content, position);
    trace.name = part.name;
    if (trace.changed() && !part.can_change(policy_))
      restore(trace, {Notice::Kind::declined, position.place.location, std::string(part.kept_because), {}, {}});
    return trace;
  }

  HeldBack find_held_back_passes(Links& links, const Handler& handler, const Scope* outer) const {
    HeldBack held_back;
    // No member can cover the header or the order of a package, which its builder decides.
    const bool heeds_checksums = !is_one_of(handler.name, {"deb", "rpm"}) &&
                                 (policy_.heeds_checksum_files || policy_.enables(checksums_pass.name));
    if (const auto reason = heeds_checksums ? links.find_unexplained_checksum() : std::nullopt) {
      if (policy_.heeds_checksum_files) throw Unsupported(fmt::format("{} ({})", *reason, ignore_checksums_hint));
      held_back[".order"] = {*reason, {}};
    }
    if (!policy_.keep_vouched) return held_back;
    for (const auto& [source, caches] : find_bytecode_caches(links.tree())) {
      for (const size_t cache : caches) {
        if (const auto reason = find_mtime_obstacle({&links, cache, outer}, source, policy_))
          held_back.try_emplace(".mtime", *reason, "");
      }
    }
    return held_back;
  }

  HeldBack visit_parts(Trace& trace, Parts parts, const Position& outer, Context& context) {
    std::vector<Part>& list = parts.list;
    if (const Outcome& why = parts.signed_contents) {
      add_own_notice(trace,
                     {Notice::Kind::declined, outer.place.location, why->reason, why->way_out, signature_pass.name});
    }
    const PartTree tree(list, outer.place.location, policy_);
    Links links(tree, policy_);
    const bool is_stream = list.size() == 1 && list[0].name.empty();
    HeldBack held_back = is_stream ? HeldBack() : find_held_back_passes(links, *trace.handler, outer.place.scope);
    if (held_back.contains(".mtime")) {
      for (Part& part : list) part.new_time.reset();
    }
    // Most parts are plain files, of which nothing needs to be kept.
    std::vector<std::unique_ptr<Trace>> results(list.size());
    const auto work = [&](size_t i) {
      const Part& part = list[i];
      if (part.content == nullptr || part.use == Part::Use::alias) return;
      const Scope scope{&links, i, outer.place.scope};
      const Place place{tree.location(i), part.name.empty() ? without_extension(outer.place.name) : part.name,
                        is_stream ? outer.place.scope : &scope};
      Trace result = visit_part(part, {place, context.clock, outer.depth + 1, false,
                                       outer.build_ids_in_use || parts.names_build_ids, !part.name.empty()});
      const bool is_needed = policy_.keep_trace || result.handler != nullptr || result.changed();
      results[i] = is_needed ? std::make_unique<Trace>(std::move(result)) : nullptr;
    };
    parallel_for(list.size(), work);
    links.update_lists(work);

    context.editable_parts.resize(list.size());
    for (size_t i = 0; i < list.size(); ++i) {
      if (!results[i]) continue;
      Trace& result = *results[i];
      *list[i].content = result.output;
      context.editable_parts[i] = result.editable;
      trace.notices.insert(trace.notices.end(), result.notices.begin(), result.notices.end());
      trace.applied.merge(result.applied);
      if (policy_.keep_trace) trace.parts.push_back(std::move(result));
      results[i].reset();
    }
    return held_back;
  }

  void apply_links(Trace& trace, const Position& position) const {
    const Place& place = position.place;
    const bool lists_follow = policy_.enables(checksums_pass.name);
    if (lists_follow && (trace.handler == nullptr || !trace.handler->is_container)) {
      const Blob followed = follow_changes(*place.scope, place.name, trace.output);
      trace.follows_members = followed.identity() != trace.output.identity();
      if (trace.follows_members) trace.applied.insert(checksums_pass.name);
      trace.output = followed;
    }
    if (!trace.changed()) return;
    const Change change{place.name, trace.input, trace.output, position.is_entry};
    if (auto reason = policy_.heeds_checksum_files ? find_protection(*place.scope, change) : std::nullopt) {
      restore(trace, {Notice::Kind::declined, place.location, std::move(*reason), ignore_checksums_hint, {}});
    } else if (auto obstacle = lists_follow ? record_change(*place.scope, change) : std::nullopt) {
      const Notice::Kind kind = obstacle->is_false_digest ? Notice::Kind::stale : Notice::Kind::declined;
      // The file may be a list itself. Which of its digests were true has to count, although it keeps its bytes.
      const Blob evidence(policy_.store && trace.applied.contains(checksums_pass.name) ? sha256_hex(trace.output) : "");
      restore(trace, {kind, place.location, std::move(obstacle->reason), {}, {}});
      if (!evidence.empty()) trace.output = Blob::join({trace.input, evidence});
    }
  }

  const Policy& policy_;
  Allowance allowance_;
};

}  // namespace

std::string Notice::message() const {
  std::string text = kind == Kind::bug ? "a bug in canon, please report it: " + reason : reason;
  text += pass.empty() ? "; left unchanged" : fmt::format("; {} skipped", pass);
  return way_out.empty() ? text : fmt::format("{} ({})", text, way_out);
}

std::string_view Notice::kind_name() const {
  return std::array{"declined", "malformed", "stale", "bug"}.at(static_cast<size_t>(kind));
}

const Notice* Trace::refusal() const { return own_notices > 0 && notices[0].pass.empty() ? notices.data() : nullptr; }

bool Context::needs_build_id(std::string_view id, u64 file_size) const {
  for (const Scope* around = scope; around != nullptr && !build_ids_in_use; around = around->outer) {
    if (around->links->needs_build_id(id, file_size)) return true;
  }
  return build_ids_in_use;
}

Trace canonicalize(const Blob& input, const Place& place, const Policy& policy) {
  return Engine(policy).visit(input, {place, policy.clock(), 0, policy.touch});
}

Trace leave_out(const Blob& input, const Place& place, const Policy& policy) {
  Trace trace = unchanged(place.name, input);
  trace.excluded = true;
  if (!policy.drop_excluded) return trace;
  trace.output = {};
  // A list must not bring back the difference that the user has excluded.
  if (place.scope != nullptr && policy.enables(checksums_pass.name))
    record_change(*place.scope, {place.name, input, trace.output, false});
  return trace;
}

}  // namespace canon
