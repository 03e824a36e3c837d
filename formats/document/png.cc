#include "formats/document/png.h"

#include "support/bytes/spool.h"
#include "support/digest.h"

namespace canon::png {

constexpr std::string_view signature = "\x89PNG\r\n\x1A\n";

bool has_magic(std::string_view head) { return head.starts_with(signature); }

Image read(const Blob& bytes, SizeBudget& budget) {
  require(has_magic(bytes.head(signature_size)), "not a PNG file");
  Image image;
  u64 at = signature_size;
  while (image.chunks.empty() || image.chunks.back().type != "IEND") {
    require(fits(at, chunk_overhead, bytes.size()), "the PNG is truncated");
    budget.check_pieces(image.chunks.size(), bytes.size());
    const std::string header = bytes.read(at, 8, "a chunk header");
    const Blob data = bytes.slice(at + header.size(), load<u32>(header, 0, big), "a chunk's data");
    at += chunk_overhead + data.size();
    image.chunks.push_back({header.substr(4), data, load<u32>(bytes.read(at - 4, 4, "a chunk's CRC"), 0, big)});
  }
  image.trailer = bytes.from(at);
  return image;
}

Blob write(const Image& image) {
  BlobBuilder out;
  out.append(signature);
  const auto add_number = [&](u64 value) {
    std::string bytes;
    append<u32>(bytes, value, big);
    out.append(bytes);
  };
  for (const Chunk& chunk : image.chunks) {
    add_number(chunk.data.size());
    out.append(chunk.type);
    out.append(chunk.data);
    add_number(chunk.crc);
  }
  out.append(image.trailer);
  return out.finish();
}

u32 true_crc(const Chunk& chunk) {
  u32 crc = crc32_of(chunk.type);
  chunk.data.stream([&](std::string_view bytes) { crc = crc32_of(bytes, crc); });
  return crc;
}

}  // namespace canon::png
