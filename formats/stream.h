// A compressed stream of any codec: a bare .xz file, a deb's member or an rpm's payload.
#pragma once

#include "formats/codecs/codecs.h"

namespace canon {

enum class Codec : u8 { none, gzip, xz, lzma, zstd, bzip2 };

struct Encoding {
  Codec codec = Codec::none;
  std::optional<int> level;  // none stores the content in the codec's framing
  codecs::XzCheck check = codecs::XzCheck::crc64;
};

struct Stream {
  Encoding encoding;  // used when the content has to be packed again
  Blob content;
  Blob trailer;
  int frames = 1;
  bool rigid = false;  // It holds more than content, such as a seek table, so it cannot be packed again.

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
std::string codec_versions();

Stream unpack(const Blob& bytes, Codec codec, Allowance& allowance);
Blob pack(const Stream& stream);
// Packs once, and keeps the result for later calls of pack.
const Blob& settle(Stream& stream);
// The codec, and what the stream's header tells of its settings.
std::string describe_encoding(const Stream& stream);

}  // namespace canon
