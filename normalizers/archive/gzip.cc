#include "normalizers/archive/gzip.h"

#include <fmt/core.h>

#include "formats/codecs/stream.h"
#include "normalizers/engine/registry.h"
#include "normalizers/shared/trailer.h"

namespace canon {
namespace {

constexpr PassInfo time_pass{"gzip.mtime", "clear the time in the header, or clamp it"};
constexpr PassInfo header_pass{"gzip.header", "drop the original name and the header's CRC; name Unix as the system"};
constexpr PassInfo encoding_pass{"gzip.encoding",
                                 "recompress at level 9 when the payload is a format that canon normalizes"};

using Gzip = gzip::Compressed;

Gzip read(const Blob& bytes, SizeBudget& budget) {
  gzip::File file = gzip::read(bytes, budget);
  const Blob content = file.content;
  return {std::move(file), content};
}

void repack(Gzip& doc, std::optional<int> level) {
  doc.file.members = {gzip::pack(doc.file.members[0].header, doc.file.content, level)};
  doc.packed_content = doc.file.content;
}

void edit_headers(Gzip& doc, Edits& edits, const Edits::Field& field, const auto& value_of, const auto& edit) {
  std::vector<gzip::Member>& members = doc.file.members;
  edits.track_each(
      field, members.size(), [](size_t) { return std::string(); },
      [&](size_t i) { return value_of(members[i].header); },
      [&] {
        for (gzip::Member& member : members) edit(member.header);
      });
}

// Zero means "no time", which is what `gzip -n` writes.
void fix_times(Gzip& doc, const Context& context) {
  const auto time_of = [](const gzip::Header& header) { return Edits::Value(header.time); };
  edit_headers(doc, context.edits, "gzip time", time_of, [&](gzip::Header& header) {
    header.time = context.clock.clamp ? static_cast<u32>(context.clock.fix(header.time)) : 0;
  });
}

void clear_headers(Gzip& doc, Edits& edits) {
  const auto origin_of = [](const gzip::Header& header) {
    return Edits::Value(header.name.has_value(), header.name.value_or(""), header.has_crc, header.system);
  };
  edit_headers(doc, edits, "gzip name and system", origin_of, [](gzip::Header& header) {
    // An extra field may hold offsets into the file. Only dictzip's are known not to count the header.
    if (header.extra && !header.extra->starts_with("RA")) return;
    header.name.reset();
    header.has_crc = false;
    header.system = gzip::unix_system;
  });
}

void choose_encoding(Gzip& doc, const Context& context) {
  if (gzip::has_fixed_layout(doc.file) || !(context.policy.stores() || doc.content_is_normalized)) return;
  context.edits.reencode("compression", Edits::Value(doc.file.members[0].header.level_hint, doc.file.members.size()));
  repack(doc, context.policy.level_or(default_level(Codec::gzip)));
}

Parts parts(Gzip& doc, const Context& /*context*/) {
  return {
      .list = {{"", &doc.file.content, gzip::has_fixed_layout(doc.file) ? Part::Use::opaque : Part::Use::normalize}},
      .mark_normalized = [&doc](size_t) { doc.content_is_normalized = true; }};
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
      incidental_field("gzip extra field", fingerprint(Blob(header.extra.value_or("")))),
      incidental_field("compression",
                       fmt::format("level hint {}, {} members", header.level_hint, doc.file.members.size()),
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
      .decline = [](const Gzip& doc, const Policy& policy) { return decline_trailer(doc.file.trailer, policy); },
      .parts = parts,
      .derive = derive,
      .flavors = flavors_of<Gzip>(),
  });
}

}  // namespace canon
