// The compression libraries, with their settings pinned. Each decoder reads one stream from the start of its input.
// Each store_ function frames the content without compressing it, so no library version shows in the result.
#pragma once

#include "formats/codecs/pump.h"

namespace canon::codecs {

// Raw deflate. A right `expected_size` makes it faster; a wrong one does no harm.
Decoded decode_deflate(const Blob& input, Allowance& allowance, std::optional<u64> expected_size);
Blob encode_deflate(const Blob& content, int level);
Blob store_deflate(const Blob& content);

enum class XzCheck : u8 { none = 0, crc32 = 1, crc64 = 4, sha256 = 10 };
Decoded decode_xz(const Blob& input, Allowance& allowance);
Blob encode_xz(const Blob& content, int level, XzCheck check);
Blob store_xz(const Blob& content);

Decoded decode_lzma(const Blob& input, Allowance& allowance);
Blob encode_lzma(const Blob& content, int level);

Decoded decode_zstd(const Blob& input, Allowance& allowance);
Blob encode_zstd(const Blob& content, int level);
Blob store_zstd(const Blob& content);

Decoded decode_bzip2(const Blob& input, Allowance& allowance);
Blob encode_bzip2(const Blob& content, int level);

// Such as "zlib 1.2.13". Compressed bytes can change with these versions.
std::string deflate_version();
std::string xz_version();
std::string zstd_version();
std::string bzip2_version();

}  // namespace canon::codecs
