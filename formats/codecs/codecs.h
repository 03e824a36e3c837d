// The compression libraries, with their settings pinned. Each decoder reads one stream from the start of its input.
// Each store_ function writes a valid stream without compressing, so no library version shows in the result.
#pragma once

#include "formats/codecs/run_codec.h"

namespace canon::codecs {

// Raw deflate. A right `expected_size` makes it faster; a wrong one does no harm.
Decoded decode_deflate(const Blob& input, SizeBudget& budget, std::optional<u64> expected_size);
Blob encode_deflate(const Blob& content, int level);
Blob store_deflate(const Blob& content);
// Deflate with zlib's header and checksum. Without a level, it is stored.
Decoded decode_zlib(const Blob& input, SizeBudget& budget, std::optional<u64> expected_size);
Blob encode_zlib(const Blob& content, std::optional<int> level);
// The first `most` bytes of a gzip file's content. The rest is neither unpacked nor checked.
std::string decode_gzip_head(const Blob& input, u64 most);

enum class XzCheck : u8 { none = 0, crc32 = 1, crc64 = 4, sha256 = 10 };
// This and decode_lzma throw Unsupported when the stream's dictionary needs more than `memory_limit`.
Decoded decode_xz(const Blob& input, SizeBudget& budget, u64 memory_limit);
Blob encode_xz(const Blob& content, int level, bool extreme, XzCheck check);
// With a CRC32, for a reader that has little room for the dictionary.
Blob encode_small_xz(const Blob& content, int level, u32 dictionary_size);
Blob store_xz(const Blob& content, XzCheck check);
// Without a check, and never equal to a result of store_xz, unless the content is empty.
Blob store_xz_as_form_1(const Blob& content);

Decoded decode_lzma(const Blob& input, SizeBudget& budget, u64 memory_limit);
Blob encode_lzma(const Blob& content, int level);

// Throws Unsupported for a window over 128 MiB, which the zstd program, dpkg and rpm all refuse.
Decoded decode_zstd(const Blob& input, SizeBudget& budget);
// With `size_if_small`, content under 128 KiB has its size in the frame's header, which also changes zstd's settings.
Blob encode_zstd(const Blob& content, int level, bool size_if_small);
Blob store_zstd(const Blob& content);

Decoded decode_bzip2(const Blob& input, SizeBudget& budget);
Blob encode_bzip2(const Blob& content, int level);

Decoded decode_brotli(const Blob& input, SizeBudget& budget);
Blob encode_brotli_font(const Blob& content, int level);
Blob store_brotli(const Blob& content);

// Such as "zlib 1.2.13". Compressed bytes can change with these versions.
std::string deflate_version();
std::string xz_version();
std::string zstd_version();
std::string bzip2_version();
std::string brotli_version();

}  // namespace canon::codecs
