#include "normalizers/linked/links.h"

#include <fmt/core.h>

#include "formats/document/digest_list.h"
#include "normalizers/shared/build_id_paths.h"
#include "support/os/parallel.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon {
namespace {

constexpr std::array signature_extensions{".asc",     ".ASC", ".sig",      ".SIG",           ".sign", ".gpg",
                                          ".minisig", ".p7s", ".sigstore", ".sigstore.json", ".chk",  ".hmac"};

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

std::string covered_by(std::string_view checksum_file) {
  return fmt::format("{} holds a checksum that may cover this file, in a way that canon does not know", checksum_file);
}

std::optional<std::string> find_unexplained_checksum(const Scope& scope) {
  const Tree& tree = scope.links->tree();
  const std::optional<size_t> checksum = scope.links->index().unexplained_checksum_above(tree.name(scope.entry));
  return checksum ? std::optional(covered_by(tree.name(*checksum))) : std::nullopt;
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

// Without its noise the file would match a list that it does not match now.
std::optional<std::string> find_false_listing(const DigestIndex& index, const Change& change, Digests& before,
                                              Digests& after) {
  for (const Hash hash : index.likely_hashes(change.name)) {
    if (!index.lists_with(before.of(hash)).empty()) continue;
    for (const DigestList* list : index.lists_with(after.of(hash)))
      return "the digest in " + list->name + " does not match";
  }
  return std::nullopt;
}

}  // namespace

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

  static const Policy& policy_of(const Scope& scope) { return scope.links->policy_; }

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

const DigestIndex& Links::index() {
  index_.scan();
  return index_;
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

void Links::update_lists(const std::function<void(size_t)>& rewrite) {
  for (std::vector<size_t> outdated = take_outdated(); !outdated.empty(); outdated = take_outdated())
    parallel_for(outdated.size(), [&](size_t i) { rewrite(outdated[i]); });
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

std::optional<std::string> Links::signature_beside(size_t entry) {
  find_signatures();
  if (signatures_.empty()) return std::nullopt;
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
  const auto found =
      std::ranges::find_if(candidates, [&](const std::string& path) { return tree_.find(path).has_value(); });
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

const ZipRecords& Links::zip_records() {
  std::call_once(zip_records_found_, [this] { zip_records_ = find_zip_records(tree_); });
  return zip_records_;
}

const std::map<u32, std::string>& Links::debug_links() {
  std::call_once(debug_links_found_, [this] { debug_links_ = find_debug_links(tree_); });
  return debug_links_;
}

std::string Links::fingerprint() {
  find_signatures();
  std::string text = index().fingerprint();
  for (const size_t entry : signatures_) text.append("\n").append(tree_.name(entry));
  return sha256_hex(Blob(std::move(text)));
}

std::optional<std::string> find_protection(const Scope& scope, const Change& change) {
  Digests digests(change.input);
  Digests after(change.output);
  if (change.is_entry) {
    if (const auto signature = scope.links->signature_beside(scope.entry)) return "signed by " + *signature;
    if (digests.has_hex(stem_of(change.name))) return named_by_digest;
    for (const DigestIndex::NamedDigest& named : scope.links->index().digests_naming(scope.entry))
      return fmt::format("listed in {}", scope.links->tree().name(named.list_entry));
    if (auto reason = find_debug_link_to(scope, change)) return reason;
    if (auto reason = find_class_data_archive(scope, change.name)) return reason;
  }
  for (const Scope* around = &scope; around != nullptr; around = around->outer) {
    const DigestIndex& index = around->links->index();
    for (const Hash hash : index.hashes()) {
      for (const DigestList* list : index.lists_with(digests.of(hash))) return "listed in " + list->name;
    }
    if (auto reason = find_false_listing(index, change, digests, after)) return reason;
  }
  return change.is_entry ? find_unexplained_checksum(scope) : std::nullopt;
}

std::optional<FollowObstacle> record_change(const Scope& scope, const Change& change) {
  Digests before(change.input);
  Digests after(change.output);
  if (change.is_entry) {
    if (before.has_hex(stem_of(change.name))) return FollowObstacle{named_by_digest, false};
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
  std::vector<std::pair<const Scope*, Hash>> listed;
  for (const Scope* around = &scope; around != nullptr; around = around->outer) {
    const DigestIndex& index = around->links->index();
    for (const Hash hash : index.likely_hashes(change.name)) {
      const std::vector<const DigestList*> lists = index.lists_with(before.of(hash));
      for (const DigestList* list : lists) {
        if (!list->can_change) return FollowObstacle{"listed in " + list->name + ", which canon cannot rewrite", false};
      }
      if (!lists.empty()) listed.emplace_back(around, hash);
    }
    if (auto reason = find_false_listing(index, change, before, after)) return FollowObstacle{std::move(*reason), true};
  }
  for (const auto& [around, hash] : listed) Linker::record(*around, before.of(hash), after.of(hash));
  return std::nullopt;
}

Blob follow_changes(const Scope& scope, std::string_view name, const Blob& list) {
  bool is_outdated = false;
  for (const Scope* around = &scope; around != nullptr; around = around->outer)
    is_outdated = is_outdated || around->links->follows_others(around->entry);
  if (!is_outdated || !may_hold_digests(list, name, Linker::policy_of(scope))) return list;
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
