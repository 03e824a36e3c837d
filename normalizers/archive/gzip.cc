#include "formats/codecs/gzip.h"

#include <fmt/core.h>

#include "formats/archive/tar/tar.h"
#include "formats/codecs/stream.h"
#include "normalizers/engine/registry.h"
#include "normalizers/shared/trailer.h"

namespace canon {
namespace {

constexpr PassInfo time_pass{"gzip.mtime", "clear the time in the header, or clamp it"};
constexpr PassInfo header_pass{"gzip.header", "drop the original name and the header's CRC; name Unix as the system"};
constexpr PassInfo encoding_pass{"gzip.encoding",
                                 "recompress at level 9 when the payload is a format that canon normalizes"};

struct Gzip {
  gzip::File file;
  Blob packed_content;  // what the members hold, which a part may have replaced in `file`
};

Gzip read(const Blob& bytes, SizeBudget& budget) {
  gzip::File file = gzip::read(bytes, budget);
  const Blob content = file.content;
  return {std::move(file), content};
}

void repack(Gzip& doc, std::optional<int> level) {
  doc.file.members = {gzip::pack(doc.file.members[0].header, doc.file.content, level)};
  doc.packed_content = doc.file.content;
}

// Alpine's packages sign their compressed members, headers included.
std::optional<Refusal> decline(const Gzip& doc, const Policy& policy) {
  if (std::optional<Refusal> declined = decline_trailer(doc.file.trailer, policy)) return declined;
  if (doc.file.members.size() == 1) return std::nullopt;
  const std::string head = doc.file.content.head(kib + tar::block_size);
  for (size_t at = 0; at < head.size(); at += tar::block_size) {
    const std::string_view name = tar::first_name(std::string_view(head).substr(at));
    if (name.starts_with(".SIGN.") || name == ".PKGINFO")
      return Refusal{"an Alpine package signs its compressed bytes", {}};
  }
  return std::nullopt;
}

// Zero means "no time", which is what `gzip -n` writes.
void fix_times(Gzip& doc, const Context& context) {
  for (gzip::Member& member : doc.file.members) {
    member.header.time = context.clock.clamp ? static_cast<u32>(context.clock.fix(member.header.time)) : 0;
  }
}

void clear_headers(Gzip& doc) {
  for (gzip::Member& member : doc.file.members) {
    gzip::Header& header = member.header;
    if (header.extra && !header.extra->starts_with("RA")) continue;  // Only dictzip's offsets ignore the header's size.
    header.name.reset();
    header.has_crc = false;
    header.system = gzip::unix_system;
  }
}

void choose_encoding(Gzip& doc, const Context& context) {
  if (gzip::has_fixed_layout(doc.file) || !(context.policy.stores() || context.parts_with_passes[0])) return;
  repack(doc, context.policy.level_or(default_level(Codec::gzip)));
}

Parts parts(Gzip& doc, const Context& /*context*/) {
  return {
      {{"", &doc.file.content, gzip::has_fixed_layout(doc.file) ? Part::Use::opaque : Part::Use::normalize, {}, {}}}};
}

void derive(Gzip& doc, DerivedValues& /*derived*/) {
  if (doc.file.content != doc.packed_content) repack(doc, default_level(Codec::gzip));
}

Description describe(const Gzip& doc, const Policy& /*policy*/) {
  const gzip::Header& header = doc.file.members[0].header;
  Description description;
  description.fields = {
      time_field("gzip time", header.time, time_pass.name),
      noise_field("gzip name", header.name.value_or(""), header_pass.name),
      noise_field("gzip system", fmt::format("{}{}", header.system, header.has_crc ? ", with a header CRC" : ""),
                  header_pass.name),
      plain_field("gzip comment", header.comment.value_or("")),
      plain_field("gzip text flag", header.is_text ? "set" : ""),
      derived_field("gzip extra field", fingerprint(Blob(header.extra.value_or("")))),
      derived_field("compression", fmt::format("level hint {}, {} members", header.level_hint, doc.file.members.size()),
                    encoding_pass.name),
      plain_field("data after the end", fingerprint(doc.file.trailer)),
  };
  return description;
}

}  // namespace

Handler gzip_handler() {
  return make_handler<Gzip>({
      .name = "gzip",
      .sniff = [](const Head& head) { return gzip::has_magic(head.bytes); },
      .read = read,
      .write = [](const Gzip& doc) { return gzip::write(doc.file); },
      .passes = {{time_pass, always<fix_times>},
                 {header_pass, always<clear_headers>},
                 {encoding_pass, always<choose_encoding>}},
      .describe = describe,
      .decline = decline,
      .parts = parts,
      .derive = derive,
  });
}

}  // namespace canon
