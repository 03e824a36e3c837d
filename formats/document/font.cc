#include "formats/document/font.h"

#include <set>

#include "formats/codecs/codecs.h"
#include "support/bytes/splices.h"
#include "support/text/text.h"

namespace canon::font {
namespace {

constexpr u64 largest_font = 256 * mib;
constexpr u64 adjustment_offset = 8;
constexpr u64 woff_length_offset = 8;
constexpr u64 woff2_stream_size_offset = 20;

// Where a directory and the fields of its rows lie.
struct Rows {
  u64 count;
  u64 first;
  u64 size;
  u64 checksum;
  u64 offset;
  u64 stored_size;
  u64 length;
};
constexpr Rows sfnt_rows{4, 12, 16, 4, 8, 12, 12};
constexpr Rows woff_rows{12, 44, 20, 16, 4, 8, 12};
const Rows& rows_of(const Font& font) { return font.kind == Kind::woff ? woff_rows : sfnt_rows; }

u32 word_at(const Blob& bytes, u64 offset) { return load<u32>(bytes.read(offset, 4, "a field of the header"), 0, big); }

bool is_sfnt_version(std::string_view magic) { return is_one_of(magic, {{"\0\1\0\0", 4}, "OTTO", "true"}); }

// An empty signature table has only its eight bytes of header.
void add_table(Font& font, const std::string& tag, u64 offset, u64 stored_size, u64 length, SizeBudget& budget) {
  constexpr u64 longest = kib;
  font.is_signed = font.is_signed || (tag == "DSIG" && length > 8);
  if (!is_one_of(tag, {"head", "FFTM"}) || std::ranges::count(font.tables, offset, &Table::offset) > 0) return;
  if (length < (tag == "head" ? 54 : 28) || length > longest || (font.kind != Kind::woff2 && offset % 4 != 0))
    throw Unsupported(fmt::format("the font's {} table has an unusual size or place", tag));
  Blob content = (font.kind == Kind::woff2 ? font.stream : font.bytes).slice(offset, stored_size, "a table");
  if (stored_size < length) {
    const codecs::Decoded decoded = codecs::decode_zlib(content, budget, length);
    require(decoded.consumed == stored_size, "a table of the font has bytes after its data");
    content = decoded.content;
  }
  require(content.size() == length, "a table of the font has a false length");
  font.tables.push_back({tag, content.str(), content.str(), offset, stored_size});
}

void read_directory(Font& font, u64 start, SizeBudget& budget) {
  constexpr u64 most_tables = 256;
  const Rows& rows = rows_of(font);
  const u64 count = word_at(font.bytes, start + rows.count) >> 16U;
  if (count > most_tables) throw Unsupported("the font has more than 256 tables");
  const std::string all = font.bytes.read(start + rows.first, count * rows.size, "the directory");
  std::map<std::string, u64>& directory = font.directories.emplace_back();
  std::map<u64, u64> ranges{{start, start + rows.first + all.size()}};
  for (u64 at = 0; at < all.size(); at += rows.size) {
    const auto field = [&](u64 offset) -> u64 { return load<u32>(all, at + offset, big); };
    const std::string tag = all.substr(at, 4);
    require(directory.emplace(tag, start + rows.first + at).second, "the font has two tables with one tag");
    require_range(field(rows.offset), field(rows.stored_size), font.bytes.size(), "a table");
    if (field(rows.stored_size) > 0 &&
        !ranges.emplace(field(rows.offset), field(rows.offset) + field(rows.stored_size)).second)
      throw Unsupported("the font's tables overlap");
    add_table(font, tag, field(rows.offset), field(rows.stored_size), field(rows.length), budget);
  }
  if (std::ranges::adjacent_find(ranges, [](const auto& a, const auto& b) { return a.second > b.first; }) !=
      ranges.end())
    throw Unsupported("the font's tables overlap");
}

u64 take_base128(Cursor& cursor) {
  u64 value = 0;
  for (int count = 0; count < 5; ++count) {
    const auto byte = cursor.next<u8>();
    value = value << 7U | (byte & 0x7FU);
    if (byte < 0x80) return value;
  }
  throw Malformed("a length in the font's directory is too long");
}

void read_woff2(Font& font, SizeBudget& budget) {
  constexpr u64 header_size = 48;
  constexpr u8 own_tag = 63;
  const std::map<unsigned, std::string> known_tags{{1, "head"}, {10, "glyf"}, {11, "loca"}};
  const std::string head = font.bytes.head(64 * kib);
  Cursor cursor(head, "the directory", big);
  if (cursor.take(header_size).substr(4, 4) == "ttcf") throw Unsupported("the WOFF2 file holds a collection of fonts");
  std::vector<std::pair<std::string, u64>> tables;
  for (u64 count = load<u16>(head, woff_rows.count, big); count > 0; --count) {
    const auto flags = cursor.next<u8>();
    const unsigned index = flags & own_tag;
    std::string tag = known_tags.contains(index) ? known_tags.at(index) : "";
    if (index == own_tag) tag = cursor.take(4);
    u64 size = take_base128(cursor);
    // For the two tables of outlines, transformation 3 means none. For all others, 0 does.
    if (flags >> 6U != (is_one_of(tag, {"glyf", "loca"}) ? 3 : 0)) {
      size = take_base128(cursor);
      tag.clear();
    }
    tables.emplace_back(tag, size);
  }
  font.stream_offset = cursor.position();
  const Blob packed =
      font.bytes.slice(font.stream_offset, load<u32>(head, woff2_stream_size_offset, big), "the tables");
  const codecs::Decoded decoded = codecs::decode_brotli(packed, budget);
  require(packed.size() - decoded.consumed < 4 && packed.from(decoded.consumed).is_zero(),
          "the font has bytes after its tables");
  if (decoded.content.size() > largest_font)
    throw Unsupported("the font unpacks to more than 256 MiB, which is the limit");
  font.stream = decoded.content;
  u64 offset = 0;
  for (const auto& [tag, size] : tables) add_table(font, tag, std::exchange(offset, offset + size), size, size, budget);
}

u32 growth_of_sum(const Table& table) {
  u32 growth = 0;
  for (u64 at = 0; at + 4 <= table.bytes.size(); at += 4)
    growth += load<u32>(table.bytes, at, big) - load<u32>(table.old_bytes, at, big);
  return growth;
}

// A writer that computes no sums leaves zeros.
u32 grown(u32 sum, u32 growth) { return sum == 0 ? 0 : sum + growth; }

// The whole font's sum has each table's twice: in the table, and in the directory.
std::map<u64, std::string> with_adjustments(const Font& font, Splices& file) {
  std::map<u64, std::string> tables;
  for (const Table& table : font.tables) tables[table.offset] = table.bytes;
  std::set<u64> adjusted;
  const auto adjust = [&](const std::vector<const Table*>& own) {
    u32 growth = 0;
    for (const Table* table : own) growth -= 2 * growth_of_sum(*table);
    for (const Table* table : own) {
      if (table->tag != "head" || !adjusted.insert(table->offset).second) continue;
      store<u32>(tables[table->offset], adjustment_offset,
                 grown(load<u32>(table->bytes, adjustment_offset, big), growth), big);
    }
  };
  for (const std::map<std::string, u64>& directory : font.directories) {
    std::vector<const Table*> own;
    for (const Table& table : font.tables) {
      const auto row = directory.find(table.tag);
      if (row == directory.end() || word_at(font.bytes, row->second + rows_of(font).offset) != table.offset) continue;
      const u64 field = row->second + rows_of(font).checksum;
      file.overwrite_word(field, 4, grown(word_at(font.bytes, field), growth_of_sum(table)), big);
      own.push_back(&table);
    }
    adjust(own);
  }
  std::vector<const Table*> all;
  all.reserve(font.tables.size());
  for (const Table& table : font.tables) all.push_back(&table);
  if (font.kind == Kind::woff2) adjust(all);
  return tables;
}

// The fields of a WOFF file that hold an offset.
std::vector<u64> offset_fields(const Font& font) {
  const u64 metadata = font.kind == Kind::woff ? 24 : 28;
  std::vector<u64> fields{woff_length_offset, metadata, metadata + 12};  // The last is for the private data.
  for (const auto& directory : font.directories) {
    for (const auto& [tag, row] : directory) fields.push_back(row + woff_rows.offset);
  }
  return fields;
}

// Both kinds of WOFF pad each block to four bytes, but perhaps not the last.
void replace_block(const Font& font, Splices& file, u64 offset, u64 size, const Blob& with) {
  const u64 end = std::min(round_up(offset + size, 4), font.bytes.size());
  if (!font.bytes.slice(offset + size, end - offset - size).is_zero())
    throw Unsupported("the font has bytes between its tables");
  for (const u64 field : offset_fields(font)) {
    const u64 target = word_at(font.bytes, field);
    if (target > round_up(font.bytes.size(), 4) || (offset < target && target < end))
      throw Unsupported("an offset in the font points into a table, or past the end");
  }
  file.replace(offset, end - offset, Blob::join({with, Blob::zeros(padding_to(offset + with.size(), 4))}));
}

void follow_offsets(const Font& font, Splices& file) {
  const auto move = file.moves();
  for (const u64 field : offset_fields(font)) file.overwrite_word(field, 4, move(word_at(font.bytes, field)), big);
}

}  // namespace

bool has_magic(std::string_view head) {
  constexpr size_t smallest = 64;
  if (head.size() < smallest) return false;
  const std::string_view magic = head.substr(0, 4);
  if (magic == "ttcf") return head[4] == 0 && head[8] == 0;
  if (magic == "wOFF" || magic == "wOF2") return is_sfnt_version(head.substr(4, 4)) || head.substr(4, 4) == "ttcf";
  if (!is_sfnt_version(magic) || head[4] != 0) return false;
  for (u64 row = 0; row < load<u8>(head, 5) && fits(sfnt_rows.first + row * sfnt_rows.size, 4, head.size()); ++row) {
    if (head.substr(sfnt_rows.first + row * sfnt_rows.size, 4) == "head") return true;
  }
  return false;
}

Font read(const Blob& bytes, SizeBudget& budget) {
  constexpr u64 most_fonts = 256;
  const std::string magic = bytes.head(4);
  Font font{
      bytes, magic == "wOFF" ? Kind::woff : magic == "wOF2" ? Kind::woff2 : Kind::sfnt, {}, {}, false, {}, 0, false,
      {}};
  require(font.kind == Kind::sfnt || word_at(bytes, woff_length_offset) == bytes.size(),
          "the font's header gives a false length");
  if (font.kind == Kind::woff2) {
    read_woff2(font, budget);
  } else if (magic == "ttcf") {
    const u64 count = word_at(bytes, 8);
    if (count > most_fonts) throw Unsupported("the collection has more than 256 fonts");
    for (u64 i = 0; i < count; ++i) read_directory(font, word_at(bytes, 12 + 4 * i), budget);
    const u64 signature = 12 + 4 * count;
    font.is_signed = font.is_signed || (bytes.read(signature, 4) == "DSIG" && word_at(bytes, signature + 4) > 8);
  } else {
    read_directory(font, 0, budget);
  }
  return font;
}

Blob write(const Font& font) {
  if (!font.is_reencoded || font.tables.empty()) return font.bytes;
  Splices file;
  Splices stream;
  const std::map<u64, std::string> tables = with_adjustments(font, file);
  for (const Table& table : font.tables) {
    const std::string& bytes = tables.at(table.offset);
    if (font.kind != Kind::woff) {
      (font.kind == Kind::sfnt ? file : stream).overwrite(table.offset, bytes);
      continue;
    }
    // These few bytes are stored as they are, so that no compressor shows in the result.
    replace_block(font, file, table.offset, table.stored_size, Blob(bytes));
    file.overwrite_word(font.directories[0].at(table.tag) + woff_rows.stored_size, 4, bytes.size(), big);
  }
  if (font.kind == Kind::woff2) {
    const Blob content = stream.apply(font.stream);
    const Blob packed = font.level ? codecs::encode_brotli_font(content, *font.level) : codecs::store_brotli(content);
    replace_block(font, file, font.stream_offset, word_at(font.bytes, woff2_stream_size_offset), packed);
    file.overwrite_word(woff2_stream_size_offset, 4, packed.size(), big);
  }
  if (font.kind != Kind::sfnt) follow_offsets(font, file);
  return file.apply(font.bytes);
}

}  // namespace canon::font
