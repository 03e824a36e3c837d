// Finding the lists of a tree, and forming their groups.
#include "formats/codecs/stream.h"
#include "formats/document/digest_list.h"
#include "normalizers/engine/registry.h"
#include "normalizers/linked/plan_state.h"
#include "support/disjoint_sets.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon {
namespace {

using Kind = ListFormat::Kind;

constexpr u64 largest_list = gib;

// conda keeps its lists one directory down.
bool is_at_top(std::string_view list) { return is_one_of(directory_of(list), {"", "info"}); }

bool is_in_use(const ListFormat& format, const Tree& tree, const Policy& policy, Plan::Purpose purpose) {
  if (format.kind == Kind::external) {
    if (policy.profile == Profile::compare) return !format.is_for_ship_only && policy.enables(checksums_pass.name);
    return policy.update_checksums || purpose == Plan::Purpose::rehearse;
  }
  // The user has asked for single files, or for some formats, and an image is neither.
  const bool is_partial = !tree.is_whole() || (tree.is_on_disk() && policy.format_filter);
  return policy.runs(own_checksums_pass) && !is_partial;
}

}  // namespace

Blob payload_of(const Blob& file, u64 largest) {
  SizeBudget budget(largest);
  const Stream stream = unpack(file, detect_codec(file.head(kib)), budget);
  budget.check(stream.encoding.codec == Codec::none ? file.size() : 0);
  return stream.content;
}

bool is_artifact_with_lists(const Tree& tree) {
  for (size_t entry = 0; entry < tree.size(); ++entry) {
    if (!is_at_top(tree.name(entry))) continue;
    for (const ListFormat* format : list_formats()) {
      if (format->kind == Kind::artifact && format->claims(tree, entry, base_name(tree.name(entry)))) return true;
    }
  }
  return false;
}

// The first walk over one list.
class Plan::Scanner final : public ListVisitor {
 public:
  Scanner(Plan& plan, size_t entry, std::deque<size_t>& waiting)
      : ListVisitor(plan.tree_, entry, plan.policy_),
        plan_(plan),
        entry_(entry),
        own_(file_at(entry)),
        waiting_(waiting) {}

  void run() {
    const ListFormat& format = *own_.listing.format;
    try {
      const std::optional<TreeFile> stored = tree().open(entry_);
      if (!stored) throw Malformed("the file cannot be read");
      const Blob list = payload_of(stored->content, std::min(largest_list, policy().max_size));
      // The engine would give the file to that format, and not to the plan.
      if (const Handler* other = find_handler(list, "", policy().form))
        throw Malformed(fmt::format("it has the format {}", other->name));
      if (digest_list::is_utf16(list.head(4))) throw Unsupported("the file is in UTF-16");
      format.walk(list, *this);
    } catch (const Malformed& error) {
      give_up(error, true);
    } catch (const Unsupported& error) {
      give_up(error, false);
    } catch (const LimitExceeded& error) {
      give_up(error, false);
    }
    // A copy in by-hash/ may be any index. One that lists nothing has to be treated as its original is.
    if (format.kind == Kind::external && format.claims != nullptr && own_.mentions.empty()) {
      own_.listing.format = nullptr;
      own_.problem.reset();
    }
    for (const Mention& mention : own_.mentions) {
      const size_t missing = mention.path.empty() ? Plan::File::unnamed : Plan::File::absent;
      for (const auto& [hash, value] : mention.digests)
        own_.claims.emplace(value, mention.subjects.empty() ? missing : mention.subjects[0].entry);
    }
  }

  const Listing& listing() const override { return own_.listing; }

  File start_record(std::string_view file_path, Listing said) override {
    Mention& mention = own_.mentions.emplace_back(Mention{std::string(file_path), said.is_required, said.may_be_false});
    std::optional<size_t> entry;
    if (!file_path.empty())
      entry = said.of_link_itself ? tree().find(clean_path(file_path)) : tree().resolve(file_path);
    // A link that leaves the tree leads to a file that this plan does not govern.
    if (entry && (said.of_link_itself || tree().link_target(*entry).empty())) {
      mention.subjects = {{tree().visited_name_of(*entry), said.of_payload}};
      note(mention.subjects[0].entry, std::move(said));
    }
    return own_.mentions.size() - 1;
  }

  std::string digest(File file, Hash hash, std::string_view recorded) override {
    own_.mentions[file].digests.emplace_back(hash, recorded);
    return std::string(recorded);
  }

  std::string fact(File file, std::string_view name, std::string_view recorded) override {
    Mention& mention = own_.mentions[file];
    if (name == size_fact) mention.size = recorded;
    if (name != size_fact && name != mtime_fact && !mention.subjects.empty())
      file_at(mention.subjects[0].entry).needs_facts = true;
    return std::string(recorded);
  }

  std::string renamed(std::string_view text) override { return std::string(text); }

  std::string define_id(std::string_view id, File file, const std::function<std::string()>& /*seed*/) override {
    own_.id = id;
    for (const Subject& subject : own_.mentions[file].subjects) own_.id_labelled_by = subject.entry;
    return own_.id;
  }

  void stack(const std::vector<File>& layers) override {
    std::vector<size_t>& entries = own_.stacks.emplace_back();
    for (const File layer : layers) {
      for (const Subject& subject : own_.mentions[layer].subjects) entries.push_back(subject.entry);
    }
  }

  void disregard(size_t entry) override { plan_.disregarded_.insert(entry); }

  // A signature does not keep two builds from being compared. An image's does, since it may lie in any blob.
  void refuse(const std::string& reason) override {
    if (!own_.problem && (policy().preserves_signed() || own_.listing.format->kind == Kind::artifact))
      own_.problem = {entry_, reason, false};
  }

 private:
  Plan::File& file_at(size_t entry) {
    std::unique_ptr<Plan::File>& file = plan_.files_[entry];
    if (!file) file = std::make_unique<Plan::File>();
    return *file;
  }

  // Of several lists that name one file, the first decides, but any of them can keep it as it is.
  void note(size_t entry, Listing said) {
    Plan::File& file = file_at(entry);
    Listing& known = file.listing;
    if (!file.first_list) file.first_list = entry_;
    known.stays = known.stays || said.stays;
    known.payload_may_be_listed = known.payload_may_be_listed || said.payload_may_be_listed;
    if (known.role.empty()) known.role = said.role;
    if (known.label.empty()) known.label = std::move(said.label);
    if (known.format != nullptr || said.format == nullptr) return;
    known.format = said.format;
    known.partner = std::move(said.partner);
    known.lacks_files = said.lacks_files;
    waiting_.push_back(entry);
  }

  // A file that only has the name of a list is an ordinary file. Any digests in it still protect their files.
  void give_up(const std::exception& error, bool is_fault) {
    if (own_.listing.format->kind == Kind::artifact || !own_.mentions.empty()) {
      own_.problem = {entry_, fmt::format("canon cannot read {}: {}", path(), error.what()), is_fault};
    } else {
      own_.listing.format = nullptr;
    }
  }

  Plan& plan_;
  size_t entry_;
  Plan::File& own_;
  std::deque<size_t>& waiting_;
};

Plan::Plan(const Tree& tree, const Policy& policy, Purpose purpose, FindProtection find_protection)
    : tree_(tree), policy_(policy), purpose_(purpose), find_protection_(std::move(find_protection)) {
  if (!since_form_2.contains(policy.form)) return;
  scan();
  form_groups();
  find_renamable();
}

Plan::~Plan() = default;

void Plan::scan() {
  std::vector<const ListFormat*> formats;
  std::ranges::copy_if(list_formats(), std::back_inserter(formats),
                       [&](const ListFormat* format) { return is_in_use(*format, tree_, policy_, purpose_); });
  std::deque<size_t> waiting;
  for (size_t entry = 0; entry < tree_.size(); ++entry) {
    const std::string_view name = base_name(tree_.name(entry));
    const auto format =
        std::ranges::find_if(formats, [&](const ListFormat* one) { return one->claims(tree_, entry, name); });
    if (format == formats.end() || !tree_.link_target(entry).empty() || !tree_.open(entry) ||
        (policy_.drops_excluded() && policy_.is_excluded(tree_.location(entry))))
      continue;
    const auto [file, is_new] = files_.try_emplace(tree_.visited_name_of(entry), std::make_unique<File>());
    file->second->listing.format = *format;
    file->second->listing.role = (*format)->role;
    if (is_new) waiting.push_back(file->first);
  }
  for (; !waiting.empty(); waiting.pop_front()) Scanner(*this, waiting.front(), waiting).run();
  std::erase_if(files_,
                [](const auto& file) { return file.second->listing.format == nullptr && !file.second->first_list; });
  std::erase_if(disregarded_, [&](size_t entry) { return files_.contains(entry); });
}

void Plan::form_groups() {
  DisjointSets sets;
  for (const auto& [entry, file] : files_) {
    for (const Mention& mention : file->mentions) {
      for (const Subject& subject : mention.subjects) sets.join(entry, subject.entry);
    }
  }
  for (const auto& [entry, file] : files_) {
    const size_t first = sets.smallest_with(entry);
    file->group = first == entry ? groups_.size() : files_.at(first)->group;
    if (first == entry) groups_.push_back(std::make_unique<State>());
    State& state = *groups_[file->group];
    state.group.files.push_back(entry);
    std::ranges::move(file->stacks, std::back_inserter(state.group.stacks));
    if (!state.problem) state.problem = file->problem;
    if (file->listing.format == nullptr || file->listing.format->kind != Kind::artifact) continue;
    state.group.is_artifact = true;
    state.group.fills_the_tree = state.group.fills_the_tree || is_at_top(tree_.name(entry));
  }
  for (const std::unique_ptr<State>& state : groups_) find_levels(*state);
}

// Each round raises every list above its files. Only a cycle, or a chain past the limit, keeps that going.
void Plan::find_levels(State& state) {
  constexpr unsigned longest_chain = 32;
  for (bool has_risen = true; std::exchange(has_risen, false);) {
    for (const size_t entry : state.group.files) {
      File& list = *files_.at(entry);
      if (list.listing.format == nullptr) continue;
      unsigned level = 1;
      for (const Mention& mention : list.mentions) {
        for (const Subject& subject : mention.subjects) level = std::max(level, files_.at(subject.entry)->level + 1);
      }
      has_risen = has_risen || level != list.level;
      list.level = level;
      if (level <= longest_chain) continue;
      state.problem = {entry,
                       fmt::format("{} leads to a cycle of lists that name one another, or to a chain of more than {}",
                                   tree_.name(entry), longest_chain),
                       true};
      for (const size_t other : state.group.files) files_.at(other)->level = 0;
      return;
    }
  }
}

void Plan::find_renamable() {
  std::map<std::string_view, size_t> groups_by_id;
  for (const auto& [entry, file] : files_) {
    if (!file->id.empty()) groups_by_id.emplace(file->id, file->group);
  }
  for (size_t entry = 0; entry < tree_.size() && !files_.empty(); ++entry) {
    const std::string target = tree_.link_target(entry);
    const std::vector<std::string_view> in_name = hex_tokens_in(tree_.name(entry));
    if (in_name.empty() && hex_tokens_in(target).empty()) continue;
    const File* file = find(tree_.visited_name_of(tree_.resolve(tree_.name(entry)).value_or(entry)));
    if (file != nullptr) renamable_.emplace(entry, file->group);
    for (const std::string_view token : hex_tokens_in(file == nullptr ? std::string_view(target) : ""))
      stray_links_.emplace(token, entry);
    for (const std::string_view token : in_name) {
      if (groups_by_id.contains(token)) renamable_.emplace(entry, groups_by_id.at(token));
    }
  }
  for (const auto& [entry, group] : renamable_) groups_[group]->group.renamable.push_back(entry);
}

const Plan::File* Plan::find(size_t entry) const {
  const auto found = files_.find(entry);
  return found == files_.end() ? nullptr : found->second.get();
}

std::vector<const Plan::Group*> Plan::groups() const {
  std::vector<const Group*> all;
  all.reserve(groups_.size());
  for (const std::unique_ptr<State>& state : groups_) all.push_back(&state->group);
  return all;
}

const Plan::Group* Plan::group_of(size_t entry) const {
  const File* file = find(entry);
  return file != nullptr ? &groups_[file->group]->group : nullptr;
}

unsigned Plan::level_of(size_t entry) const { return find(entry) != nullptr ? find(entry)->level : 0; }

bool Plan::is_list(size_t entry) const { return find(entry) != nullptr && find(entry)->listing.format != nullptr; }

std::optional<size_t> Plan::list_of(size_t entry) const {
  return find(entry) != nullptr ? find(entry)->first_list : std::nullopt;
}

std::string_view Plan::pass_of(size_t list) const {
  return find(list)->listing.format->kind == Kind::external ? checksums_pass.name : own_checksums_pass.name;
}

bool Plan::accounts_for(size_t list, std::string_view digest, std::optional<size_t> entry) const {
  if (records_for_others(list, digest, entry)) return true;
  if (!is_list(list) || !entry || group_of(*entry) != group_of(list)) return false;
  const auto [first, last] = find(list)->claims.equal_range(digest);
  return first != last && std::none_of(first, last, [](const auto& claim) { return claim.second == File::absent; });
}

bool Plan::governs(size_t list, std::string_view digest) const {
  if (!is_list(list) || !follows(list)) return false;
  const auto [first, last] = find(list)->claims.equal_range(digest);
  return std::any_of(first, last, [](const auto& claim) { return claim.second < File::absent; });
}

bool Plan::records_for_others(size_t list, std::string_view digest, std::optional<size_t> entry) const {
  if (disregarded_.contains(list)) return true;
  const File* file = find(tree_.visited_name_of(list));
  if (file == nullptr) return false;
  const auto [first, last] = file->claims.equal_range(digest);
  return first != last && std::none_of(first, last, [&](const auto& claim) {
           return claim.second == File::absent || claim.second == entry;
         });
}

}  // namespace canon
