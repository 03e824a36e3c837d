// Every size and digest that an rpm records about itself.
#include <fmt/core.h>
#include <sys/stat.h>

#include "normalizers/package/rpm/rpm_passes.h"
#include "support/text/text.h"

namespace canon::rpm {
namespace {

constexpr rpmTagVal payload_digest_algorithm = 5093;

enum class Covers : u8 { packed_payload, plain_payload, header, header_and_payload };

struct Recorded {
  rpmTagVal tag;
  Covers covers;
  std::optional<Hash> hash;  // none for a size
};

// By number, since librpm 4.18 has no names for those of format v6.
constexpr auto in_header = std::to_array<Recorded>({
    {1046, Covers::plain_payload, {}},
    {5092, Covers::packed_payload, Hash::sha256},
    {5097, Covers::plain_payload, Hash::sha256},
    {5112, Covers::packed_payload, {}},
    {5113, Covers::plain_payload, {}},
    {5121, Covers::packed_payload, Hash::sha512},
    {5122, Covers::plain_payload, Hash::sha512},
    {5123, Covers::packed_payload, Hash::sha3_256},
    {5124, Covers::plain_payload, Hash::sha3_256},
});
constexpr auto in_signature = std::to_array<Recorded>({
    {269, Covers::header, Hash::sha1},
    {270, Covers::header_and_payload, {}},
    {271, Covers::plain_payload, {}},
    {273, Covers::header, Hash::sha256},
    {279, Covers::header, Hash::sha3_256},
    {1000, Covers::header_and_payload, {}},
    {1004, Covers::header_and_payload, Hash::md5},
    {1007, Covers::plain_payload, {}},
});

// OpenPGP's numbers.
Hash hash_numbered(u64 number) {
  switch (number) {
    case 1: return Hash::md5;
    case 2: return Hash::sha1;
    case 8: return Hash::sha256;
    case 9: return Hash::sha384;
    case 10: return Hash::sha512;
    case 11: return Hash::sha224;
    case 12: return Hash::sha3_256;
    default: throw Unsupported(fmt::format("the rpm uses the unknown digest algorithm {}", number));
  }
}

void derive_files(Package& package, DerivedValues& derived) {
  Header& header = package.header;
  const Hash hash = hash_numbered(header.number(RPMTAG_FILEDIGESTALGO).value_or(1));
  const std::vector<size_t> data_owners = find_data_owners(header);
  const std::vector<cpio::Entry*> entries = entries_by_file(package);
  const std::vector<std::string> paths = file_paths(header);
  std::vector<size_t> files;
  std::vector<Blob> contents;
  for (size_t i = 0; i < entries.size(); ++i) {
    if (!S_ISREG(header.numbers(RPMTAG_FILEMODES)[i]) || entries[i] == nullptr) continue;
    files.push_back(i);
    contents.push_back(entries[data_owners[i]]->data);
  }
  derived.prepare(hash, contents);
  const std::span<std::string> digests = header.strings(RPMTAG_FILEDIGESTS);
  for (size_t n = 0; n < files.size(); ++n) {
    const size_t i = files[n];
    const std::string digest = hex(derived.digest_of(hash, contents[n]));
    u64& size = header.numbers(package.sizes_tag())[i];
    const bool has_digest = !digests.empty() && !digests[i].empty();
    if (!derived.needs_update(size == contents[n].size() && (!has_digest || equal_ignoring_case(digests[i], digest)),
                              [&] { return "the header's digest or size does not match " + paths[i]; })) {
      continue;
    }
    for (const rpmTagVal tag : {RPMTAG_SIZE, RPMTAG_LONGSIZE}) {
      for (u64& total : data_owners[i] == i ? header.numbers(tag) : std::span<u64>())
        total = std::max(total + contents[n].size(), size) - size;
    }
    size = contents[n].size();
    if (has_digest) digests[i] = digest;
  }
}

void derive_tags(Header& holder, std::span<const Recorded> records, const std::array<Blob, 4>& covered,
                 DerivedValues& derived) {
  constexpr std::array names{"compressed payload", "payload", "header", "header and payload"};
  for (const Recorded& record : records) {
    if (!holder.has(record.tag)) continue;
    const auto which = static_cast<size_t>(record.covers);
    Value& value = holder.tags.at(record.tag);
    Value actual{value.type, {}, {}};
    if (record.hash) {
      const std::string& digest = derived.digest_of(*record.hash, covered.at(which));
      actual.strings = {value.type == RPM_BIN_TYPE ? digest : hex(digest)};
    } else {
      actual.numbers = {covered.at(which).size()};
    }
    require(value.numbers.empty() == actual.numbers.empty(), "a digest or size has the wrong type");
    if (derived.needs_update(value == actual, [&] {
          return fmt::format("the {} of the rpm's {} does not match", record.hash ? "digest" : "size", names.at(which));
        })) {
      value = std::move(actual);
    }
  }
}

}  // namespace

void derive(Package& package, DerivedValues& derived) {
  if (hash_numbered(package.header.number(payload_digest_algorithm).value_or(8)) != Hash::sha256)
    throw Unsupported("the rpm's payload digest is not SHA-256");
  derive_files(package, derived);
  if (const Blob plain = derived.checking() ? package.stream.content : write(package.payload);
      plain != package.stream.content)
    package.stream.content = plain;
  const Blob packed = compress_and_cache(package.stream);
  derive_tags(package.header, in_header, {packed, package.stream.content, {}, {}}, derived);
  const Blob header = package.header.original_bytes =
      derived.checking() ? package.header.original_bytes : write(package.header);
  derive_tags(package.signature, in_signature, {packed, package.stream.content, header, Blob::join({header, packed})},
              derived);
}

bool is_derived_tag(rpmTagVal tag) {
  return tag == RPMTAG_SIZE || tag == RPMTAG_LONGSIZE || std::ranges::count(in_header, tag, &Recorded::tag) > 0;
}

bool is_derived_signature_tag(rpmTagVal tag) { return std::ranges::count(in_signature, tag, &Recorded::tag) > 0; }

}  // namespace canon::rpm
