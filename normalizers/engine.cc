#include "normalizers/engine.h"

#include <fmt/core.h>

#include "normalizers/registry.h"
#include "normalizers/siblings.h"
#include "support/parallel.h"
#include "support/path.h"
#include "support/text.h"

namespace canon {
namespace {

// What a file inherits from the containers around it.
struct Position {
  Place place;
  Clock clock;
  unsigned depth = 0;
  bool times_move = false;
  bool build_ids_in_use = false;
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

Siblings siblings_of(const std::vector<Part>& parts) {
  std::vector<std::string_view> names;
  names.reserve(parts.size());
  for (const Part& part : parts) names.emplace_back(part.name);
  return {std::move(names), [&parts](size_t i) -> std::optional<Sibling> {
            if (parts[i].content == nullptr) return std::nullopt;
            return Sibling{*parts[i].content, parts[i].time, parts[i].new_time, parts[i].time_is_local};
          }};
}

class Engine {
 public:
  explicit Engine(const Policy& policy) : policy_(policy), allowance_(policy.max_size, policy.max_members) {}

  Trace visit(const Blob& input, const Position& position) {
    Trace trace = unchanged(position.place.name, input);
    trace.handler = find_handler(input, position.place.name);
    if (trace.handler != nullptr && !is_wanted(*trace.handler, position)) trace.handler = nullptr;
    if (trace.handler == nullptr) return trace;
    if (position.depth > policy_.max_depth) {
      throw Failure(fmt::format("nested more than {} deep (--max-depth raises the limit)", policy_.max_depth));
    }
    if (position.depth == 0) allowance_.check(input.size());
    const auto give_up = [&](Notice::Kind kind, const std::exception& error) {
      restore(trace, {kind, position.place.path, error.what(), {}, {}});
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
    respect_vouchers(trace, position.place);
    return trace;
  }

 private:
  bool has_enabled_pass(const Handler& handler) const {
    return std::ranges::any_of(handler.passes, [&](const PassInfo& pass) { return policy_.runs(pass); });
  }

  bool is_wanted(const Handler& handler, const Position& position) const {
    if (position.depth == 0 && policy_.wants && !policy_.wants(handler.name, position.place.name)) return false;
    return handler.is_container || has_enabled_pass(handler);
  }

  std::optional<Notice> find_refusal(Document& document, Ledger& ledger, const std::string& path) const {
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
    const std::string& path = position.place.path;
    const Blob input = trace.input.loaded_if_small();
    const std::shared_ptr<Document> document = handler.read(input, allowance_);
    Ledger ledger;
    const std::optional<Notice> refusal = find_refusal(*document, ledger, path);
    const bool traced = policy_.keep_trace && handler.is_container;
    // A refused container is still worked through when a difference inside it may need explaining.
    if (refusal && !traced) return restore(trace, *refusal);

    const std::shared_ptr<const Document> before = traced || policy_.name_passes ? document->copy() : nullptr;
    Context context{policy_,
                    position.clock,
                    position.place.name,
                    position.place.siblings,
                    position.times_move,
                    position.build_ids_in_use,
                    {}};
    if (!policy_.epoch) context.clock.epoch = document->own_date().value_or(context.clock.epoch);
    if (handler.is_container) visit_parts(trace, document->parts(context), position, context);
    for (size_t i = 0; i < handler.passes.size(); ++i) {
      const std::string_view pass = handler.passes[i].name;
      if (const Outcome declined = policy_.runs(handler.passes[i]) ? document->run(i, context) : std::nullopt) {
        add_own_notice(trace, {Notice::Kind::declined, path, declined->reason, declined->way_out, pass});
      }
    }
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

  void name_passes(Trace& trace, const Document& before, const Document& after) const {
    for_each_difference(before.describe(policy_), after.describe(policy_), [&](const FieldDifference& difference) {
      if (policy_.enables(difference.either().pass)) trace.applied.insert(difference.either().pass);
    });
    for (const PassInfo& pass : trace.handler->passes) {
      if (trace.applied.empty() && pass.name.ends_with(".encoding")) trace.applied.insert(pass.name);
    }
  }

  Trace visit_part(const Part& part, Position position) {
    const bool may_change = part.use == Part::Use::normalize || part.use == Part::Use::vouched;
    if (!may_change || (part.use == Part::Use::vouched && policy_.keep_vouched))
      return unchanged(part.name, *part.content);
    if (!part.name.empty() && policy_.is_excluded(position.place.path)) {
      Trace trace = unchanged(part.name, *part.content);
      trace.excluded = true;
      if (policy_.drop_excluded) trace.output = {};
      return trace;
    }
    position.times_move = part.new_time.has_value();
    Trace trace = visit(*part.content, position);
    trace.name = part.name;
    return trace;
  }

  void visit_parts(Trace& trace, const Parts& parts, const Position& outer, Context& context) {
    const std::vector<Part>& list = parts.list;
    if (const Outcome& why = parts.signed_contents) {
      add_own_notice(trace, {Notice::Kind::declined, outer.place.path, why->reason, why->way_out, signature_pass.name});
    }
    const Siblings siblings = siblings_of(list);
    const bool build_ids_in_use = outer.build_ids_in_use || parts.names_build_ids || siblings.name_build_ids();
    // Most parts are plain files, of which nothing needs to be kept.
    std::vector<std::unique_ptr<Trace>> results(list.size());
    parallel_for(list.size(), [&](size_t i) {
      const Part& part = list[i];
      if (part.content == nullptr || part.use == Part::Use::alias) return;
      const Place place = part.name.empty() ? Place{outer.place.path, without_extension(outer.place.name), nullptr}
                                            : Place{path_inside(outer.place.path, part.name), part.name, &siblings};
      Trace result = visit_part(part, {place, context.clock, outer.depth + 1, false, build_ids_in_use});
      if (policy_.keep_trace || result.handler != nullptr || result.changed() || Siblings::is_manifest(part.name)) {
        results[i] = std::make_unique<Trace>(std::move(result));
      }
    });
    if (policy_.enables(checksums_pass.name)) update_manifests(results, siblings);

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
  }

  static void update_manifests(const std::vector<std::unique_ptr<Trace>>& results, const Siblings& siblings) {
    Siblings::Renamings renamings;
    for (const auto& result : results) {
      if (result && result->changed()) siblings.add_renamings(result->input, result->output, renamings);
    }
    for (const auto& result : results) {
      if (renamings.empty() || !result || result->excluded || !Siblings::is_manifest(result->name)) continue;
      const Blob updated = Siblings::with_renamings(result->output, renamings);
      result->follows_members = updated != result->output;
      if (result->follows_members) result->output = updated;
    }
  }

  void respect_vouchers(Trace& trace, const Place& place) const {
    if (!trace.changed() || !policy_.heeds_checksum_files || place.siblings == nullptr) return;
    if (const std::optional<std::string> voucher = place.siblings->voucher_for(place.name, trace.input)) {
      restore(trace, {Notice::Kind::declined,
                      place.path,
                      *voucher + " vouches for its bytes",
                      "--ignore-checksums rewrites it anyway",
                      {}});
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

Trace canonicalize(const Blob& input, const Place& place, const Policy& policy) {
  const bool build_ids_in_use = place.siblings != nullptr && place.siblings->name_build_ids();
  return Engine(policy).visit(input, {place, policy.clock(), 0, policy.touch, build_ids_in_use});
}

std::string path_inside(std::string_view container, std::string_view member) {
  return member.empty() ? std::string(container) : fmt::format("{}!{}", container, member);
}

}  // namespace canon
