// Checking that what the lists of a group record is true, and that all of them can be rewritten.
#include "formats/codecs/stream.h"
#include "formats/document/digest_list.h"
#include "normalizers/linked/plan_state.h"
#include "support/os/parallel.h"
#include "support/text/text.h"

namespace canon {

class Plan::Examiner {
 public:
  Examiner(const Plan& plan, State& state) : plan_(plan), tree_(plan.tree_), state_(state) {}

  // A signed image is still measured, since its labels let verify pair its layers.
  void run() {
    if (state_.problem && state_.problem->is_fault) return;
    if (plan_.purpose_ == Purpose::rewrite) {
      choose_digests();
      const std::vector<size_t>& entries = state_.group.files;
      parallel_for(entries.size(), [&](size_t i) { measure(entries[i]); });
      collect_tokens();
      for_each_mention([&](size_t list, Mention& mention) { check(list, mention); });
    }
    for (const size_t entry : state_.group.files) {
      if (!state_.problem && plan_.is_list(entry)) check_rewritable(entry);
    }
    if (!state_.problem && !state_.group.renamable.empty() && !tree_.can_rename()) {
      const size_t entry = state_.group.renamable[0];
      refuse(state_.group.files[0],
             fmt::format("{} is named by a digest, and canon cannot rename files in this kind of archive",
                         tree_.name(entry)));
    }
  }

 private:
  File& file(size_t entry) const { return *plan_.files_.at(entry); }
  File::Values& values(const Subject& subject) const {
    return file(subject.entry).before.at(subject.is_payload ? 1 : 0);
  }

  void for_each_mention(const auto& visit) const {
    for (const size_t entry : state_.group.files) {
      for (Mention& mention : file(entry).mentions) visit(entry, mention);
    }
  }

  void want(const Subject& subject, std::optional<Hash> hash) const {
    values(subject).is_listed = true;
    if (hash) values(subject).digests[*hash];
  }

  void choose_digests() const {
    std::set<Hash> without_path;
    for_each_mention([&](size_t, const Mention& mention) {
      for (const Subject& subject : mention.subjects) want(subject, std::nullopt);
      for (const auto& [hash, recorded] : mention.digests) {
        if (mention.path.empty()) without_path.insert(hash);
        for (const Subject& subject : mention.subjects) want(subject, hash);
      }
    });
    for (const size_t entry : state_.group.files) {
      for (const Hash hash : file(entry).listing.payload_may_be_listed ? without_path : std::set<Hash>())
        want({entry, true}, hash);
      if (const std::optional<size_t> layer = file(entry).id_labelled_by) want({*layer}, Hash::sha256);
    }
    for (const size_t entry : state_.group.renamable) {
      const size_t named = tree_.visited_name_of(tree_.resolve(tree_.name(entry)).value_or(entry));
      const std::string names = fmt::format("{} {}", tree_.name(entry), tree_.link_target(entry));
      for (const std::string_view token : hex_tokens_in(names)) {
        if (plan_.group_of(named) == &state_.group) want({named}, digest_list::hash_of_size(token.size() / 2));
      }
    }
  }

  // What cannot be read gets no digests, and so matches none.
  void measure(size_t entry) const {
    const std::optional<TreeFile> stored = tree_.open(entry);
    for (const bool is_payload : {false, true}) {
      File::Values& known = values({entry, is_payload});
      const std::optional<Blob> content = if_readable([&] {
        require(stored && known.is_listed, "there is nothing to measure");
        return is_payload ? payload_of(stored->content, plan_.policy_.max_size) : stored->content.loaded_if_small();
      });
      known.is_listed = content.has_value();
      if (!content) known.digests.clear();
      known.size = content ? content->size() : 0;
      for (auto& [hash, value] : known.digests) value = digest(hash, *content);
    }
  }

  void collect_tokens() {
    for (const size_t entry : state_.group.files) {
      if (!file(entry).id.empty()) state_.tokens.emplace(file(entry).id, State::Token{{entry}, std::nullopt});
      for (const bool is_payload : {false, true}) {
        for (const auto& [hash, value] : values({entry, is_payload}).digests)
          state_.tokens.emplace(hex(value), State::Token{{entry, is_payload}, hash});
      }
    }
    for (const auto& [digits, token] : state_.tokens) {
      const size_t first = state_.tokens.lower_bound(digits)->second.subject.entry;
      if (first != token.subject.entry) file(first).has_twin = file(token.subject.entry).has_twin = true;
    }
  }

  void check(size_t list, Mention& mention) {
    const bool is_strict =
        !mention.may_be_false &&
        (file(list).listing.format->kind == ListFormat::Kind::artifact ||
         (file(list).listing.format->kind == ListFormat::Kind::external && plan_.policy_.profile == Profile::ship));
    const auto fault = [&](const std::string& what) {
      if (is_strict && !(state_.problem && state_.problem->is_fault))
        state_.problem = {list, fmt::format("{} {}", tree_.name(list), what), true};
    };
    if (mention.path.empty() && !mention.digests.empty()) {
      const std::string recorded = hex(mention.digests[0].second);
      const auto [first, last] = state_.tokens.equal_range(recorded);
      for (auto token = first; token != last; ++token) {
        if (token->second.hash == mention.digests[0].first) mention.subjects.push_back(token->second.subject);
      }
      if (mention.subjects.empty() && mention.is_required)
        fault(fmt::format("records the digest {}, which none of its files has", recorded));
    } else if (mention.subjects.empty() && mention.is_required) {
      fault(fmt::format("refers to {}, which is missing", mention.path));
    }
    if (mention.subjects.empty()) return;
    const File::Values& known = values(mention.subjects[0]);
    const std::string_view name = tree_.name(mention.subjects[0].entry);
    const auto is_true = [&](const auto& one) {
      return known.digests.contains(one.first) && known.digests.at(one.first) == one.second;
    };
    if (!std::ranges::all_of(mention.digests, is_true)) {
      fault(tree_.is_unreadable(mention.subjects[0].entry)
                ? fmt::format("names {}, which cannot be opened", name)
                : fmt::format("records a digest that does not match {}", name));
      File& listed = file(mention.subjects[0].entry);
      for (const auto& [hash, recorded] : mention.digests) listed.false_records.push_back({list, hash, recorded});
      listed.keeps_name = listed.keeps_name || !mention.may_be_false;
      mention.subjects.clear();
    } else if (mention.size && parse_number(*mention.size) != known.size) {
      fault(fmt::format("records the size {} for {}, which has {} bytes", *mention.size, name, known.size));
    }
  }

  void refuse(size_t list, std::string reason) { state_.problem = {list, std::move(reason), false}; }

  void check_rewritable(size_t list) {
    const std::string_view name = tree_.name(list);
    const TreeFile stored = tree_.open(list).value_or(TreeFile{});
    const Policy& policy = plan_.policy_;
    if (policy.preserves_signed() && policy.is_excluded(tree_.location(list)))
      return refuse(list, fmt::format("{} is excluded", name));
    const auto is_in_group = [&](size_t entry) { return plan_.group_of(entry) == &state_.group; };
    if (policy.preserves_signed() && tree_.has_other_name(list, is_in_group))
      return refuse(list, fmt::format("{} has a hard link outside this image or repository", name));
    const std::optional<Stream> stream = if_readable(
        [&] { return unpack(stored.content, detect_codec(stored.content.head(kib)), SizeBudget::unlimited()); });
    if (!stored.can_change || file(list).listing.stays || !stream || stream->has_fixed_layout || stream->padded ||
        !stream->trailer.empty())
      return refuse(list, fmt::format("canon cannot rewrite {}", name));
    if (!policy.honor_checksum_files) return;
    std::optional<std::string> reason = plan_.find_protection_(plan_, list, stored.content, true);
    if (!reason && stream->encoding.codec != Codec::none)
      reason = plan_.find_protection_(plan_, list, stream->content, false);
    if (reason) refuse(list, fmt::format("the list {} cannot be rewritten ({})", name, *reason));
  }

  const Plan& plan_;
  const Tree& tree_;
  State& state_;
};

const Plan::State& Plan::examined(size_t group) const {
  State& state = *groups_[group];
  std::call_once(state.examined, [&] { Examiner(*this, state).run(); });
  return state;
}

const Plan::Problem* Plan::problem_of(size_t entry) const {
  const File* file = find(entry);
  if (file == nullptr) return nullptr;
  const std::optional<Problem>& problem = examined(file->group).problem;
  return problem ? &*problem : nullptr;
}

bool Plan::holds_back(size_t entry) const {
  const File* file = find(entry);
  if (file == nullptr) return false;
  const Problem* problem = problem_of(entry);
  if (problem == nullptr) return file->listing.stays;
  return group_of(entry)->is_artifact || (problem->is_fault && policy_.update_checksums);
}

std::optional<size_t> Plan::find_made_true(size_t entry, const std::function<std::string(Hash)>& new_digest) const {
  if (!follows(entry)) return std::nullopt;
  for (const File::FalseRecord& record : find(entry)->false_records) {
    if (record.digest == new_digest(record.hash)) return record.list;
  }
  if (stray_links_.empty()) return std::nullopt;
  for (const File::Values& values : find(entry)->before) {
    for (const auto& [hash, old] : values.digests) {
      if (const auto link = stray_links_.find(hex(new_digest(hash))); link != stray_links_.end()) return link->second;
    }
  }
  return std::nullopt;
}

bool Plan::has_twin(size_t entry) const { return follows(entry) && find(entry)->has_twin; }

std::string_view Plan::role_of(size_t entry) const { return follows(entry) ? find(entry)->listing.role : ""; }

}  // namespace canon
