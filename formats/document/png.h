// PNG: a signature, then chunks up to IEND. A chunk is a size, a four-letter type, data, and a CRC of type and data.
#pragma once

#include "support/bytes/spool.h"

namespace canon::png {

struct Chunk {
  std::string type;
  Blob data;
  u32 crc;
};

struct Image {
  std::vector<Chunk> chunks;
  Blob trailer;
};

inline constexpr u64 signature_size = 8;
inline constexpr u64 chunk_overhead = 12;

bool has_magic(std::string_view head);
Image read(const Blob& bytes, SizeBudget& budget = SizeBudget::unlimited());
Blob write(const Image& image);
u32 true_crc(const Chunk& chunk);

}  // namespace canon::png
