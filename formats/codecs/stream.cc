#include "formats/codecs/stream.h"

#include <fmt/core.h>

#include <array>

#include "formats/codecs/gzip.h"
#include "support/text/text.h"

namespace canon {
namespace {

struct CodecFacts {
  std::string_view name;
  std::string_view extension;
  int level;
};

const CodecFacts& facts(Codec codec) {
  static constexpr std::array<CodecFacts, 6> table{{
      {"none", "", 0},
      {"gzip", ".gz", 9},
      {"xz", ".xz", 6},
      {"lzma", ".lzma", 6},
      {"zstd", ".zst", 19},
      {"bzip2", ".bz2", 9},
  }};
  return table.at(static_cast<size_t>(codec));
}

constexpr size_t longest_magic = 10;

bool is_skippable_zstd_frame(std::string_view head) {
  return head.size() >= 4 && load<u32>(head, 0) >> 4U == 0x184D2A5;
}

// xz allows zeros, in fours, between and after its streams.
u64 xz_padding(const Blob& rest) { return common_prefix(rest, Blob::zeros(rest.size())) / 4 * 4; }

codecs::XzCheck xz_check(const Blob& frame) {
  using enum codecs::XzCheck;
  const auto check = static_cast<codecs::XzCheck>(load<u8>(frame.head(longest_magic), 7));
  if (check != none && check != crc32 && check != crc64 && check != sha256)
    throw Unsupported("the xz stream has an unknown kind of check");
  return check;
}

codecs::Decoded decode_frame(const Blob& bytes, Codec codec, SizeBudget& budget, u64 xz_memory_limit) {
  if (codec == Codec::xz) return codecs::decode_xz(bytes, budget, xz_memory_limit);
  if (codec == Codec::lzma) return codecs::decode_lzma(bytes, budget, xz_memory_limit);
  return codec == Codec::zstd ? codecs::decode_zstd(bytes, budget) : codecs::decode_bzip2(bytes, budget);
}

void unpack_frames(Stream& stream, Blob rest, SizeBudget& budget, u64 xz_memory_limit) {
  const Codec codec = stream.encoding.codec;
  const u64 size = rest.size();
  std::vector<Blob> contents;
  for (bool more = true; more;) {
    budget.check_pieces(contents.size(), size);
    const auto [content, consumed] = decode_frame(rest, codec, budget, xz_memory_limit);
    if (codec == Codec::xz) {
      if (contents.empty()) stream.encoding.check = xz_check(rest);
      // One frame in place of several would keep only the first kind of check.
      stream.has_fixed_layout = stream.has_fixed_layout || xz_check(rest) != stream.encoding.check;
    }
    contents.push_back(content);
    rest = rest.from(consumed);
    const Blob next = rest.from(codec == Codec::xz ? xz_padding(rest) : 0);
    const bool skippable = codec == Codec::zstd && is_skippable_zstd_frame(next.head(longest_magic));
    stream.has_fixed_layout = stream.has_fixed_layout || skippable;
    more = skippable || detect_codec(next.head(longest_magic)) == codec;
    stream.padded = stream.padded || (more && next.size() != rest.size());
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
    case Codec::xz:
      if (level) return codecs::encode_xz(content, *level, encoding.xz_extreme, encoding.check);
      return encoding.xz_as_form_1 ? codecs::store_xz_as_form_1(content) : codecs::store_xz(content, encoding.check);
    case Codec::zstd:
      return level ? codecs::encode_zstd(content, *level, encoding.zstd_size_if_small) : codecs::store_zstd(content);
    case Codec::lzma:
    case Codec::bzip2: break;
  }
  // These codecs have no uncompressed mode. A stored gzip stream takes their place, and names the codec.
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

std::string_view xz_check_name(codecs::XzCheck check) {
  using enum codecs::XzCheck;
  if (check == none) return "none";
  if (check == sha256) return "sha256";
  return check == crc32 ? "crc32" : "crc64";
}

std::string codec_versions(bool with_brotli) {
  std::vector versions{codecs::deflate_version(), codecs::xz_version(), codecs::zstd_version(),
                       codecs::bzip2_version()};
  if (with_brotli) versions.push_back(codecs::brotli_version());
  return join(versions, ", ");
}

Stream unpack(const Blob& bytes, Codec codec, SizeBudget& budget, u64 xz_memory_limit) {
  Stream stream;
  stream.encoding = {codec, default_level(codec)};
  if (codec == Codec::none) {
    stream.content = bytes;
  } else if (codec == Codec::gzip) {
    const gzip::File file = gzip::read(bytes, budget);
    stream.content = file.content;
    stream.trailer = file.trailer;
    stream.has_fixed_layout = gzip::has_fixed_layout(file) || file.members[0].header.comment;
  } else {
    unpack_frames(stream, bytes, budget, xz_memory_limit);
  }
  stream.packed = {bytes, stream.content};
  return stream;
}

std::string unpack_head(const Blob& bytes, Codec codec, u64 most) {
  if (codec == Codec::gzip) return codecs::decode_gzip_head(bytes, most);
  SizeBudget budget;
  budget.stop_decoding_at(most);
  return decode_frame(bytes, codec, budget, UINT64_MAX).content.head(most);
}

Blob pack(const Stream& stream) {
  if (stream.packed && stream.packed->content == stream.content) return stream.packed->bytes;
  return Blob::join({encode(stream.content, stream.encoding), stream.trailer});
}

const Blob& compress_and_cache(Stream& stream) {
  return stream.packed.emplace(Stream::Packed{pack(stream), stream.content}).bytes;
}

std::string describe_encoding(const Stream& stream) {
  std::string text(codec_name(stream.encoding.codec));
  const std::string head = stream.packed ? stream.packed->bytes.head(longest_magic) : "";
  if (stream.encoding.codec == Codec::gzip && head.size() == longest_magic) {
    text += fmt::format(", level hint {}", load<u8>(head, 8));
  }
  if (detect_codec(head) == Codec::bzip2) text += fmt::format(", level {}", head[3]);
  if (detect_codec(head) == Codec::xz) text += fmt::format(", check {}", xz_check_name(stream.encoding.check));
  return stream.frames > 1 ? fmt::format("{}, in {} frames", text, stream.frames) : text;
}

}  // namespace canon
