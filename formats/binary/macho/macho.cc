#include "formats/binary/macho/macho.h"

#include <unordered_map>

#include "support/bytes/splices.h"
#include "support/bytes/spool.h"
#include "support/text/text.h"

namespace canon::macho {
namespace {

constexpr u32 thin_magic = 0xFEEDFACE;  // The 64-bit one is the next number.
constexpr u32 fat_magic = 0xCAFEBABE;
constexpr u64 fat_row_size = 20;

u64 big_word(const Blob& bytes, u64 offset) {
  return load<u32>(bytes.read(offset, 4, "a field of the signature"), 0, big);
}

bool is_thin(std::string_view head, std::endian order) { return (load<u32>(head, 0, order) & ~1U) == thin_magic; }

CodeDirectory read_code_directory(Slice& slice, u64 offset, u64 signature_start) {
  constexpr u64 resources_slot = 3;
  constexpr std::array hashes{Hash::sha1, Hash::sha256, Hash::sha256, Hash::sha384};
  const std::string header = slice.bytes.read(offset, 40, "a code directory");
  const auto word = [&](u64 at) -> u64 { return load<u32>(header, at, big); };
  const u64 type = load<u8>(header, 37);
  const u64 page_bits = load<u8>(header, 39);
  if (word(0) != 0xFADE0C02 || type == 0 || type > hashes.size() || page_bits < 12 || page_bits > 30)
    throw Unsupported("the code signature is of an unknown kind");
  const CodeDirectory directory{
      offset, offset + word(16), word(28), u64{1} << page_bits, word(32), hashes.at(type - 1), load<u8>(header, 36)};
  require(directory.limit == signature_start && directory.hash_size > 0 &&
              directory.hash_size <= digest_size(directory.hash) &&
              directory.page_count == round_up(directory.limit, directory.page_size) / directory.page_size &&
              word(16) >= header.size() && fits(word(16), directory.page_count * directory.hash_size, word(4)),
          "the code signature does not cover the file");
  require_range(offset, word(4), slice.bytes.size(), "a code directory");
  slice.seals_resources =
      slice.seals_resources ||
      (word(24) >= resources_slot &&
       !slice.bytes.slice(directory.hashes - resources_slot * directory.hash_size, directory.hash_size).is_zero());
  return directory;
}

// An index of blobs. Slot 0 and those from 0x1000 hold code directories, and 0x10000 the certificates.
void read_signature(Slice& slice) {
  constexpr u64 most_blobs = 16;
  const u64 start = slice.field(slice.signature + 8);
  if (big_word(slice.bytes, start) != 0xFADE0CC0 || big_word(slice.bytes, start + 8) > most_blobs)
    throw Unsupported("the code signature is of an unknown kind");
  for (u64 i = 0; i < big_word(slice.bytes, start + 8); ++i) {
    const u64 slot = big_word(slice.bytes, start + 12 + 8 * i);
    const u64 offset = start + big_word(slice.bytes, start + 16 + 8 * i);
    if (slot == 0 || (slot >= 0x1000 && slot < 0x1005))
      slice.directories.push_back(read_code_directory(slice, offset, start));
    if (slot == 0x10000 && big_word(slice.bytes, offset + 4) > 8) slice.has_certificate = true;
  }
}

// The signature that a linker writes: one code directory, with the hashes at its end.
Blob resized_signature(const Slice& slice, u64 limit) {
  const u64 start = slice.field(slice.signature + 8);
  if (big_word(slice.bytes, start + 8) != 1 || slice.directories.size() != 1)
    throw Unsupported("the file has been signed again after linking, and cannot change its size");
  const CodeDirectory& directory = slice.directories[0];
  if (!slice.bytes.from(directory.hashes + directory.page_count * directory.hash_size).is_zero())
    throw Unsupported("the code signature has bytes after its hashes");
  std::string bytes = slice.bytes.read(start, directory.hashes - start);
  const u64 pages = round_up(limit, directory.page_size) / directory.page_size;
  const u64 own = directory.offset - start;
  bytes.append(pages * directory.hash_size, '\0');
  store<u32>(bytes, 4, bytes.size(), big);
  store<u32>(bytes, own + 4, bytes.size() - own, big);
  store<u32>(bytes, own + 28, pages, big);
  store<u32>(bytes, own + 32, limit, big);
  return Blob(std::move(bytes));
}

}  // namespace

// A Java class has the fat magic too, and then a version of at least 45.
bool has_magic(std::string_view head) {
  constexpr u32 most_slices = 20;
  if (head.size() < 32) return false;
  return is_thin(head, little) || is_thin(head, big) ||
         (load<u32>(head, 0, big) == fat_magic && load<u32>(head, 4, big) > 0 &&
          load<u32>(head, 4, big) <= most_slices);
}

Slice read_slice(const Blob& bytes) {
  Slice slice;
  slice.bytes = bytes;
  const std::string header = bytes.read(0, 28, "the header");
  slice.order = is_thin(header, little) ? little : big;
  if (!is_thin(header, slice.order)) throw Unsupported("the fat file holds something other than Mach-O");
  slice.word_size = (slice.field(0) & 1U) != 0 ? 8 : 4;
  const u64 first = 24 + slice.word_size;
  const std::string commands = bytes.read(first, slice.field(20), "the load commands");
  Cursor cursor(commands, "a load command", slice.order);
  for (u64 count = slice.field(16); count > 0; --count) {
    const u64 offset = first + cursor.position();
    const auto kind = cursor.next<u32>();
    const auto size = cursor.next<u32>();
    require(size >= 8, "a load command is too short");
    const std::string_view body = cursor.take(size - 8);
    if (kind == 0x1B && body.size() == uuid_size) slice.uuid = offset;
    if (kind == 0x2 && body.size() == 16) slice.symbol_table = offset;
    if (kind == 0x1D && body.size() == 8) slice.signature = offset;
    if (kind == (slice.word_size == 8 ? 0x19 : 0x1) && body.size() >= 48 && until_nul(body) == "__LINKEDIT")
      slice.link_edit = offset;
  }
  if (slice.signature != 0) read_signature(slice);
  return slice;
}

File read(const Blob& bytes) {
  File file{bytes, {}, big_word(bytes, 0) == fat_magic};
  if (!file.is_fat) file.slices.push_back(read_slice(bytes));
  u64 end = file.is_fat ? 8 + fat_row_size * big_word(bytes, 4) : bytes.size();
  for (u64 row = 8; file.is_fat && file.slices.size() < big_word(bytes, 4); row += fat_row_size) {
    const u64 offset = big_word(bytes, row + 8);
    const u64 alignment_bits = big_word(bytes, row + 16);
    file.slices.push_back(read_slice(bytes.slice(offset, big_word(bytes, row + 12), "a slice")));
    if (alignment_bits > 16 || offset != round_up(end, u64{1} << alignment_bits) ||
        !bytes.slice(end, offset - end).is_zero())
      throw Unsupported("the fat file has something between its slices");
    end = offset + file.slices.back().bytes.size();
  }
  if (end != bytes.size()) throw Unsupported("the fat file has bytes after its last slice");
  return file;
}

Blob write(const File& file) {
  if (!file.is_fat) return file.slices[0].bytes;
  std::string header = file.bytes.read(0, 8 + fat_row_size * file.slices.size());
  BlobBuilder out;
  out.append(header);
  u64 row = 8;
  for (const Slice& slice : file.slices) {
    out.pad_to(u64{1} << load<u32>(header, row + 16, big));
    store<u32>(header, row + 8, out.size(), big);
    store<u32>(header, row + 12, slice.bytes.size(), big);
    out.append(slice.bytes);
    row += fat_row_size;
  }
  return out.finish().patched(0, std::move(header));
}

std::vector<Symbol> read_symbols(const Slice& slice, std::string& strings) {
  if (slice.symbol_table == 0) return {};
  const u64 start = slice.field(slice.symbol_table + 8);
  const u64 width = 8 + slice.word_size;
  const std::string rows = slice.bytes.read(start, width * slice.field(slice.symbol_table + 12), "the symbol table");
  strings =
      slice.bytes.read(slice.field(slice.symbol_table + 16), slice.field(slice.symbol_table + 20), "the string table");
  if (!rows.empty() && start < 24 + slice.word_size + slice.field(20))
    throw Unsupported("the symbols lie among the load commands");
  std::vector<Symbol> symbols;
  u64 total = 0;
  for (u64 at = 0; at < rows.size(); at += width) {
    const auto name = load<u32>(rows, at, slice.order);
    symbols.push_back({start + at, load<u8>(rows, at + 4), name == 0 ? "" : string_at(strings, name)});
    total += symbols.back().name.size();
    if (total > 16 * strings.size() + mib) throw Unsupported("the symbols' names overlap too much");
  }
  return symbols;
}

Slice with_names(const Slice& slice, const std::vector<Symbol>& symbols, const std::vector<std::string>& names) {
  constexpr u64 largest_page = 16 * kib;
  const u64 start = slice.field(slice.symbol_table + 16);
  const u64 end = start + slice.field(slice.symbol_table + 20);
  const u64 next = slice.signature != 0 ? slice.field(slice.signature + 8) : slice.bytes.size();
  const u64 sizes = slice.link_edit + 24 + slice.word_size;  // in memory, and then the offset and the size in the file
  if (slice.link_edit == 0 || end > next || next - end >= 16 || !slice.bytes.slice(end, next - end).is_zero() ||
      slice.field(sizes + slice.word_size, slice.word_size) > start)
    throw Unsupported("the symbols' names do not lie at the end of the file");
  Splices file;
  std::string table(" \0", 2);
  std::unordered_map<std::string_view, u64> offsets{{"", 1}};
  for (size_t i = 0; i < symbols.size(); ++i) {
    constexpr u8 indirect = 0xA;  // Its value is the offset of another name.
    if ((symbols[i].type & 0xEEU) == indirect) throw Unsupported("the file has indirect symbols");
    if (slice.field(symbols[i].offset) == 0) continue;
    const auto [place, is_new] = offsets.try_emplace(names[i], table.size());
    if (is_new) table.append(names[i]).push_back('\0');
    file.overwrite_word(symbols[i].offset, 4, place->second, slice.order);
  }
  table.append(padding_to(start + table.size(), 16), '\0');
  file.overwrite_word(slice.symbol_table + 20, 4, table.size(), slice.order);
  const u64 limit = start + table.size();
  const Blob signature = slice.signature != 0 ? resized_signature(slice, limit) : Blob();
  if (slice.signature != 0) {
    file.overwrite_word(slice.signature + 8, 4, limit, slice.order);
    file.overwrite_word(slice.signature + 12, 4, signature.size(), slice.order);
  }
  const u64 segment_size = limit + signature.size() - slice.field(sizes + slice.word_size, slice.word_size);
  file.overwrite_word(sizes, slice.word_size, round_up(segment_size, largest_page), slice.order);
  file.overwrite_word(sizes + 2 * slice.word_size, slice.word_size, segment_size, slice.order);
  file.replace(start, slice.bytes.size() - start, Blob::join({Blob(std::move(table)), signature}));
  return read_slice(file.apply(slice.bytes));
}

std::string true_hashes(const Slice& slice, const CodeDirectory& directory) {
  std::string hashes;
  for (u64 at = 0; at < directory.limit; at += directory.page_size) {
    const Blob page = slice.bytes.slice(at, std::min(directory.page_size, directory.limit - at));
    hashes += digest(directory.hash, page).substr(0, directory.hash_size);
  }
  return hashes;
}

}  // namespace canon::macho
