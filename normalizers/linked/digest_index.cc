#include "normalizers/linked/digest_index.h"

#include <fmt/core.h>

#include "formats/codecs/stream.h"
#include "formats/document/digest_list.h"
#include "normalizers/engine/part_tree.h"
#include "normalizers/engine/registry.h"
#include "normalizers/linked/plan.h"
#include "support/text/path.h"
#include "support/text/regex.h"
#include "support/text/text.h"

namespace canon {
namespace {

// Opening an archive for the scan unpacks it a second time, which a mirror of many builds cannot afford for large ones.
constexpr u64 largest_archive_on_disk = mib;
constexpr u64 largest_nested_archive = 64 * mib;
constexpr u64 largest_binary_file = 16 * mib;

constexpr std::string_view build_id_directory = "/.build-id/";

u64 key_of(std::string_view digest) { return load<u64>(digest, 0) ^ digest.size(); }

size_t key_of_name(std::string_view path) { return std::hash<std::string_view>{}(base_name(path)); }

bool is_program(std::string_view head) { return head.starts_with("\177ELF") || head.starts_with("\xCA\xFE\xBA\xBE"); }

// Files with such names may leave the naming of their files to another file, as a container image's config does.
bool is_named_like_a_list(std::string_view name) {
  const std::string base = lower(base_name(name));
  const std::string_view extension = std::string_view(base).substr(without_extension(base).size());
  return contains(base, "sums") || contains(base, "checksum") || base.ends_with("sum") || contains(base, "sum.txt") ||
         is_one_of(extension, {".md5", ".sha", ".sha1", ".sha224", ".sha256", ".sha384", ".sha512", ".json", ".changes",
                               ".dsc", ".buildinfo", ".mf"}) ||
         is_one_of(base, {"record", "release", "inrelease", "packages", "sources", "repomd.xml", "manifest"});
}

// The digests in a package are about its own files, so only the package's own scan needs them.
bool is_package(std::string_view format, std::string_view name) {
  const std::string extension = lower(name.substr(without_extension(name).size()));
  return is_one_of(format, {"deb", "rpm", "ar", "gem", "conda"}) ||
         is_one_of(extension, {".jar", ".war", ".jmod", ".whl", ".apk", ".conda", ".gem"});
}

// Compressed manual pages, info pages and changelogs are most of the .gz files in a package. No program reads a digest
// from them, so they are not worth a second unpacking.
bool is_compressed_documentation(std::string_view name) {
  static const Regex pattern(
      R"((?i)(?:.*/)?(?:man[1-9]/[^/]+|info/[^/]+\.info(?:-\d+)?|doc/[^/]+/(?:changelog|news)(?:\.debian)?)\.gz)");
  return name.ends_with(".gz") && pattern.matches(name) && !is_named_like_a_list(without_extension(name));
}

// Outside those directories, a manual page is known by its section number and by the roff request that it starts with.
bool is_manual_page(const Blob& file, std::string_view name) {
  const std::string_view stem = without_extension(name);
  const std::string_view section = stem.substr(without_extension(stem).size());
  if (!name.ends_with(".gz") || section.size() < 2 || !is_digit(section[1])) return false;
  const std::string head = if_readable([&] { return unpack_head(file, Codec::gzip, 3); }).value_or("");
  return is_one_of(head, {".\\\"", "'\\\"", ".TH"});
}

// An index such as Packages.xz or primary.xml.gz has its first digest near its start.
bool starts_like_an_index(const Blob& file, int form) {
  const Codec codec = detect_codec(file.head(kib));
  const std::string head = codec == Codec::none ? "" : unpack_head(file, codec, 64 * kib);
  bool has_digest = contains(head, build_id_directory);
  digest_list::for_each_token(head, [&](const digest_list::Token&) { has_digest = true; });
  return has_digest && find_handler(Blob(head), "", form) == nullptr;
}

// A list of paths, such as apt's Contents, has each build-id with a slash in it.
void add_build_ids(std::string_view text, std::vector<u64>& keys) {
  constexpr size_t longest_path = 150;
  for (size_t at = 0; (at = text.find(build_id_directory, at)) != std::string_view::npos; ++at) {
    const std::string_view path = text.substr(at, longest_path);
    const std::string id = build_id_in_path(path.substr(0, path.find_first_of(" \t\r\n\"<")));
    if (!id.empty() && id.size() % 2 == 0) keys.push_back(key_of(from_hex(id)));
  }
}

}  // namespace

std::optional<std::string_view> subject_of_lone_digest(std::string_view base) {
  static const Regex pattern(
      R"((?i)(?:(.*)[._-])?(?:(?:md5|sha[0-9_-]*|b2|b3|blake[0-9bs]*|crc(?:32)?|check|ck)(?:sums?)?|digest|hash|sum)(?:\.txt)?)");
  const std::optional<Regex::Match> match = pattern.match(base);
  return match ? std::optional((*match)[1]) : std::nullopt;
}

// Most lists name their files from their own directory. dpkg's name them from the root, and Maven's sometimes by the
// path that they had on the builder.
std::string path_on_line(const Tree& tree, std::string_view list, std::string_view name, bool is_only_line) {
  std::string beside = join_path(directory_of(list), name);
  if (!name.empty() && tree.resolve(beside)) return beside;
  if (!name.empty() && tree.resolve(name)) return std::string(name);
  const std::string_view subject = subject_of_lone_digest(base_name(list)).value_or("");
  const bool is_named_after_it = !subject.empty() && (name.empty() || (is_only_line && base_name(name) == subject));
  return is_named_after_it ? join_path(directory_of(list), subject) : beside;
}

bool may_hold_digests(const Blob& file, std::string_view name, const Policy& policy) {
  const std::string head = file.head(kib);
  if (is_program(head)) return false;
  if (const Handler* handler = find_handler(file, name, policy.form)) {
    // The pass that drops a jar's signature drops the manifest's digests too.
    return is_one_of(handler->name, {"properties", "apt-release", "repomd"}) ||
           (handler->name == "jar-manifest" && !policy.enables(signature_pass.name));
  }
  const bool is_database = head.starts_with("\xDA\xDA\xFE\xCA") || head.starts_with("\xCA\xFE\xDA\xDA") ||
                           head.starts_with("SQLite format 3");  // The first two start a JDK's module image.
  return file.size() <= largest_binary_file || is_database || digest_list::is_utf16(head) || !contains(head, '\0');
}

// Reads one entry of the tree, and what it holds.
class DigestIndex::Scanner {
 public:
  Scanner(DigestIndex& index, size_t entry)
      : index_(index), tree_(index.tree_), policy_(index.policy_), entry_(entry), own_budget_(policy_.budget()) {}

  void run() {
    if (is_compressed_documentation(tree_.name(entry_))) return;
    const std::optional<TreeFile> file = tree_.open(entry_);
    if (!file) return note_if_unreadable_list();
    constexpr u64 shortest_checksum = 8;
    if (file->content.size() < shortest_checksum || is_manual_page(file->content, tree_.name(entry_)) ||
        is_program(file->content.head(4)))
      return;
    const std::string name(tree_.name(entry_));
    if (search({file->content, name, name, tree_.location(entry_), file->can_change, 0}))
      read_checksum_file(file->content);
  }

 private:
  struct File {
    Blob content;
    std::string_view name;   // within its own container
    std::string shown_name;  // for messages
    Location location;
    bool can_change;
    unsigned depth;
  };

  // Returns whether the file itself was searched.
  bool search(File file) {
    if (policy_.is_excluded(file.location)) {
      if (policy_.drops_excluded()) return false;
      file.can_change = false;
    }
    // apt also reads indexes in codecs that canon does not rewrite.
    const Handler* handler =
        is_named_like_a_list(without_extension(file.name)) ? find_read_only_handler(file.content, file.name) : nullptr;
    if (handler == nullptr && may_hold_digests(file.content, file.name, policy_)) {
      collect_digests(file);
      return true;
    }
    if (handler == nullptr) handler = find_handler(file.content, file.name, policy_.form);
    if (handler == nullptr || !handler->is_container || is_package(handler->name, file.name) ||
        file.depth > policy_.max_depth)
      return false;
    if_readable([&] {
      const u64 largest = tree_.is_on_disk() ? largest_archive_on_disk : largest_nested_archive;
      if (file.depth > 0 || handler->is_read_only || file.content.size() <= largest ||
          starts_like_an_index(file.content, policy_.form))
        search_members(*handler, file);
      return true;
    });
    return false;
  }

  void search_members(const Handler& handler, const File& file) {
    const std::unique_ptr<Document> document = handler.read(file.content.loaded_if_small(), {policy_, file.name},
                                                            tree_.is_on_disk() ? own_budget_ : index_.budget_);
    if (is_package(document->format(), file.name)) return;
    const bool can_change = file.can_change && !handler.is_read_only && !document->find_refusal(policy_);
    Edits no_edits;
    const Parts parts = document->parts({policy_, no_edits, policy_.clock(), file.name});
    if (policy_.runs(own_checksums_pass) && is_artifact_with_lists(PartTree(parts, file.location, policy_))) return;
    for (const Part& part : parts.list) {
      if (!part.is_visited() || is_compressed_documentation(part.name)) continue;
      const bool is_named = !part.name.empty();
      search({*part.content, is_named ? std::string_view(part.name) : without_extension(file.name),
              is_named ? fmt::format("{} in {}", part.name, file.shown_name) : file.shown_name,
              file.location.member(part.name), can_change && part.can_change(policy_), file.depth + 1});
    }
  }

  void collect_digests(const File& file) {
    constexpr size_t mention_distance = 512;
    const std::string head = file.content.head(64);
    const bool is_wide = digest_list::is_utf16(head);  // Windows saves checksum lists so.
    bool can_change = file.can_change && !is_wide;
    bool needs_no_names = is_named_like_a_list(file.name);
    std::vector<u64> keys;
    std::set<Hash> hashes;
    std::set<size_t> names;
    u64 digest_bytes = 0;
    digest_list::for_each_window(file.content, [&](std::string& window) {
      if (is_wide) std::erase(window, '\0');
      const std::string_view text = window;
      const auto known = static_cast<std::ptrdiff_t>(keys.size());
      size_t mentions_end = 0;
      digest_list::for_each_token(text, [&](const digest_list::Token& token) {
        keys.push_back(key_of(token.value));
        hashes.insert(token.hash);
        digest_bytes += token.written.size();
        if (needs_no_names) return;
        const auto at = static_cast<size_t>(token.written.data() - text.data());
        const size_t start = std::max(mentions_end, at - std::min(at, mention_distance));
        mentions_end = std::min(text.find_first_of("\n \"", at + mention_distance), text.size());
        for (const std::string_view word : digest_list::words_of(text.substr(start, mentions_end - start)))
          names.insert(key_of_name(word));
      });
      add_build_ids(text, keys);
      std::ranges::sort(keys.begin() + known, keys.end());
      keys.erase(std::unique(keys.begin() + known, keys.end()), keys.end());
    });
    // `openssl dgst -binary` writes the digest as it is.
    if (const auto hash = digest_list::hash_of_size(file.content.size()); hash && keys.empty() && !is_ascii(head)) {
      keys.push_back(key_of(head));
      hashes.insert(*hash);
      digest_bytes = head.size();
      can_change = false;
    }
    if (keys.empty()) return;
    has_digests_ = true;
    needs_no_names = needs_no_names || 4 * digest_bytes >= file.content.size();
    std::ranges::sort(keys);
    keys.erase(std::ranges::unique(keys).begin(), keys.end());

    const std::scoped_lock lock(index_.mutex_);
    for (const u64 key : keys) index_.lists_of_.emplace(key, index_.lists_.size());
    index_.lists_.push_back({entry_, file.shown_name, can_change});
    for (const Hash hash : hashes) {
      index_.hashes_.insert(hash);
      if (needs_no_names) index_.hashes_without_names_.insert(hash);
      for (const size_t name : needs_no_names ? std::set<size_t>() : names) index_.mentions_.emplace(name, hash);
    }
  }

  void read_checksum_file(const Blob& content) {
    const std::string_view name = tree_.name(entry_);
    bool is_explained = true;
    const std::vector<digest_list::Line> lines = digest_list::parse_checksum_file(name, content);
    if (lines.empty() && !has_digests_) return read_unknown_layout(content);
    for (const digest_list::Line& line : lines) {
      const std::optional<std::string_view> subject =
          line.name.empty() ? subject_of_lone_digest(base_name(name)) : line.name;
      if (!subject) continue;
      const std::optional<size_t> named = tree_.resolve(path_on_line(tree_, name, line.name, lines.size() == 1));
      if (subject->empty()) {
        is_explained = is_true_of_a_neighbour(line.digest);
      } else if (named) {
        note_named(*named, lower(line.digest));
      } else if (!line.name.empty() && !tree_.may_lack_listed_files()) {
        is_explained = false;
      }
    }
    if (!is_explained) note_unexplained(directory_of(name));
  }

  // A checksum file that cannot be opened covers the file that it is named after, or else its whole directory. An
  // index of a repository may name any file of the tree. apt keeps those below dists, and dnf and conda call them
  // repodata.
  void note_if_unreadable_list() {
    if (!tree_.is_unreadable(entry_)) return;
    const std::string_view name = tree_.name(entry_);
    const std::string_view base = base_name(name);
    const auto claims = [&](const ListFormat* format) {
      return format->kind == ListFormat::Kind::external && format->claims(tree_, entry_, base);
    };
    if (has_component(name, "dists") || contains(name, "repodata") || std::ranges::any_of(list_formats(), claims))
      return note_unexplained("");
    const bool is_compressed = is_one_of(base.substr(without_extension(base).size()), {".gz", ".xz", ".bz2", ".zst"});
    const std::optional<std::string_view> subject =
        subject_of_lone_digest(is_compressed ? without_extension(base) : base);
    if (!subject) return;
    const std::optional<size_t> named =
        subject->empty() ? std::nullopt : tree_.resolve(join_path(directory_of(name), *subject));
    if (!named) return note_unexplained(directory_of(name));
    note_named(*named, "");
  }

  void note_named(size_t file, std::string digest) {
    const std::scoped_lock lock(index_.mutex_);
    index_.named_.emplace(file, NamedDigest{entry_, std::move(digest)});
  }

  void note_unexplained(std::string_view directory) {
    const std::string_view name = tree_.name(entry_);
    const std::scoped_lock lock(index_.mutex_);
    size_t& first = index_.unexplained_.try_emplace(std::string(directory), entry_).first->second;
    if (name < tree_.name(first)) first = entry_;
  }

  // Only its name shows that this is a checksum file, as with the output of cksum or of gpg --print-md.
  void read_unknown_layout(const Blob& content) {
    const std::string_view name = tree_.name(entry_);
    const std::optional<std::string_view> subject =
        content.size() <= mib ? subject_of_lone_digest(base_name(name)) : std::nullopt;
    const std::string text = subject ? content.str() : "";
    if (std::ranges::count_if(text, is_digit) < 4 || until_nul(text) != text || text.starts_with("#!")) return;
    std::vector<std::string_view> words = digest_list::words_of(text);
    words.push_back(*subject);
    for (const std::string_view word : words) {
      const std::optional<size_t> named =
          word.empty() ? std::nullopt : tree_.resolve(join_path(directory_of(name), word));
      if (named && *named != entry_) note_named(*named, "");
    }
  }

  // In a larger directory the search would cost too much, and the checksum stays unexplained.
  bool is_true_of_a_neighbour(std::string_view written) const {
    constexpr size_t farthest = 16;
    const std::optional<Hash> hash = digest_list::hash_of_size(written.size() / 2);
    for (size_t i = entry_ - std::min(entry_, farthest); hash && i < std::min(tree_.size(), entry_ + farthest); ++i) {
      const auto file = directory_of(tree_.name(i)) == directory_of(tree_.name(entry_)) ? tree_.open(i) : std::nullopt;
      if (file && equal_ignoring_case(hex(digest(*hash, file->content)), written)) return true;
    }
    return false;
  }

  DigestIndex& index_;
  const Tree& tree_;
  const Policy& policy_;
  size_t entry_;
  bool has_digests_ = false;
  SizeBudget own_budget_;  // Each file on disk is an artifact with limits of its own.
};

DigestIndex::DigestIndex(const Tree& tree, const Policy& policy)
    : tree_(tree), policy_(policy), budget_(policy.budget()) {}

void DigestIndex::scan() {
  const size_t count = tree_.size();
  while (next_entry_ < count) {
    const size_t entry = next_entry_++;
    if (entry >= count) break;
    try {
      Scanner(*this, entry).run();
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      error_ = std::current_exception();
    }
    if (++entries_done_ < count) continue;
    const std::scoped_lock lock(mutex_);
    all_done_.notify_all();
  }
  if (entries_done_ < count) {
    std::unique_lock lock(mutex_);
    all_done_.wait(lock, [&] { return entries_done_ == count; });
  }
  if (error_) std::rethrow_exception(error_);
}

std::vector<const DigestList*> DigestIndex::lists_with(std::string_view digest) const {
  std::vector<const DigestList*> found;
  const auto [first, last] = lists_of_.equal_range(key_of(digest));
  for (auto at = first; at != last; ++at) found.push_back(&lists_[at->second]);
  std::ranges::sort(found, {}, &DigestList::name);
  return found;
}

std::set<Hash> DigestIndex::likely_hashes(std::string_view name) const {
  std::set<Hash> likely = hashes_without_names_;
  for (const Hash hash : hashes_) {
    if (mentions_.contains({key_of_name(name), hash})) likely.insert(hash);
  }
  return likely;
}

std::vector<DigestIndex::NamedDigest> DigestIndex::digests_naming(size_t entry) const {
  std::vector<NamedDigest> found;
  const auto [first, last] = named_.equal_range(entry);
  for (auto at = first; at != last; ++at) found.push_back(at->second);
  std::ranges::sort(found, {}, &NamedDigest::list_entry);
  return found;
}

bool DigestIndex::records_by_name(size_t list, std::string_view digest) const {
  const auto collect = [this] {
    std::set<std::pair<size_t, std::string_view>> records;
    for (const auto& [entry, named] : named_) records.emplace(named.list_entry, named.digest);
    return records;
  };
  return named_by_list_.get(collect).contains({list, hex(digest)});
}

std::optional<size_t> DigestIndex::unexplained_checksum_above(std::string_view path) const {
  if (unexplained_.empty()) return std::nullopt;
  for (std::string_view directory = directory_of(path);; directory = directory_of(directory)) {
    if (const auto found = unexplained_.find(directory); found != unexplained_.end()) return found->second;
    if (directory.empty() || directory == "/") return std::nullopt;
  }
}

// A sum does not depend on the order in which threads added the entries.
std::string DigestIndex::fingerprint() const {
  u64 sum = 0;
  for (const auto& [key, list] : lists_of_) sum += key;
  for (const auto& [entry, named] : named_) sum += crc32_of(tree_.name(entry));
  for (const auto& [directory, entry] : unexplained_) sum += crc32_of(tree_.name(entry));
  return fmt::format("{:016x}", sum);
}

}  // namespace canon
