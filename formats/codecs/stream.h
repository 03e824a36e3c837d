// A compressed stream of any codec: a bare .xz file, a deb's member or an rpm's payload.
#pragma once

#include "formats/codecs/codecs.h"

namespace canon {

enum class Codec : u8 { none, gzip, xz, lzma, zstd, bzip2 };

struct Encoding {
  Codec codec = Codec::none;
  std::optional<int> level;  // without a level, the stream is valid but uncompressed
  codecs::XzCheck check = codecs::XzCheck::crc64;
  bool xz_extreme = false;          // as `xz -e`
  bool xz_as_form_1 = false;        // stored xz leaves out the check
  bool zstd_size_if_small = false;  // as dpkg-deb, which knows the size when the content fits its buffer
};

struct Stream {
  Encoding encoding;  // used when the content has to be packed again
  Blob content;
  Blob trailer;
  int frames = 1;
  bool has_fixed_layout = false;  // It holds more than content, such as a seek table, so it cannot be packed again.
  bool padded = false;            // Zeros lie between its frames.

  struct Packed {
    Blob bytes;
    Blob content;
  };
  std::optional<Packed> packed;  // reused while the content is the same
};

// By magic. Legacy lzma has none, so only a container can name it.
Codec detect_codec(std::string_view head);
std::string_view codec_name(Codec codec);
std::string_view codec_extension(Codec codec);
int default_level(Codec codec);
std::string_view xz_check_name(codecs::XzCheck check);
std::string codec_versions(bool with_brotli = true);

// `xz_memory_limit` is that of the stream's usual reader, for xz and lzma. A stream that needs more is Unsupported.
Stream unpack(const Blob& bytes, Codec codec, SizeBudget& budget, u64 xz_memory_limit = UINT64_MAX);
// The first `most` bytes of the content, or fewer. The rest is neither unpacked nor checked.
std::string unpack_head(const Blob& bytes, Codec codec, u64 most);
Blob pack(const Stream& stream);
// Packs once, and keeps the result for later calls of pack.
const Blob& compress_and_cache(Stream& stream);
// The codec, and what the stream's header tells of its settings.
std::string describe_encoding(const Stream& stream);

}  // namespace canon
