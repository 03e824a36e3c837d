#include "formats/archive/cpio.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <array>

#include "formats/archive/libarchive.h"
#include "support/bytes/spool.h"
#include "support/text/text.h"

namespace canon::cpio {
namespace {

constexpr std::array<std::string_view, 4> magics{"070701", "070702", "070707", "07070X"};
constexpr size_t magic_size = 6;
constexpr size_t longest_header = 110;
constexpr u64 shortest_entry = 16;
constexpr u64 longest_name = 64 * kib;

struct Sizes {
  u64 name = 0;
  u64 data = 0;
};

// Calls `field(value, digits)` for each number in the header, in order.
void for_each_field(auto& entry, Sizes& sizes, const auto& field) {
  if (entry.dialect == Dialect::stripped) return field(entry.index, 8);
  if (entry.dialect == Dialect::odc) {
    for (auto* value :
         {&entry.device_minor, &entry.inode, &entry.mode, &entry.uid, &entry.gid, &entry.links, &entry.special_minor}) {
      field(*value, 6);
    }
    field(entry.time, 11);
    field(sizes.name, 6);
    return field(sizes.data, 11);
  }
  for (auto* value : {&entry.inode, &entry.mode, &entry.uid, &entry.gid, &entry.links, &entry.time}) field(*value, 8);
  field(sizes.data, 8);
  for (auto* value : {&entry.device_major, &entry.device_minor, &entry.special_major, &entry.special_minor})
    field(*value, 8);
  field(sizes.name, 8);
  field(entry.checksum, 8);
}

bool is_stripped(const Entry& entry) { return entry.dialect == Dialect::stripped; }
u64 alignment_of(const Entry& entry) { return entry.dialect == Dialect::odc ? 1 : 4; }
u64 leading_zeros(const Blob& bytes) { return common_prefix(bytes, Blob::zeros(bytes.size())); }

Entry read_entry(const Blob& bytes, u64& at, const StrippedSize& stripped_size) {
  const std::string header = bytes.from(at).head(longest_header);
  require(header.size() >= magic_size, "truncated before the end of its cpio archive");
  Cursor cursor(header, "an entry header");
  const auto* magic = std::ranges::find(magics, cursor.take(magic_size));
  require(magic != magics.end(), "a cpio header is corrupt");
  Entry entry;
  entry.dialect = static_cast<Dialect>(magic - magics.begin());
  Sizes sizes;
  for_each_field(entry, sizes, [&](u64& value, size_t digits) {
    const std::optional<u64> number = parse_number(cursor.take(digits), entry.dialect == Dialect::odc ? 8 : 16);
    require(number.has_value(), "a cpio header is corrupt");
    value = number.value_or(0);
  });
  at += cursor.position();
  const auto take_aligned = [&](u64 size) {
    Blob taken = bytes.slice(at, size, "an entry's name or data");
    const u64 padding = padding_to(at + size, alignment_of(entry));
    if (!all_zero(bytes.read(at + size, padding, "an entry's padding")))
      throw Unsupported("the padding of a cpio entry holds data");
    at += size + padding;
    return taken;
  };
  require(sizes.name <= longest_name, "a cpio name is longer than 64 KiB");
  entry.name = take_aligned(sizes.name).str();
  if (entry.dialect == Dialect::stripped) {
    require(static_cast<bool>(stripped_size), "a stripped cpio header lies outside an rpm");
    sizes.data = stripped_size(entry.index);
  } else {
    require(entry.name.ends_with('\0'), "a cpio name has no end");
    entry.name.pop_back();
  }
  entry.data = take_aligned(sizes.data);
  return entry;
}

Archive read_archive(const Blob& bytes, SizeBudget& budget, const StrippedSize& stripped_size) {
  Archive archive;
  u64 at = 0;
  archive.entries = budget.collect_members<Entry>(bytes.size() / shortest_entry, [&](const auto& visit) {
    at = 0;
    while (until_nul((archive.end = read_entry(bytes, at, stripped_size)).name) != "TRAILER!!!")
      visit(std::move(archive.end));
  });
  archive.original_bytes = bytes.slice(0, at);
  archive.zeros_after = leading_zeros(bytes.from(at));
  return archive;
}

void write_entry(const Entry& entry, bool lower_case, BlobBuilder& out) {
  std::string header(magics.at(static_cast<size_t>(entry.dialect)));
  Sizes sizes{entry.name.size() + 1, entry.data.size()};
  for_each_field(entry, sizes, [&](u64 value, size_t digits) {
    std::string text = lower_case ? fmt::format("{:0{}x}", value, digits) : fmt::format("{:0{}X}", value, digits);
    if (entry.dialect == Dialect::odc) text = fmt::format("{:0{}o}", value, digits);
    if (text.size() > digits) throw Unsupported("a number would not fit its cpio header");
    header += text;
  });
  if (entry.dialect != Dialect::stripped) header.append(entry.name).push_back('\0');
  out.append(header);
  out.pad_to(alignment_of(entry));
  out.append(entry.data);
  out.pad_to(alignment_of(entry));
}

}  // namespace

bool has_magic(std::string_view head) {
  const size_t header_size = head.starts_with(magics[2]) ? 76 : longest_header;
  return head.size() > header_size && is_one_of(head.substr(0, magic_size), {magics[0], magics[1], magics[2]}) &&
         std::ranges::all_of(head.substr(0, header_size), is_hex_digit) && contains(head, '\0');
}

Sequence read(const Blob& bytes, SizeBudget& budget, const StrippedSize& stripped_size) {
  Sequence sequence{{}, bytes};
  for (bool more = true; more; more = has_magic(sequence.rest.head(kib))) {
    const Archive& archive = sequence.archives.emplace_back(read_archive(sequence.rest, budget, stripped_size));
    budget.check_members(sequence.archives.size() - 1);
    sequence.rest = sequence.rest.from(archive.original_bytes.size() + archive.zeros_after);
  }
  return sequence;
}

Blob write(const Archive& archive) {
  BlobBuilder out;
  for (const Entry& entry : archive.entries) write_entry(entry, archive.lower_case, out);
  write_entry(archive.end, archive.lower_case, out);
  Blob bytes = out.finish();
  // Only the case of the digits can be different without meaning something else.
  if (archive.original_bytes.size() == bytes.size() && std::ranges::none_of(archive.entries, is_stripped)) {
    const Archive original = read_archive(archive.original_bytes, SizeBudget::unlimited(), {});
    const auto same = [](Entry a, const Entry& b) {
      a.index = b.index;
      return a == b;
    };
    if (std::ranges::equal(original.entries, archive.entries, same) && original.end == archive.end)
      bytes = archive.original_bytes;
  }
  return Blob::join({bytes, Blob::zeros(archive.zeros_after)});
}

Blob write(const Sequence& sequence) {
  std::vector<Blob> pieces;
  pieces.reserve(sequence.archives.size() + 1);
  for (const Archive& archive : sequence.archives) pieces.push_back(write(archive));
  pieces.push_back(sequence.rest);
  return Blob::join(pieces);
}

void confirm_listing(const Archive& archive, const Blob& written) {
  if (std::ranges::any_of(archive.entries, is_stripped)) return;
  std::vector<libarchive::Expected> expected;
  expected.reserve(archive.entries.size());
  for (const Entry& entry : archive.entries)
    expected.push_back({until_nul(entry.name), S_ISREG(entry.mode) ? std::optional(entry.data.size()) : std::nullopt});
  libarchive::confirm(written, libarchive::Kind::cpio, expected);
}

}  // namespace canon::cpio
