#include "formats/codecs/gzip.h"

#include <algorithm>

#include "formats/codecs/codecs.h"
#include "support/digest.h"

namespace canon::gzip {
namespace {

constexpr std::string_view magic = "\x1F\x8B\x08";
constexpr u8 text_flag = 1;
constexpr u8 crc_flag = 2;
constexpr u8 extra_flag = 4;
constexpr u8 name_flag = 8;
constexpr u8 comment_flag = 16;
constexpr u8 reserved_flags = 0xE0;
constexpr u64 footer_size = 8;

std::string read_terminated(const Blob& bytes, u64& at) {
  for (u64 window = 256; window <= mib; window *= 16) {
    const std::string text = bytes.from(at).head(window);
    const size_t end = text.find('\0');
    if (end == std::string::npos) continue;
    at += end + 1;
    return text.substr(0, end);
  }
  throw Malformed("the gzip header is truncated");
}

Header read_header(const Blob& bytes, u64& at) {
  const u64 start = at;
  const std::string fixed = bytes.read(at, 10, "the header");
  at += fixed.size();
  const u8 flags = load<u8>(fixed, 3);
  require((flags & reserved_flags) == 0, "the gzip header has unknown flags");
  Header header;
  header.time = load<u32>(fixed, 4);
  header.level_hint = load<u8>(fixed, 8);
  header.system = load<u8>(fixed, 9);
  header.is_text = (flags & text_flag) != 0;
  header.has_crc = (flags & crc_flag) != 0;
  if ((flags & extra_flag) != 0) {
    header.extra = bytes.read(at + 2, load<u16>(bytes.read(at, 2, "the header"), 0), "the extra field");
    at += 2 + header.extra->size();
  }
  if ((flags & name_flag) != 0) header.name = read_terminated(bytes, at);
  if ((flags & comment_flag) != 0) header.comment = read_terminated(bytes, at);
  if (header.has_crc) {
    const auto actual = static_cast<u16>(crc32_of(bytes.slice(start, at - start)));
    require(load<u16>(bytes.read(at, 2, "the header"), 0) == actual, "the gzip header's CRC does not match");
    at += 2;
  }
  return header;
}

std::string write_header(const Header& header) {
  const auto flag = [](bool set, u8 bit) { return set ? bit : 0U; };
  std::string bytes(magic);
  append<u8>(bytes, flag(header.is_text, text_flag) | flag(header.has_crc, crc_flag) |
                        flag(header.extra.has_value(), extra_flag) | flag(header.name.has_value(), name_flag) |
                        flag(header.comment.has_value(), comment_flag));
  append<u32>(bytes, header.time);
  append<u8>(bytes, header.level_hint);
  append<u8>(bytes, header.system);
  if (header.extra) {
    append<u16>(bytes, header.extra->size());
    bytes += *header.extra;
  }
  if (header.name) bytes += *header.name + '\0';
  if (header.comment) bytes += *header.comment + '\0';
  if (header.has_crc) append<u16>(bytes, crc32_of(bytes));
  return bytes;
}

std::string footer_for(const Blob& content) {
  std::string footer;
  append<u32>(footer, crc32_of(content));
  append<u32>(footer, content.size());
  return footer;
}

}  // namespace

bool has_magic(std::string_view head) { return head.starts_with(magic); }

File read(const Blob& bytes, SizeBudget& budget) {
  require(has_magic(bytes.head(magic.size())), "not a gzip file");
  File file;
  std::vector<Blob> contents;
  // The last four bytes are the size when there is one member, as there nearly always is.
  std::optional<u64> likely_size =
      load<u32>(bytes.read(bytes.size() - std::min<u64>(bytes.size(), 4), 4, "the header"), 0);
  u64 at = 0;
  while (has_magic(bytes.from(at).head(magic.size()))) {
    budget.check_pieces(file.members.size(), bytes.size());
    Header header = read_header(bytes, at);
    const auto [content, consumed] = codecs::decode_deflate(bytes.from(at), budget, likely_size);
    require(bytes.read(at + consumed, footer_size, "the final CRC and size") == footer_for(content),
            "the gzip CRC or size does not match");
    file.members.push_back({std::move(header), bytes.slice(at, consumed + footer_size)});
    contents.push_back(content);
    at += consumed + footer_size;
    likely_size.reset();
  }
  file.content = Blob::join(contents);
  file.trailer = bytes.from(at);
  return file;
}

Blob write(const File& file) {
  BlobBuilder out;
  for (const Member& member : file.members) {
    out.append(write_header(member.header));
    out.append(member.body);
  }
  out.append(file.trailer);
  return out.finish();
}

Member pack(Header header, const Blob& content, std::optional<int> level) {
  header.level_hint = 0;
  if (level && *level >= 9) header.level_hint = 2;
  if (level && *level <= 1) header.level_hint = 4;
  const Blob data = level ? codecs::encode_deflate(content, *level) : codecs::store_deflate(content);
  return {std::move(header), Blob::join({data, Blob(footer_for(content))})};
}

bool has_fixed_layout(const File& file) {
  return std::ranges::any_of(file.members, [&](const Member& member) {
    return member.header.extra || (member.header.comment && &member != file.members.data());
  });
}

}  // namespace canon::gzip
