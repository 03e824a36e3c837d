#include <fmt/core.h>

#include "normalizers/archive/zip/zip_passes.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon::zip {
namespace {

void add_extras(const Header& header, std::string_view where, std::vector<Field>& fields) {
  for (const Extra& extra : header.extras) {
    Field field = plain_field(fmt::format("{} extra field {:#06x}", where, extra.id), "bytes " + hex(extra.data));
    if (is_time_extra(extra) || is_pkware_extra(extra))
      field = plain_field(field.name, field.value, Cause::timestamp, time_pass.name);
    if (is_owner_extra(extra)) field = plain_field(field.name, field.value, Cause::permissions, owner_pass.name);
    if (extra.id == jar_marker_id) field = derived_field(field.name, field.value, order_pass.name);
    fields.push_back(std::move(field));
  }
  if (!header.stray_bytes.empty()) {
    fields.push_back(plain_field(fmt::format("stray bytes in the {} header", where), hex(header.stray_bytes)));
  }
}

std::vector<Field> entry_fields(const Entry& entry, bool must_be_stored) {
  const u32 other_attributes = entry.external_attributes & (entry.has_unix_mode() ? 0xFFFFU : UINT32_MAX);
  std::vector fields{
      type_field(entry.mode(), ""),
      mode_field(entry.mode()),
      time_field("time", from_dos_time(entry.central.dos_time), time_pass.name),
      plain_field("system and attributes", fmt::format("{}, {:#x}", entry.system, other_attributes), Cause::permissions,
                  system_pass.name),
      plain_field("comment", entry.comment),
      incidental_field("stored name", entry.name),
      incidental_field("zip encoding",
                       fmt::format("method {}, flags {:#x}, version {}, alignment {}", entry.method,
                                   entry.central.flags, entry.version_made_by, entry.alignment),
                       encoding_pass.name),
  };
  if (entry.method == deflated && must_be_stored)
    fields.push_back(plain_field("compression", "deflated, though its reader needs it stored"));
  add_extras(entry.local, "local", fields);
  add_extras(entry.central, "central", fields);
  return fields;
}

}  // namespace

Description describe(const Zip& zip, const Policy& /*policy*/) {
  const Archive& archive = zip.archive;
  const std::string launcher = archive.prefix.head(4 * kib);
  const bool is_short_text = launcher.size() == archive.prefix.size() && until_nul(launcher) == launcher;
  Description description;
  description.fields = {
      plain_field("launcher", is_short_text ? launcher : fingerprint(archive.prefix)),
      plain_field("zip comment", archive.comment),
      plain_field("data after the end", fingerprint(archive.trailer)),
      noise_field("signature", fingerprint(archive.signing_block), signature_pass.name),
  };
  description.members.reserve(archive.entries.size());
  for (const Entry& entry : archive.entries) description.members.push_back(clean_path(entry.name));
  description.order_pass = order_pass.name;
  description.member_fields = [&zip](size_t i) {
    return entry_fields(zip.archive.entries[i], zip.contents[i].must_be_stored);
  };
  return description;
}

}  // namespace canon::zip
