// A Ruby gem is a tar of metadata.gz, data.tar.gz and checksums.yaml.gz, which lists the digests of the other two.
// The metadata is YAML, with the day of the build in it.

#include "formats/codecs/gzip.h"
#include "normalizers/archive/tar.h"
#include "normalizers/engine/registry.h"
#include "normalizers/shared/text_spans.h"
#include "support/text/path.h"
#include "support/text/regex.h"
#include "support/text/text.h"

namespace canon {
namespace {

constexpr PassInfo checksums_encoding_pass{"gem.checksums", "store a gem's checksums uncompressed and without a time"};
constexpr PassInfo date_pass{"gem.date", "set the date in a gem's specification to the epoch"};
constexpr std::string_view checksums_name = "checksums.yaml.gz";

bool is_gem_member(std::string_view name) {
  if (name.ends_with(".sig")) name = without_extension(name);
  return is_one_of(name, {"metadata.gz", "data.tar.gz", checksums_name});
}

bool is_gem(const tar::Archive& archive, const Origin& origin) {
  constexpr size_t most_members = 1000;
  const std::vector<tar::Entry>& entries = archive.entries;
  if (entries.empty() || entries.size() > most_members) return false;
  return (has_extension(origin.name, ".gem") || is_gem_member(base_name(entries[0].name))) &&
         std::ranges::count(entries, "metadata.gz", &tar::Entry::name) == 1 &&
         (std::ranges::count(entries, checksums_name, &tar::Entry::name) > 0 ||
          std::ranges::all_of(entries, is_gem_member, &tar::Entry::name));
}

std::string unpack_checksums(const Blob& packed) {
  SizeBudget budget(mib);
  try {
    const gzip::File file = gzip::read(packed, budget);
    if (!file.trailer.empty() || gzip::has_fixed_layout(file) || file.members[0].header.comment) {
      throw Unsupported("checksums.yaml.gz holds more than checksums");
    }
    return file.content.str();
  } catch (const LimitExceeded&) {
    throw Unsupported("checksums.yaml.gz holds more than 1 MiB");
  }
}

Blob pack_checksums(std::string text) {
  return gzip::write({{gzip::pack({}, Blob(std::move(text)), std::nullopt)}, {}, {}});
}

void derive(tar::Archive& gem, DerivedValues& derived) {
  static const Regex heading(R"(['"]?(\w+)['"]?:\s*)");
  static const Regex listed(R"( +([\w.]+): ['"]?([0-9a-f]+)['"]?\s*)");
  tar::Entry* checksums = find_entry(gem, checksums_name);
  if (checksums == nullptr) return;
  const std::string old = unpack_checksums(checksums->data);
  std::string text = old;
  std::optional<Hash> hash;
  for (const std::string_view line : split_lines(old)) {
    if (trim(line).empty() || trim(line) == "---") continue;
    if (const auto match = heading.match(line)) {
      hash = hash_named((*match)[1]);
      continue;
    }
    const Regex::Match row = listed.match(line).value_or(Regex::Match());
    const std::string name(row[1]);
    const std::string_view recorded = row[2];
    const tar::Entry* entry = name.empty() ? nullptr : find_entry(gem, name);
    if (!hash || entry == nullptr || entry == checksums) throw Unsupported("checksums.yaml.gz has an unknown layout");
    const std::string digest = hex(derived.digest_of(*hash, entry->data));
    require(digest.size() == recorded.size(), "a digest in checksums.yaml.gz has the wrong length");
    if (derived.needs_update(digest == recorded, [&] { return "checksums.yaml.gz does not match " + name; })) {
      digest.copy(&text[static_cast<size_t>(recorded.data() - old.data())], digest.size());
    }
  }
  if (text != old) checksums->data = pack_checksums(std::move(text));
}

void repack_checksums(tar::Archive& gem, Edits& edits) {
  tar::Entry* checksums = find_entry(gem, checksums_name);
  if (checksums == nullptr) return;
  constexpr u64 gzip_header_size = 10;
  edits.reencode("checksums");
  edits.track(
      "checksums", [&] { return Edits::Value(checksums->data.head(gzip_header_size)); },
      [&] { checksums->data = pack_checksums(unpack_checksums(checksums->data)); });
}

Protections protections(const tar::Archive& gem) {
  if (std::ranges::none_of(gem.entries, [](const tar::Entry& entry) { return entry.name.ends_with(".sig"); }))
    return {};
  return {{"the package is signed"}};
}

// The checksums are a derived value, not a file of their own.
void hide_checksums(tar::Archive& /*gem*/, const Context& /*context*/, Parts& parts) {
  for (Part& part : parts.list) {
    if (part.name == checksums_name) part.content = nullptr;
  }
}

void describe(const tar::Archive& gem, Description& description) {
  for (const tar::Entry& entry : gem.entries) {
    if (entry.name == checksums_name) description.fields.push_back(derived_field("checksums", fingerprint(entry.data)));
  }
}

TextSpans find_date(const Text& specification) {
  constexpr std::string_view key = "\ndate: ";
  const size_t at = specification.head.find(key);
  if (at == std::string::npos) return {};
  std::string_view rest = std::string_view(specification.head).substr(at + key.size());
  return {take_until(rest, '\n')};
}

// RubyGems keeps whole days only.
void fix_date(Text& specification, const Context& context) {
  constexpr i64 day = 86400;
  const Clock midnight{context.clock.epoch - context.clock.epoch % day, context.clock.clamp};
  track_spans(
      context.edits, "date", [&] { return find_date(specification); },
      [&] {
        for (const std::string_view date : find_date(specification)) fix_iso_date(specification.head, date, midnight);
      });
}

}  // namespace

Flavor<tar::Archive> gem_flavor() {
  return {
      .name = "gem",
      .matches = is_gem,
      .passes = {{checksums_encoding_pass, always<repack_checksums>}},
      .skips = {tar::order_pass},
      .protections = protections,
      .adjust_parts = hide_checksums,
      .derive = derive,
      .describe = describe,
      .is_format = true,
  };
}

Handler gem_specification_handler() {
  return make_handler<Text>({
      .name = "gem-specification",
      .sniff = [](const Head& head) { return head.bytes.starts_with("--- !ruby/object:Gem::Specification"); },
      .read = read_plain<read_text>,
      .write = write_text,
      .passes = {{date_pass, always<fix_date>}},
  });
}

}  // namespace canon
