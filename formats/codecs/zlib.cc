// zlib's framing: two bytes, deflate data, and the Adler-32 of the content.
#include <libdeflate.h>

#include "formats/codecs/codecs.h"

namespace canon::codecs {
namespace {

u32 adler32_of(const Blob& content) {
  u32 sum = 1;
  content.stream([&](std::string_view bytes) { sum = libdeflate_adler32(sum, bytes.data(), bytes.size()); });
  return sum;
}

}  // namespace

Decoded decode_zlib(const Blob& input, SizeBudget& budget, std::optional<u64> expected_size) {
  constexpr unsigned method_and_dictionary = 0x8F20;
  constexpr unsigned deflate_alone = 0x0800;
  const auto header = load<u16>(input.read(0, 2, "the zlib header"), 0, big);
  require(header % 31 == 0 && (header & method_and_dictionary) == deflate_alone, "the zlib header is corrupt");
  const auto [content, consumed] = decode_deflate(input.from(2), budget, expected_size);
  require(load<u32>(input.read(2 + consumed, 4, "the zlib checksum"), 0, big) == adler32_of(content),
          "the zlib checksum does not match");
  return {content, consumed + 6};
}

Blob encode_zlib(const Blob& content, std::optional<int> level) {
  std::string checksum;
  append<u32>(checksum, adler32_of(content), big);
  return Blob::join(
      {Blob("\x78\x9C"), level ? encode_deflate(content, *level) : store_deflate(content), Blob(checksum)});
}

}  // namespace canon::codecs
