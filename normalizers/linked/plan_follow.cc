// Giving lists and names the new values of their files.
#include "normalizers/engine/registry.h"
#include "normalizers/linked/plan_state.h"
#include "support/text/text.h"

namespace canon {
namespace {

Facts facts_of(const Blob& file, int form) {
  const Handler* handler = find_handler(file, "", form);
  if (handler == nullptr || handler->facts == nullptr) return {};
  return if_readable([&] { return handler->facts(file); }).value_or(Facts());
}

std::string with_tokens_replaced(std::string_view text,
                                 const std::function<std::string(std::string_view)>& replacement) {
  std::string result;
  std::string_view::iterator done = text.begin();
  for (const std::string_view token : hex_tokens_in(text)) {
    result.append(done, token.begin()).append(replacement(token));
    done = token.end();
  }
  return result.append(done, text.end());
}

// Equal files nearly always stay equal. If they do not, a record that does not name its file cannot follow both.
void agree(std::optional<std::string>& value, std::string next, std::string_view file) {
  if (value && *value != next) {
    throw Unsupported(
        fmt::format("a list names {} and a copy of it by one digest, but only one of the two can change", file));
  }
  value = std::move(next);
}

class Blanker final : public ListVisitor {
 public:
  Blanker(const Tree& tree, size_t entry, const Policy& policy, const Listing& said)
      : ListVisitor(tree, entry, policy), listing_(said) {}

  const Listing& listing() const override { return listing_; }
  File start_record(std::string_view /*path*/, Listing /*listing*/) override { return 0; }
  std::string digest(File /*file*/, Hash hash, std::string_view /*recorded*/) override {
    return from_hex(blank(2 * digest_size(hash)));
  }
  std::string fact(File /*file*/, std::string_view /*name*/, std::string_view /*recorded*/) override { return "0"; }
  std::string renamed(std::string_view text) override {
    return with_tokens_replaced(text, [](std::string_view token) { return blank(token.size()); });
  }
  std::string define_id(std::string_view id, File /*file*/, const std::function<std::string()>& /*seed*/) override {
    return blank(id.size());
  }

 private:
  static std::string blank(size_t size) { return fmt::format("{:0>{}}", "", size); }
  const Listing& listing_;
};

}  // namespace

// The second walk over one list.
class Plan::Follower final : public ListVisitor {
 public:
  Follower(const Plan& plan, size_t entry)
      : ListVisitor(plan.tree_, entry, plan.policy_), plan_(plan), own_(*plan.files_.at(entry)) {}

  const Listing& listing() const override { return own_.listing; }

  File start_record(std::string_view file_path, Listing /*listing*/) override {
    if (next_ == own_.mentions.size() || own_.mentions[next_].path != file_path)
      throw Bug(fmt::format("{} names other files after its own passes", path()));
    return next_++;
  }

  std::string digest(File file, Hash hash, std::string_view recorded) override {
    std::optional<std::string> value;
    for (const auto& [entry, is_payload] : own_.mentions[file].subjects) {
      const Plan::File& listed = *plan_.find(entry);
      agree(value, listed.has_changed ? listed.after.at(is_payload ? 1 : 0).digests.at(hash) : std::string(recorded),
            tree().name(entry));
    }
    return value.value_or(std::string(recorded));
  }

  std::string fact(File file, std::string_view name, std::string_view recorded) override {
    // Copying a repository changes its mtimes, and no reader of its indexes checks them.
    const bool is_external = own_.listing.format->kind == ListFormat::Kind::external;
    if (name == mtime_fact && is_external && policy().profile == Profile::compare) return "0";
    const std::vector<Subject>& subjects = own_.mentions[file].subjects;
    const auto [before, after] = subjects.empty() ? Change() : change_of(subjects[0], name);
    if (before == after) return std::string(recorded);
    if (recorded == before) return after;
    // A false value stays. In a comparison it must not pass for the new true one.
    return fmt::format("{}{}", policy().profile == Profile::compare && recorded == after ? "false:" : "", recorded);
  }

  std::string renamed(std::string_view text) override {
    return plan_.with_new_tokens(*plan_.groups_[own_.group], text, own_.level);
  }

  std::string define_id(std::string_view id, File /*file*/, const std::function<std::string()>& seed) override {
    const Plan::File* named = own_.id_labelled_by ? plan_.find(*own_.id_labelled_by) : nullptr;
    std::string text = replace_all(seed(), id, "");
    if (named != nullptr && named->before[0].is_listed)
      text += (named->has_changed ? named->after : named->before)[0].digests.at(Hash::sha256);
    own_.new_id = sha256_hex(Blob(std::move(text)));
    return own_.new_id;
  }

 private:
  using Change = std::pair<std::string, std::string>;

  Change change_of(const Subject& subject, std::string_view name) const {
    if (name == mtime_fact) {
      const std::optional<Tree::Mtimes> times = tree().mtimes(subject.entry);
      return times ? Change(std::to_string(times->before), std::to_string(times->after)) : Change();
    }
    const Plan::File& listed = *plan_.find(subject.entry);
    const size_t side = subject.is_payload ? 1 : 0;
    if (!listed.has_changed) return {};
    if (name == size_fact)
      return {std::to_string(listed.before.at(side).size), std::to_string(listed.after.at(side).size)};
    const auto before = listed.facts_before.find(name);
    const auto after = listed.facts_after.find(name);
    if (before == listed.facts_before.end() || after == listed.facts_after.end()) return {};
    return {before->second, after->second};
  }

  const Plan& plan_;
  Plan::File& own_;
  size_t next_ = 0;
};

void Plan::record(size_t entry, const Blob& input, const Blob& output) const {
  if (!follows(entry)) return;
  File& file = *files_.at(entry);
  file.is_recorded = true;
  file.has_changed = input.identity() != output.identity();
  if (!file.has_changed) return;
  file.after = file.before;
  for (const bool is_payload : {false, true}) {
    File::Values& values = file.after.at(is_payload ? 1 : 0);
    if (!values.is_listed) continue;
    const Blob content = is_payload ? payload_of(output, UINT64_MAX) : output.loaded_if_small();
    values.size = content.size();
    for (auto& [hash, value] : values.digests) value = digest(hash, content);
  }
  if (!file.needs_facts) return;
  file.facts_before = facts_of(input, policy_.form);
  file.facts_after = facts_of(output, policy_.form);
}

bool Plan::is_recorded(size_t entry) const { return find(entry) != nullptr && find(entry)->is_recorded; }

Blob Plan::relink(size_t list, const Blob& content) const {
  Follower follower(*this, list);
  const Blob relinked = find(list)->listing.format->walk(content, follower);
  return relinked == content ? content : relinked;
}

Blob Plan::without_values(size_t list, const Blob& content) const {
  Blanker blanker(tree_, list, policy_, find(list)->listing);
  return find(list)->listing.format->walk(content, blanker);
}

std::string Plan::with_new_tokens(const State& state, std::string_view text, unsigned below_level) const {
  return with_tokens_replaced(text, [&](std::string_view old) {
    std::optional<std::string> value;
    const auto [first, last] = state.tokens.equal_range(old);
    for (auto token = first; token != last; ++token) {
      const auto& [subject, hash] = token->second;
      const File& file = *find(subject.entry);
      if (file.level >= below_level) continue;
      if (!hash && !file.new_id.empty()) agree(value, file.new_id, tree_.name(subject.entry));
      if (hash)
        agree(value,
              file.has_changed ? hex(file.after.at(subject.is_payload ? 1 : 0).digests.at(*hash)) : std::string(old),
              tree_.name(subject.entry));
    }
    return value.value_or(std::string(old));
  });
}

// Null when the entry keeps its name. A file with a false digest in its name must not get the name of a true one.
const Plan::State* Plan::state_for_names(size_t entry) const {
  if (!is_renamable(entry)) return nullptr;
  const State& state = examined(renamable_.at(entry));
  const File* file = find(tree_.visited_name_of(tree_.resolve(tree_.name(entry)).value_or(entry)));
  return file != nullptr && file->keeps_name ? nullptr : &state;
}

std::string Plan::renamed(size_t entry, std::string_view text) const {
  const State* state = state_for_names(entry);
  return state != nullptr && !state->problem ? with_new_tokens(*state, text, UINT_MAX) : std::string(text);
}

std::string Plan::labelled(size_t entry, std::string_view text) const {
  const State* state = state_for_names(entry);
  if (state == nullptr || (state->problem && state->problem->is_fault)) return std::string(text);
  return with_tokens_replaced(text, [&](std::string_view old) {
    std::set<std::string> labels;
    const auto [first, last] = state->tokens.equal_range(old);
    for (auto token = first; token != last; ++token) {
      const size_t owner = token->second.hash ? token->second.subject.entry
                                              : find(token->second.subject.entry)->id_labelled_by.value_or(entry);
      std::string label = find(owner) != nullptr ? find(owner)->listing.label : "";
      if (label.empty() && hex_tokens_in(tree_.name(owner)).empty()) label = tree_.name(owner);
      if (!label.empty()) labels.insert(label + (token->second.subject.is_payload ? ", uncompressed" : ""));
    }
    // No real name holds a NUL, so none can be mistaken for a label.
    return labels.empty() ? std::string(old) : '\0' + *labels.begin();
  });
}

}  // namespace canon
