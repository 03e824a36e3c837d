#include "formats/stream.h"

#include <fmt/core.h>

#include <array>

#include "formats/gzip.h"
#include "support/text.h"

namespace canon {
namespace {

struct CodecFacts {
  std::string_view name;
  std::string_view extension;
  int level;
  codecs::Decoded (*decode)(const Blob&, Allowance&);
};

const CodecFacts& facts(Codec codec) {
  static constexpr std::array<CodecFacts, 6> table{{
      {"none", "", 0, nullptr},
      {"gzip", ".gz", 9, nullptr},
      {"xz", ".xz", 6, codecs::decode_xz},
      {"lzma", ".lzma", 6, codecs::decode_lzma},
      {"zstd", ".zst", 19, codecs::decode_zstd},
      {"bzip2", ".bz2", 9, codecs::decode_bzip2},
  }};
  return table.at(static_cast<size_t>(codec));
}

constexpr size_t longest_magic = 10;

bool is_skippable_zstd_frame(std::string_view head) {
  return head.size() >= 4 && load<u32>(head, 0) >> 4U == 0x184D2A5;
}

// xz allows zeros, in fours, between and after its streams.
u64 xz_padding(const Blob& rest) { return common_prefix(rest, Blob::zeros(rest.size())) / 4 * 4; }

void unpack_frames(Stream& stream, Blob rest, Allowance& allowance) {
  const Codec codec = stream.encoding.codec;
  std::vector<Blob> contents;
  for (bool more = true; more;) {
    allowance.check_members(contents.size());
    const auto [content, consumed] = facts(codec).decode(rest, allowance);
    contents.push_back(content);
    rest = rest.from(consumed);
    const Blob next = rest.from(codec == Codec::xz ? xz_padding(rest) : 0);
    const bool skippable = codec == Codec::zstd && is_skippable_zstd_frame(next.head(longest_magic));
    stream.rigid = stream.rigid || skippable;
    more = skippable || detect_codec(next.head(longest_magic)) == codec;
    if (more) rest = next;
  }
  stream.frames = static_cast<int>(contents.size());
  stream.content = Blob::join(contents);
  stream.trailer = rest;
}

Blob gzip_file(const Blob& content, std::optional<int> level, std::optional<std::string> comment = {}) {
  gzip::Header header;
  header.comment = std::move(comment);
  return gzip::write({{gzip::pack(header, content, level)}, content, {}});
}

Blob encode(const Blob& content, const Encoding& encoding) {
  const std::optional<int> level = encoding.level;
  switch (encoding.codec) {
    case Codec::none: return content;
    case Codec::gzip: return gzip_file(content, level);
    case Codec::xz: return level ? codecs::encode_xz(content, *level, encoding.check) : codecs::store_xz(content);
    case Codec::zstd: return level ? codecs::encode_zstd(content, *level) : codecs::store_zstd(content);
    case Codec::lzma:
    case Codec::bzip2: break;
  }
  // These two cannot store, so gzip's framing stands in, and says for what.
  if (!level) return gzip_file(content, level, fmt::format("stored in place of {}", codec_name(encoding.codec)));
  return encoding.codec == Codec::lzma ? codecs::encode_lzma(content, *level) : codecs::encode_bzip2(content, *level);
}

}  // namespace

Codec detect_codec(std::string_view head) {
  if (gzip::has_magic(head)) return Codec::gzip;
  if (head.starts_with(std::string_view("\3757zXZ\0", 6))) return Codec::xz;
  if (head.starts_with("\x28\xB5\x2F\xFD")) return Codec::zstd;
  const bool bzip2 = head.size() >= longest_magic && head.starts_with("BZh") && is_digit(head[3]) &&
                     is_one_of(head.substr(4, 6), {"1AY&SY", "\x17\x72\x45\x38\x50\x90"});
  return bzip2 ? Codec::bzip2 : Codec::none;
}

std::string_view codec_name(Codec codec) { return facts(codec).name; }
std::string_view codec_extension(Codec codec) { return facts(codec).extension; }
int default_level(Codec codec) { return facts(codec).level; }

std::string codec_versions() {
  return join(
      std::array{codecs::deflate_version(), codecs::xz_version(), codecs::zstd_version(), codecs::bzip2_version()},
      ", ");
}

Stream unpack(const Blob& bytes, Codec codec, Allowance& allowance) {
  Stream stream;
  stream.encoding = {codec, default_level(codec)};
  if (codec == Codec::none) {
    stream.content = bytes;
  } else if (codec == Codec::gzip) {
    const gzip::File file = gzip::read(bytes, allowance);
    stream.content = file.content;
    stream.trailer = file.trailer;
    stream.rigid = gzip::has_rigid_layout(file) || file.members[0].header.comment;
  } else {
    unpack_frames(stream, bytes, allowance);
  }
  if (codec == Codec::xz) {
    stream.encoding.check = static_cast<codecs::XzCheck>(load<u8>(bytes.head(longest_magic), 7));
    using enum codecs::XzCheck;
    const codecs::XzCheck check = stream.encoding.check;
    if (check != none && check != crc32 && check != crc64 && check != sha256)
      throw Unsupported("its xz check is unknown");
  }
  stream.packed = {bytes, stream.content};
  return stream;
}

Blob pack(const Stream& stream) {
  if (stream.packed && stream.packed->content == stream.content) return stream.packed->bytes;
  return Blob::join({encode(stream.content, stream.encoding), stream.trailer});
}

const Blob& settle(Stream& stream) { return stream.packed.emplace(Stream::Packed{pack(stream), stream.content}).bytes; }

std::string describe_encoding(const Stream& stream) {
  std::string text(codec_name(stream.encoding.codec));
  const std::string head = stream.packed ? stream.packed->bytes.head(longest_magic) : "";
  if (stream.encoding.codec == Codec::gzip && head.size() == longest_magic) {
    text += fmt::format(", level hint {}", load<u8>(head, 8));
  }
  if (detect_codec(head) == Codec::bzip2) text += fmt::format(", level {}", head[3]);
  if (detect_codec(head) == Codec::xz) text += fmt::format(", check {}", load<u8>(head, 7));
  return stream.frames > 1 ? fmt::format("{}, in {} frames", text, stream.frames) : text;
}

}  // namespace canon
