#include "normalizers/linked/links.h"

#include <fmt/core.h>

#include "normalizers/shared/build_id_paths.h"
#include "support/os/parallel.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon {
namespace {

constexpr std::array signature_extensions{".asc",     ".ASC", ".sig",      ".SIG",           ".sign", ".gpg",
                                          ".minisig", ".p7s", ".sigstore", ".sigstore.json", ".chk",  ".hmac"};

}  // namespace

const DigestIndex& Links::index() {
  index_.scan();
  return index_;
}

const Plan& Links::plan() {
  return plan_.get([this] { return Plan(tree_, policy_, Plan::Purpose::rewrite, protection_of_lists()); });
}

const Plan& Links::rehearsal() {
  return rehearsal_.get([this] { return Plan(tree_, policy_, Plan::Purpose::rehearse, protection_of_lists()); });
}

Layers& Links::layers() {
  return layers_.get([this] { return Layers(tree_, plan(), policy_); });
}

std::string Links::digest_of(size_t entry, Hash hash) {
  std::unique_lock lock(mutex_);
  if (const auto known = entry_digests_.find({entry, hash}); known != entry_digests_.end()) return known->second;
  lock.unlock();
  std::string value = digest(hash, tree_.open(entry).value_or(TreeFile{}).content);
  lock.lock();
  return entry_digests_[{entry, hash}] = std::move(value);
}

std::vector<size_t> Links::take_outdated() {
  constexpr unsigned longest_chain = 32;
  if (recorded_.empty()) return {};
  std::map<std::string_view, size_t> uses;
  for (const auto& [old_digest, renaming] : recorded_) ++uses[renaming.digest];
  std::set<size_t> outdated;
  for (auto& [old_digest, renaming] : recorded_) {
    renaming.is_ambiguous = uses[renaming.digest] > 1;
    const auto known = renamings_.find(old_digest);
    if (known != renamings_.end() && known->second.digest == renaming.digest &&
        known->second.is_ambiguous == renaming.is_ambiguous)
      continue;
    // A list in the same entry as its file has followed already, in that entry's own tree.
    for (const DigestList* list : index_.lists_with(old_digest)) {
      if (list->entry != renaming.entry) outdated.insert(list->entry);
    }
  }
  renamings_ = recorded_;
  followers_.insert(outdated.begin(), outdated.end());
  if (!outdated.empty() && ++rounds_ > longest_chain)
    throw Failure(fmt::format("checksum files list one another more than {} deep", longest_chain));
  return {outdated.begin(), outdated.end()};
}

void Links::visit_all(const std::function<void(size_t)>& visit) {
  visit_in_link_order(
      tree_.size(), [&](size_t entry) { return plan().level_of(entry); }, visit, [this] { return take_outdated(); });
}

void visit_in_link_order(size_t count, const std::function<unsigned(size_t)>& level_of,
                         const std::function<void(size_t)>& visit,
                         const std::function<std::vector<size_t>()>& take_outdated) {
  std::map<unsigned, std::set<size_t>> waiting;
  for (size_t item = 0; item < count; ++item) {
    if (const unsigned level = level_of(item); level > 0) waiting[level].insert(item);
  }
  parallel_for(count, [&](size_t item) {
    if (waiting.empty() || level_of(item) == 0) visit(item);
  });
  for (;;) {
    for (const size_t item : take_outdated ? take_outdated() : std::vector<size_t>())
      waiting[level_of(item)].insert(item);
    if (waiting.empty()) return;
    const std::set<size_t> lowest = std::move(waiting.extract(waiting.begin()).mapped());
    const std::vector<size_t> items(lowest.begin(), lowest.end());
    parallel_for(items.size(), [&](size_t i) { visit(items[i]); });
  }
}

void Links::find_signatures() {
  std::call_once(signatures_found_, [this] {
    for (size_t i = 0; i < tree_.size(); ++i) {
      const std::string_view name = tree_.name(i);
      if (std::ranges::none_of(signature_extensions, [&](const char* end) { return has_extension(name, end); }))
        continue;
      signatures_.insert(i);
      const std::string_view covered = base_name(without_extension(name));
      if (has_extension(name, ".hmac")) hmacs_.emplace(covered.substr(covered.starts_with('.') ? 1 : 0), i);
    }
    for (size_t i = 0; i < tree_.size() && !signatures_.empty(); ++i) {
      const size_t file = tree_.visited_name_of(tree_.resolve(tree_.name(i)).value_or(i));
      if (file != i) other_names_.emplace(file, i);
    }
  });
}

bool Links::is_stacked_layer() const {
  return !tree_.is_on_disk() && outer_ != nullptr && outer_->links->layers().is_stacked(outer_->entry);
}

std::optional<std::string> Links::signature_beside(size_t entry) {
  find_signatures();
  if (signatures_.empty() && !is_stacked_layer()) return std::nullopt;
  std::optional<std::string> found = signature_named_after(std::string(tree_.name(entry)));
  const auto [first, last] = other_names_.equal_range(entry);
  for (auto other = first; other != last && !found; ++other)
    found = signature_named_after(std::string(tree_.name(other->second)));
  return found;
}

std::optional<std::string> Links::signature_named_after(const std::string& name) const {
  if (const auto hmac = hmacs_.find(base_name(name)); hmac != hmacs_.end())
    return std::string(tree_.name(hmac->second));
  std::vector<std::string> candidates;
  candidates.reserve(signature_extensions.size());
  for (const char* extension : signature_extensions) candidates.push_back(name + extension);
  // libnss3.chk covers libnss3.so, and x.tar.sign covers the tar in x.tar.xz.
  const std::string stem(without_extension(name));
  for (const char* extension : {".chk", ".CHK", ".sign"}) candidates.push_back(stem + extension);
  if (has_extension(stem, ".tar")) candidates.push_back(stem + ".asc");
  const auto found = std::ranges::find_if(candidates, [&](const std::string& path) {
    return tree_.find(path) ||
           (is_stacked_layer() && outer_->links->layers().has_file_in_any_layer(outer_->entry, path));
  });
  return found == candidates.end() ? std::nullopt : std::optional(*found);
}

std::optional<std::string> Links::find_unexplained_checksum() {
  const std::optional<size_t> checksum = index().unexplained_checksum_above("");
  if (!checksum) return std::nullopt;
  return fmt::format("the member {} holds a checksum that canon cannot match to the other members",
                     tree_.name(*checksum));
}

// A file of the same size is a copy, which gets the same new id. Any other is a debug file or a stripped file.
bool Links::needs_build_id(std::string_view id, u64 file_size) {
  if (tree_.lists_build_ids()) return true;
  std::call_once(build_ids_found_, [this] {
    for (size_t i = 0; i < tree_.size(); ++i) {
      has_build_id_paths_ = has_build_id_paths_ || has_component(tree_.name(i), ".build-id");
      const std::optional<TreeFile> file = tree_.open(i);
      if (std::string found = file ? build_id_of(file->content) : ""; !found.empty())
        sizes_by_build_id_.emplace(std::move(found), file->content.size());
    }
  });
  const auto [first, last] = sizes_by_build_id_.equal_range(hex(id));
  return has_build_id_paths_ || std::any_of(first, last, [&](const auto& other) { return other.second != file_size; });
}

const std::multimap<std::string, size_t, std::less<>>& Links::build_id_paths() {
  return build_id_paths_.get([this] {
    std::multimap<std::string, size_t, std::less<>> paths;
    for (size_t i = 0; i < tree_.size(); ++i) {
      const std::string target = tree_.link_target(i);
      if (!mentions_build_id_directory(tree_.name(i)) && !mentions_build_id_directory(target)) continue;
      for (std::string& id : std::array{build_id_in_path(tree_.name(i)), build_id_in_path(target)}) {
        if (!id.empty()) paths.emplace(std::move(id), i);
      }
    }
    return paths;
  });
}

// A path that names a file with another id has to stay, since the ids in the files are about to be zeroed.
const BuildIdChanges& Links::build_id_labels() {
  return build_id_labels_.get([this] {
    BuildIdChanges labels;
    if (!since_form_2.contains(policy_.form) || !policy_.enables(build_id_pass.name) ||
        policy_.profile != Profile::compare || build_id_paths().empty())
      return labels;
    const auto id_of = [&](size_t entry) { return build_id_of(tree_.open(entry).value_or(TreeFile{}).content); };
    for (const size_t entry : tree_.entries_below("")) {
      const std::string id = mentions_build_id_directory(tree_.name(entry)) ? "" : id_of(entry);
      if (build_id_paths().contains(id)) labels.emplace(id, sha256_hex(Blob(std::string(tree_.name(entry)))));
    }
    for (const auto& [id, entry] : build_id_paths()) {
      const size_t file = tree_.resolve(tree_.name(entry)).value_or(entry);
      if (tree_.link_target(file).empty() && id_of(file) != id) labels.erase(id);
    }
    return labels;
  });
}

const ZipRecords& Links::zip_records() {
  return zip_records_.get([this] { return find_zip_records(tree_); });
}

const std::map<u32, std::string>& Links::debug_links() {
  return debug_links_.get([this] { return find_debug_links(tree_); });
}

std::string Links::fingerprint() {
  find_signatures();
  std::string text = index().fingerprint();
  for (const size_t entry : signatures_) text.append("\n").append(tree_.name(entry));
  return sha256_hex(Blob(std::move(text)));
}

}  // namespace canon
