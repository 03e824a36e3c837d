#include <sys/stat.h>

#include <algorithm>

#include "formats/archive/libarchive.h"
#include "formats/archive/zip/records.h"
#include "formats/archive/zip/zip.h"

namespace canon::zip {
namespace {

constexpr u16 zip64_version = 45;

void append_extra(std::string& bytes, u16 id, std::string_view data) {
  append<u16>(bytes, id);
  append<u16>(bytes, data.size());
  bytes += data;
}

std::string extras_of(const Header& header, std::string_view zip64) {
  std::string bytes;
  if (!zip64.empty()) append_extra(bytes, zip64_id, zip64);
  for (const Extra& extra : header.extras) append_extra(bytes, extra.id, extra.data);
  return bytes;
}

bool has_wide_sizes(const Entry& entry) { return std::max(entry.size, entry.packed.size()) >= UINT32_MAX; }

std::string wide_sizes(const Entry& entry) {
  std::string bytes;
  if (!has_wide_sizes(entry)) return bytes;
  append<u64>(bytes, entry.size);
  append<u64>(bytes, entry.packed.size());
  return bytes;
}

void append_shared_fields(std::string& bytes, const Entry& entry, const Header& header, size_t extras_size,
                          bool is_zip64) {
  if (extras_size > UINT16_MAX) throw Unsupported("the extra fields of " + entry.name + " are too large");
  append<u16>(bytes, is_zip64 ? std::max(header.version_needed, zip64_version) : header.version_needed);
  append<u16>(bytes, header.flags & ~u64{descriptor_flag});
  append<u16>(bytes, entry.method);
  append<u32>(bytes, header.dos_time);
  append<u32>(bytes, entry.crc);
  append<u32>(bytes, has_wide_sizes(entry) ? UINT32_MAX : entry.packed.size());
  append<u32>(bytes, has_wide_sizes(entry) ? UINT32_MAX : entry.size);
  append<u16>(bytes, entry.name.size());
  append<u16>(bytes, extras_size);
}

void append_local_header(std::string& bytes, const Entry& entry, u64 position) {
  std::string extras = extras_of(entry.local, wide_sizes(entry));
  if (entry.alignment > 0) {
    if (!entry.local.stray_bytes.empty())
      throw Unsupported("the aligned entry " + entry.name + " has stray bytes in its header");
    constexpr u64 field_size = 6;
    std::string data;
    append<u16>(data, entry.alignment);
    position += local_size + entry.name.size() + extras.size() + field_size;
    data.append(padding_to(position, entry.alignment), '\0');
    append_extra(extras, alignment_id, data);
  }
  extras += entry.local.stray_bytes;
  bytes += local_magic;
  append_shared_fields(bytes, entry, entry.local, extras.size(), has_wide_sizes(entry));
  bytes.append(entry.name).append(extras);
}

void append_central_header(std::string& bytes, const Entry& entry, u64 offset) {
  std::string zip64 = wide_sizes(entry);
  if (offset >= UINT32_MAX) append<u64>(zip64, offset);
  const std::string extras = extras_of(entry.central, zip64) + entry.central.stray_bytes;
  bytes += central_magic;
  append<u8>(bytes, entry.version_made_by);
  append<u8>(bytes, entry.system);
  append_shared_fields(bytes, entry, entry.central, extras.size(), !zip64.empty());
  append<u16>(bytes, entry.comment.size());
  append<u16>(bytes, 0);
  append<u16>(bytes, entry.internal_attributes);
  append<u32>(bytes, entry.external_attributes);
  append<u32>(bytes, std::min<u64>(offset, UINT32_MAX));
  bytes.append(entry.name).append(extras).append(entry.comment);
}

std::string end_records(u64 count, u64 size, u64 offset, std::string_view comment) {
  std::string bytes;
  if (count >= UINT16_MAX || std::max(size, offset) >= UINT32_MAX) {
    bytes += end64_magic;
    append<u64>(bytes, end64_size - 12);
    append<u16>(bytes, zip64_version);
    append<u16>(bytes, zip64_version);
    for (const u64 value : {u64{0}, count, count, size, offset}) append<u64>(bytes, value);
    bytes += locator_magic;
    append<u32>(bytes, 0);
    append<u64>(bytes, offset + size);
    append<u32>(bytes, 1);
  }
  bytes += end_magic;
  for (const u64 value : {u64{0}, u64{0}, count, count}) append<u16>(bytes, std::min<u64>(value, UINT16_MAX));
  for (const u64 value : {size, offset}) append<u32>(bytes, std::min<u64>(value, UINT32_MAX));
  append<u16>(bytes, comment.size());
  return bytes.append(comment);
}

bool is_unchanged(const Archive& archive) {
  if (archive.original_bytes.empty()) return false;
  const Archive old = read(archive.original_bytes);
  return old.entries == archive.entries && old.signing_block == archive.signing_block && old.prefix == archive.prefix &&
         old.comment == archive.comment && old.trailer == archive.trailer;
}

}  // namespace

Blob write(const Archive& archive) {
  if (is_unchanged(archive)) return archive.original_bytes;
  const u64 base = archive.offsets_count_prefix ? 0 : archive.prefix.size();
  BlobBuilder out;
  Spool directory;
  std::string header;
  out.append(archive.prefix);
  for (const Entry& entry : archive.entries) {
    header.clear();
    append_central_header(header, entry, out.size() - base);
    directory.write(header);
    header.clear();
    append_local_header(header, entry, out.size());
    out.append(header);
    out.append(entry.packed);
  }
  out.append(archive.signing_block);
  const std::string end = end_records(archive.entries.size(), directory.size(), out.size() - base, archive.comment);
  out.append(directory.finish());
  out.append(end);
  out.append(archive.trailer);
  return out.finish();
}

// libarchive looks for the end record in the last 16 KiB only, and may miss it behind a long comment.
void confirm_listing(const Archive& archive, const Blob& written) {
  std::vector<libarchive::Expected> expected;
  expected.reserve(archive.entries.size());
  for (const Entry& entry : archive.entries) {
    expected.push_back({entry.name, S_ISREG(entry.mode()) ? std::optional(entry.size) : std::nullopt});
  }
  const Blob body = written.slice(0, written.size() - archive.trailer.size() - archive.comment.size());
  libarchive::confirm(body.from(archive.offsets_count_prefix ? 0 : archive.prefix.size()), libarchive::Kind::zip,
                      expected);
}

}  // namespace canon::zip
