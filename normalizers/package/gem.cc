// A Ruby gem is a tar of metadata.gz, data.tar.gz and checksums.yaml.gz, which lists the digests of the other two.
// The metadata is YAML, with the day of the build in it.

#include "formats/codecs/gzip.h"
#include "normalizers/archive/tar.h"
#include "normalizers/engine/registry.h"
#include "normalizers/shared/text_spans.h"
#include "normalizers/shared/trailer.h"
#include "support/text/path.h"
#include "support/text/regex.h"
#include "support/text/text.h"

namespace canon {
namespace {

constexpr PassInfo checksums_encoding_pass{"gem.checksums", "store a gem's checksums uncompressed and without a time"};
constexpr PassInfo date_pass{"gem.date", "set the date in a gem's specification to the epoch"};
constexpr std::string_view checksums_name = "checksums.yaml.gz";

tar::Entry* find_entry(tar::Archive& gem, std::string_view name) {
  const auto found = std::ranges::find(gem.entries, name, &tar::Entry::name);
  return found == gem.entries.end() ? nullptr : &*found;
}

bool is_gem_member(std::string_view name) {
  if (name.ends_with(".sig")) name = without_extension(name);
  return is_one_of(name, {"metadata.gz", "data.tar.gz", checksums_name});
}

// The members may come in any order, so the first only tells whether the others are worth a look.
bool sniff(const Head& head) {
  if (!tar::has_magic(head.bytes) ||
      !(has_extension(head.name, ".gem") || is_gem_member(base_name(tar::first_name(head.bytes)))))
    return false;
  try {
    constexpr u64 most_members = 1000;
    SizeBudget budget(UINT64_MAX, most_members);
    const std::vector<tar::Entry> entries = tar::read(head.file, budget).entries;
    return std::ranges::count(entries, "metadata.gz", &tar::Entry::name) == 1 &&
           (std::ranges::count(entries, checksums_name, &tar::Entry::name) > 0 ||
            std::ranges::all_of(entries, is_gem_member, &tar::Entry::name));
  } catch (const Malformed&) {
    return false;
  } catch (const Unsupported&) {
    return false;
  } catch (const LimitExceeded&) {
    return false;
  }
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

void repack_checksums(tar::Archive& gem) {
  if (tar::Entry* checksums = find_entry(gem, checksums_name))
    checksums->data = pack_checksums(unpack_checksums(checksums->data));
}

std::optional<Refusal> decline(const tar::Archive& gem, const Policy& policy) {
  const bool is_signed =
      std::ranges::any_of(gem.entries, [](const tar::Entry& entry) { return entry.name.ends_with(".sig"); });
  if (is_signed && policy.preserves_signed()) return Refusal{"the package is signed", {}};
  return gem.trailer.empty() ? tar::find_unsupported(gem) : decline_trailer(gem.trailer, policy);
}

Parts parts(tar::Archive& gem, const Context& context) {
  Parts parts = tar::format().parts(gem, context);
  for (Part& part : parts.list) {
    if (part.name == checksums_name) part.content = nullptr;
  }
  return parts;
}

Description describe(const tar::Archive& gem, const Policy& policy) {
  Description description = tar::format().describe(gem, policy);
  for (const tar::Entry& entry : gem.entries) {
    if (entry.name != checksums_name) continue;
    description.fields.push_back(derived_field("checksums", fingerprint(entry.data), checksums_encoding_pass.name));
  }
  return description;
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
  for (const std::string_view date : find_date(specification)) fix_iso_date(specification.head, date, midnight);
}

}  // namespace

Handler gem_handler() {
  Format<tar::Archive> format = tar::format();
  format.name = "gem";
  format.sniff = sniff;
  std::erase_if(format.passes, [](const Pass<tar::Archive>& pass) { return pass.info.name == "tar.order"; });
  format.passes.push_back({checksums_encoding_pass, always<repack_checksums>});
  format.describe = describe;
  format.decline = decline;
  format.parts = parts;
  format.derive = derive;
  return make_handler(std::move(format));
}

Handler gem_specification_handler() {
  return make_handler<Text>({
      .name = "gem-specification",
      .sniff = [](const Head& head) { return head.bytes.starts_with("--- !ruby/object:Gem::Specification"); },
      .read = read_plain<read_text>,
      .write = write_text,
      .passes = {{date_pass, always<fix_date>}},
      .describe = [](const Text& text,
                     const Policy&) { return with_fields({spans_field("date", find_date(text), date_pass)}); },
  });
}

}  // namespace canon
