#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "formats/archive/zip/records.h"
#include "formats/archive/zip/zip.h"
#include "support/permute.h"

namespace canon::zip {
namespace {

constexpr u16 encrypted_flag = 1;
constexpr u64 largest_directory = gib;

std::optional<u64> find_end_record(const Blob& bytes, u16 longest_comment, bool allow_trailer) {
  const u64 start = bytes.size() - std::min(bytes.size(), end_size + longest_comment);
  const std::string tail = bytes.from(start).str();
  std::optional<u64> before_trailer;
  for (size_t at = tail.size(); at > 0 && (at = tail.rfind(end_magic, at - 1)) != std::string::npos;) {
    if (!fits(at, end_size, tail.size())) continue;
    const u64 end = at + end_size + load<u16>(tail, at + end_size - 2);
    if (end == tail.size()) return start + at;
    if (end < tail.size() && allow_trailer && !before_trailer) before_trailer = start + at;
  }
  return before_trailer;
}

struct CentralDirectory {
  u64 count;
  u64 size;
  u64 stated_offset;
  u64 end;  // where it really ends
};

CentralDirectory read_end_records(const Blob& bytes, Archive& archive) {
  const std::optional<u64> found =
      has_end_record(bytes, 0) ? bytes.size() - end_size : find_end_record(bytes, UINT16_MAX, true);
  if (!found) throw Malformed("the zip is truncated: it has no end record");
  const u64 at = *found;
  const std::string end = bytes.read(at, end_size, "the end record");
  archive.comment = bytes.read(at + end_size, load<u16>(end, 20), "the comment");
  archive.trailer = bytes.from(at + end_size + archive.comment.size());
  CentralDirectory directory{load<u16>(end, 10), load<u32>(end, 12), load<u32>(end, 16), at};
  bool is_split = load<u32>(end, 4) != 0 || load<u16>(end, 8) != directory.count;
  if (at >= locator_size + end64_size && bytes.read(at - locator_size, 4) == locator_magic) {
    const u64 at64 = at - locator_size - end64_size;
    const std::string end64 = bytes.read(at64, end64_size, "the zip64 end record");
    if (!end64.starts_with(end64_magic)) throw Unsupported("the zip64 end record has extensions");
    const CentralDirectory wide{load<u64>(end64, 32), load<u64>(end64, 40), load<u64>(end64, 48), at64};
    const auto agrees = [](u64 narrow, u64 value, u64 most) { return narrow == value || narrow == most; };
    require(agrees(directory.count, wide.count, UINT16_MAX) && agrees(directory.size, wide.size, UINT32_MAX) &&
                agrees(directory.stated_offset, wide.stated_offset, UINT32_MAX),
            "the zip's two end records disagree");
    directory = wide;
    is_split = load<u64>(end64, 16) != 0 || load<u64>(end64, 24) != directory.count;
  }
  if (is_split) throw Unsupported("the end record marks this file as one part of a split zip");
  require(fits(directory.stated_offset, directory.size, directory.end), "the zip's directory is out of range");
  if (directory.size > largest_directory) throw Unsupported("the zip's central directory is larger than 1 GiB");
  return directory;
}

// Where an entry lies. That only matters while the archive is read.
struct Located {
  u64 offset = 0;
  u64 packed_size = 0;
  u64 data_offset = 0;
  u64 padding = 0;
};

// A number in `wide` whose bits are all set has its real value in the zip64 field.
void read_extras(std::string_view bytes, Header& header, Entry& entry, Located& located,
                 std::initializer_list<u64*> wide) {
  const size_t final_zeros = bytes.size() - (bytes.find_last_not_of('\0') + 1);
  while (bytes.size() >= 4 && bytes.size() > final_zeros && fits(4, load<u16>(bytes, 2), bytes.size())) {
    const auto id = load<u16>(bytes, 0);
    const std::string_view data = bytes.substr(4, load<u16>(bytes, 2));
    bytes.remove_prefix(4 + data.size());
    if (id == zip64_id) {
      Cursor numbers(data, "a zip64 extra field");
      for (u64* value : wide) {
        if (*value == UINT32_MAX) *value = numbers.next<u64>();
      }
    } else if (id == alignment_id && data.size() >= 2 && all_zero(data.substr(2))) {
      entry.alignment = load<u16>(data, 0);
    } else if (id != 0 || !data.empty()) {
      header.extras.push_back({id, std::string(data)});
    }
  }
  if (all_zero(bytes)) {
    located.padding = bytes.size();
  } else {
    header.stray_bytes = bytes;
  }
}

Entry read_central_header(Cursor& cursor, Located& located) {
  require(cursor.take(4) == central_magic, "the zip's directory is corrupt");
  Entry entry;
  entry.version_made_by = cursor.next<u8>();
  entry.system = cursor.next<u8>();
  entry.central.version_needed = cursor.next<u16>();
  entry.central.flags = cursor.next<u16>();
  entry.method = cursor.next<u16>();
  entry.central.dos_time = cursor.next<u32>();
  entry.crc = cursor.next<u32>();
  located.packed_size = cursor.next<u32>();
  entry.size = cursor.next<u32>();
  const auto name_size = cursor.next<u16>();
  const auto extra_size = cursor.next<u16>();
  const auto comment_size = cursor.next<u16>();
  const auto disk = cursor.next<u16>();
  require(disk == 0 || disk == UINT16_MAX, "an entry lies on another disk");
  entry.internal_attributes = cursor.next<u16>();
  entry.external_attributes = cursor.next<u32>();
  located.offset = cursor.next<u32>();
  entry.name = cursor.take(name_size);
  read_extras(cursor.take(extra_size), entry.central, entry, located,
              {&entry.size, &located.packed_size, &located.offset});
  entry.comment = cursor.take(comment_size);
  if ((entry.central.flags & encrypted_flag) != 0) throw Unsupported(entry.name + " is encrypted");
  return entry;
}

// A writer that cannot seek puts the CRC and sizes after the data, in one of four layouts.
u64 descriptor_size(const Blob& rest, const Entry& entry, const Located& located) {
  const std::string bytes = rest.head(24);
  for (const size_t width : {8U, 4U}) {
    for (const std::string_view magic : {descriptor_magic, std::string_view()}) {
      std::string expected(magic);
      append<u32>(expected, entry.crc);
      append_word(expected, width, located.packed_size, little);
      append_word(expected, width, entry.size, little);
      if (bytes.starts_with(expected)) return expected.size();
    }
  }
  throw Malformed("the data descriptor of " + entry.name + " does not match the directory");
}

// Returns where the entry ends.
u64 read_local_header(const Blob& bytes, Entry& entry, Located& located) {
  const std::string fixed = bytes.read(located.offset, local_size, "a local header");
  if (!fixed.starts_with(local_magic)) throw Malformed("the header of " + entry.name + " is missing");
  entry.local.version_needed = load<u16>(fixed, 4);
  entry.local.flags = load<u16>(fixed, 6);
  entry.local.dos_time = load<u32>(fixed, 10);
  u64 packed_size = load<u32>(fixed, 18);
  u64 size = load<u32>(fixed, 22);
  const auto name_size = load<u16>(fixed, 26);
  const std::string rest =
      bytes.read(located.offset + local_size, u64{name_size} + load<u16>(fixed, 28), "a local header");
  read_extras(std::string_view(rest).substr(name_size), entry.local, entry, located, {&size, &packed_size});
  const bool has_descriptor = (entry.local.flags & descriptor_flag) != 0;
  const auto agrees = [&](u64 local, u64 central) { return local == central || (has_descriptor && local == 0); };
  if (rest.compare(0, name_size, entry.name) != 0 || load<u16>(fixed, 8) != entry.method ||
      (entry.local.flags & encrypted_flag) != 0 || !agrees(load<u32>(fixed, 14), entry.crc) ||
      !agrees(size, entry.size) || (!agrees(packed_size, located.packed_size) && !has_descriptor)) {
    throw Malformed("the header of " + entry.name + " does not match the directory");
  }
  located.data_offset = located.offset + local_size + rest.size();
  entry.packed = bytes.slice(located.data_offset, located.packed_size, "an entry's data");
  const u64 end = located.data_offset + located.packed_size;
  return end + (has_descriptor ? descriptor_size(bytes.from(end), entry, located) : 0);
}

// Old versions of zipalign pad with zeros, and do not record the alignment.
void infer_alignment(std::vector<Entry>& entries, const std::vector<Located>& places) {
  constexpr u64 usual = 4;
  constexpr u64 largest = 32 * kib;
  constexpr u64 page = 16 * kib;
  const auto is_mapped = [](const Entry& entry) { return entry.method == stored && !entry.name.ends_with('/'); };
  bool is_padded = false;
  u64 offsets = largest;
  u64 most_padding = 0;
  for (size_t i = 0; i < entries.size(); ++i) {
    if (!is_mapped(entries[i])) continue;
    is_padded = is_padded || places[i].padding > 0;
    if (entries[i].name.ends_with(".so")) continue;
    offsets |= places[i].data_offset;
    most_padding = std::max(most_padding, places[i].padding);
  }
  if (!is_padded) return;
  const u64 common = most_padding < usual ? usual : std::max(usual, offsets & (~offsets + 1));
  for (Entry& entry : entries) {
    if (!is_mapped(entry) || entry.alignment != 0) continue;
    entry.alignment = static_cast<u16>(entry.name.ends_with(".so") ? std::max(common, page) : common);
  }
}

// Readers disagree on which of two entries of one name wins, once the two orders differ.
void sort_by_offset(std::vector<Entry>& entries, std::vector<Located>& places) {
  if (std::ranges::is_sorted(places, {}, &Located::offset)) return;
  std::unordered_set<std::string_view> names;
  for (const Entry& entry : entries) {
    if (!names.insert(entry.name).second) throw Unsupported(entry.name + " occurs twice, in no clear order");
  }
  std::vector<size_t> order(places.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return places[i].offset; });
  permute(entries, order);
  permute(places, order);
}

bool is_signing_block(const Blob& gap) {
  constexpr std::string_view magic = "APK Sig Block 42";
  constexpr u64 footer = 8 + magic.size();
  if (gap.size() < footer + 8 || gap.from(gap.size() - magic.size()).str() != magic) return false;
  const u64 size = load<u64>(gap.read(gap.size() - footer, 8), 0);
  return size <= gap.size() - 8 && gap.slice(0, gap.size() - 8 - size).is_zero();
}

}  // namespace

bool has_magic(std::string_view head) {
  return head.starts_with(local_magic) || head.starts_with(end_magic) || head.starts_with({"JM\1\0PK", 6});
}

bool has_end_record(const Blob& bytes, u16 longest_comment) {
  return find_end_record(bytes, longest_comment, false).has_value();
}

bool directory_mentions(const Blob& bytes, std::string_view text) {
  Archive archive;
  const CentralDirectory directory = read_end_records(bytes, archive);
  return bytes.read(directory.end - directory.size, directory.size, "the central directory").find(text) !=
         std::string::npos;
}

Archive read(const Blob& bytes, SizeBudget& budget) {
  Archive archive;
  archive.original_bytes = bytes;
  const CentralDirectory directory = read_end_records(bytes, archive);
  const u64 directory_start = directory.end - directory.size;
  const u64 base = directory_start - directory.stated_offset;
  budget.expect_members(directory.count);
  const Blob listing = bytes.slice(directory_start, directory.size, "the central directory").loaded();
  std::vector<Located> all;
  archive.entries = budget.collect_members<Entry>(directory.size / central_size, [&](const auto& visit) {
    all.clear();
    for (Cursor cursor(listing.view(), "a header in the central directory"); !cursor.done();)
      visit(read_central_header(cursor, all.emplace_back()));
  });
  for (Located& one : all) {
    require(one.offset < directory.stated_offset, "an entry's offset is out of range");
    one.offset += base;
  }
  // Writers from before zip64 let the count wrap around or saturate.
  require(all.size() == directory.count || (all.size() > UINT16_MAX && directory.count <= UINT16_MAX),
          "the zip's directory has another number of entries than it says");
  sort_by_offset(archive.entries, all);

  const Blob body = bytes.slice(0, directory_start);
  u64 at = all.empty() ? directory_start : all[0].offset;
  archive.prefix = bytes.slice(0, at, "the first entry");
  archive.offsets_count_prefix = base == 0;
  require(archive.prefix.head(4) != local_magic, "the zip is truncated, or has entries that it does not list");
  if (base != 0 && base != at)
    throw Unsupported("the zip's offsets count from the middle of the launcher in front of it");
  for (size_t i = 0; i < all.size(); ++i) {
    Entry& entry = archive.entries[i];
    require(all[i].offset >= at, "the zip's entries overlap");
    if (all[i].offset > at) throw Unsupported(fmt::format("the zip has unlisted bytes before {}", entry.name));
    at = read_local_header(body, entry, all[i]);
  }
  archive.signing_block = body.from(at);
  if (!archive.signing_block.empty() && !is_signing_block(archive.signing_block)) {
    throw Unsupported("the zip has unlisted bytes before its central directory");
  }
  infer_alignment(archive.entries, all);
  return archive;
}

}  // namespace canon::zip
