#include "normalizers/siblings.h"

#include "support/path.h"
#include "support/scratch.h"
#include "support/text.h"

namespace canon {
namespace {

constexpr std::array signature_extensions{".asc",     ".ASC", ".sig",      ".SIG",           ".sign", ".gpg",
                                          ".minisig", ".p7s", ".sigstore", ".sigstore.json", ".chk",  ".hmac"};

bool is_signature(std::string_view name) {
  return std::ranges::any_of(signature_extensions,
                             [&](std::string_view extension) { return has_extension(name, extension); });
}

std::optional<Hash> hash_with_hex_length(size_t length) {
  switch (length) {
    case 32: return Hash::md5;
    case 40: return Hash::sha1;
    case 56: return Hash::sha224;
    case 64: return Hash::sha256;
    case 96: return Hash::sha384;
    case 128: return Hash::sha512;
    default: return std::nullopt;
  }
}

void for_each_hex_digest(std::string_view text, const auto& visit) {
  for (size_t at = 0; at < text.size(); ++at) {
    const size_t start = at;
    while (at < text.size() && is_hex_digit(text[at])) ++at;
    if (const auto hash = hash_with_hex_length(at - start)) visit(*hash, start, text.substr(start, at - start));
  }
}

// "sha256=..." as in Python's RECORD, and "sha512-..." as in npm's lock files.
void for_each_base64_digest(std::string_view text, const auto& visit) {
  constexpr size_t name_size = 6;
  for (size_t at = text.find("sha"); at != std::string_view::npos; at = text.find("sha", at + 1)) {
    if (at + name_size >= text.size() || (text[at + name_size] != '=' && text[at + name_size] != '-')) continue;
    const std::optional<Hash> hash = hash_named(text.substr(at, name_size));
    std::string token;
    for (const char c : text.substr(at + name_size + 1, 100)) {
      if (!is_letter(c) && !is_digit(c) && !contains("+/-_", {&c, 1})) break;
      token += c;
    }
    std::ranges::replace(token, '+', '-');
    std::ranges::replace(token, '/', '_');
    if (hash) visit(*hash, std::move(token));
  }
}

// Cuts only at a byte that no digest contains, unless there is none in a megabyte.
void for_each_window(const Blob& file, const auto& visit) {
  for (u64 at = 0; at < file.size();) {
    std::string window = file.from(at).head(mib);
    const size_t cut = window.find_last_of("\n \",");
    if (window.size() == mib && cut != std::string::npos) window.resize(cut + 1);
    at += window.size();
    visit(window);
  }
}

// OCI layouts and other content stores name a file by its digest.
bool is_named_by_digest(std::string_view name, const Blob& content) {
  const std::string_view stem = base_name(name).substr(0, base_name(name).find_first_of(".-"));
  const std::optional<Hash> hash = hash_with_hex_length(stem.size());
  return hash && std::ranges::all_of(stem, is_hex_digit) && hex(digest(*hash, content)) == lower(stem);
}

}  // namespace

Siblings::Siblings(std::vector<std::string_view> names, std::function<std::optional<Sibling>(size_t)> open)
    : names_(std::move(names)),
      open_(std::move(open)),
      name_build_ids_(
          std::ranges::any_of(names_, [](std::string_view name) { return has_component(name, ".build-id"); })),
      has_signatures_(std::ranges::any_of(names_, is_signature)) {}

bool Siblings::is_manifest(std::string_view name) {
  const std::string base = lower(base_name(name));
  const std::string_view extension = std::string_view(base).substr(without_extension(base).size());
  return contains(base, "sums") || contains(base, "checksum") || base.ends_with("sum") || contains(base, "sum.txt") ||
         is_one_of(extension, {".md5", ".sha", ".sha1", ".sha224", ".sha256", ".sha384", ".sha512", ".json", ".changes",
                               ".dsc", ".buildinfo", ".mf"}) ||
         is_one_of(base, {"record", "release", "inrelease", "packages", "sources", "repomd.xml", "manifest"});
}

bool Siblings::may_vouch(std::string_view name) { return is_manifest(name) || is_signature(name); }

const Siblings::Index& Siblings::index() const {
  const std::scoped_lock lock(mutex_);
  if (index_) return *index_;
  Index index;
  for (size_t i = 0; i < names_.size(); ++i) {
    index.by_name[names_[i]] = i;
    if (!has_extension(names_[i], ".hmac")) continue;
    const std::string_view covered = base_name(without_extension(names_[i]));
    index.hmacs.emplace(covered.substr(covered.starts_with('.') ? 1 : 0), i);
  }
  return index_.emplace(std::move(index));
}

const Siblings::Digests& Siblings::digests() const {
  const std::scoped_lock lock(mutex_);
  if (digests_) return *digests_;
  Digests found;
  for (size_t i = 0; i < names_.size(); ++i) {
    const std::optional<Sibling> manifest = is_manifest(names_[i]) ? open_(i) : std::nullopt;
    if (!manifest) continue;
    const auto add = [&](Hash hash, std::string token) {
      found.hashes.insert(hash);
      found.manifest_of.emplace(std::move(token), i);
    };
    for_each_window(manifest->content, [&](std::string& text) {
      std::erase(text, '\0');  // Windows saves checksum lists as UTF-16.
      for_each_hex_digest(text, [&](Hash hash, size_t, std::string_view token) { add(hash, lower(token)); });
      for_each_base64_digest(text, add);
    });
  }
  return digests_.emplace(std::move(found));
}

std::optional<Sibling> Siblings::find(std::string_view name) const {
  const auto& by_name = index().by_name;
  const auto found = by_name.find(name);
  return found == by_name.end() ? std::nullopt : open_(found->second);
}

std::optional<std::string> Siblings::signature_beside(std::string_view name) const {
  if (!has_signatures_) return std::nullopt;
  const Index& known = index();
  if (const auto hmac = known.hmacs.find(base_name(name)); hmac != known.hmacs.end())
    return std::string(names_[hmac->second]);
  std::vector<std::string> candidates;
  candidates.reserve(signature_extensions.size());
  for (const char* extension : signature_extensions) candidates.push_back(std::string(name) + extension);
  // libnss3.chk covers libnss3.so, and x.tar.sign covers the tar in x.tar.xz.
  for (const char* extension : {".chk", ".CHK", ".sign"})
    candidates.push_back(std::string(without_extension(name)) + extension);
  if (has_extension(without_extension(name), ".tar"))
    candidates.push_back(std::string(without_extension(name)) + ".asc");
  const auto found =
      std::ranges::find_if(candidates, [&](const std::string& candidate) { return known.by_name.contains(candidate); });
  return found == candidates.end() ? std::nullopt : std::optional(*found);
}

std::optional<std::string> Siblings::voucher_for(std::string_view name, const Blob& content) const {
  if (auto signature = signature_beside(name)) return signature;
  if (is_named_by_digest(name, content)) return "the digest in its name";
  const Digests& listed = digests();
  for (const Hash hash : listed.hashes) {
    const std::string value = digest(hash, content);
    for (const std::string& token : {hex(value), base64url(value)}) {
      if (const auto found = listed.manifest_of.find(token); found != listed.manifest_of.end())
        return std::string(names_[found->second]);
    }
  }
  return std::nullopt;
}

void Siblings::add_renamings(const Blob& from, const Blob& to, Renamings& renamings) const {
  const Digests& listed = digests();
  for (const Hash hash : listed.hashes) {
    std::string old = hex(digest(hash, from));
    if (listed.manifest_of.contains(old)) renamings.emplace(std::move(old), hex(digest(hash, to)));
  }
}

Blob Siblings::with_renamings(const Blob& manifest, const Renamings& renamings) {
  Spool out;
  for_each_window(manifest, [&](std::string& text) {
    for_each_hex_digest(text, [&](Hash, size_t at, std::string_view token) {
      if (const auto found = renamings.find(std::string(token)); found != renamings.end())
        found->second.copy(&text[at], token.size());
    });
    out.write(text);
  });
  return out.finish();
}

}  // namespace canon
