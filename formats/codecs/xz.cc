#include <lzma.h>

#include <algorithm>

#include "formats/codecs/codecs.h"
#include "support/digest.h"
#include "support/parallel.h"

namespace canon::codecs {
namespace {

using Stream = Scoped<lzma_stream, lzma_end>;

void check_start(lzma_ret result) {
  if (result == LZMA_MEM_ERROR) throw std::bad_alloc();
  if (result != LZMA_OK) throw Failure("liblzma refused its settings");
}

Progress advance(lzma_stream& stream, const Turn& turn) {
  stream.next_in = turn.input.data();
  stream.avail_in = turn.input.size();
  stream.next_out = turn.output.data();
  stream.avail_out = turn.output.size();
  const lzma_ret result = lzma_code(&stream, turn.input_ends ? LZMA_FINISH : LZMA_RUN);
  if (result == LZMA_MEM_ERROR) throw std::bad_alloc();
  if (result == LZMA_OPTIONS_ERROR) throw Unsupported("its xz filter is unknown");
  require(result == LZMA_OK || result == LZMA_STREAM_END || result == LZMA_BUF_ERROR, "the xz data is corrupt");
  return {stream.avail_in, stream.avail_out, result == LZMA_STREAM_END};
}

lzma_options_lzma preset(int level) {
  lzma_options_lzma options{};
  lzma_lzma_preset(&options, static_cast<u32>(std::clamp(level, 0, 9)));
  return options;
}

void append_varint(std::string& bytes, u64 value) {
  for (; value >= 0x80; value >>= 7U) append<u8>(bytes, value | 0x80U);
  append<u8>(bytes, value);
}

std::string with_crc(std::string bytes) {
  append<u32>(bytes, crc32_of(bytes));
  return bytes;
}

}  // namespace

Decoded decode_xz(const Blob& input, Allowance& allowance) {
  Stream stream;
  check_start(lzma_stream_decoder(&stream, UINT64_MAX, 0));
  return pump(input, allowance, [&](const Turn& turn) { return advance(stream, turn); });
}

// The threaded encoder gives the same bytes at any thread count, and is what dpkg-deb uses.
Blob encode_xz(const Blob& content, int level, XzCheck check) {
  const u64 block_size = std::max(3 * u64{preset(level).dict_size}, mib);
  const BorrowedThreads threads(content.size() / block_size + 1);
  lzma_mt options{};
  options.threads = threads.count();
  options.preset = static_cast<u32>(std::clamp(level, 0, 9));
  options.check = static_cast<lzma_check>(check);
  Stream stream;
  check_start(lzma_stream_encoder_mt(&stream, &options));
  return pump(content, [&](const Turn& turn) { return advance(stream, turn); });
}

// One block of uncompressed LZMA2 chunks, without a check.
Blob store_xz(const Blob& content) {
  using namespace std::string_literals;
  const std::string flags = "\0\0"s;
  BlobBuilder out;
  out.append(
      "\xFD"
      "7zXZ\0"s +
      with_crc(flags));
  std::string index = "\0"s;
  append_varint(index, content.empty() ? 0 : 1);
  if (!content.empty()) {
    const u64 block_start = out.size();
    out.append(with_crc("\x02\x00\x21\x01\x08\x00\x00\x00"s));
    append_framed(out, content, 64 * kib, [](u64 size, bool is_first, bool) {
      std::string header(1, is_first ? '\1' : '\2');
      append<u16>(header, size - 1, big);
      return header;
    });
    out.append("\0"s);
    append_varint(index, out.size() - block_start);
    append_varint(index, content.size());
    out.pad_to(4);
  }
  index.append(padding_to(index.size(), 4), '\0');
  std::string footer;
  append<u32>(footer, index.size() / 4);
  footer += flags;
  out.append(with_crc(index));
  out.append(with_crc(footer).substr(footer.size()) + footer + "YZ");
  return out.finish();
}

Decoded decode_lzma(const Blob& input, Allowance& allowance) {
  Stream stream;
  check_start(lzma_alone_decoder(&stream, UINT64_MAX));
  return pump(input, allowance, [&](const Turn& turn) { return advance(stream, turn); });
}

Blob encode_lzma(const Blob& content, int level) {
  const lzma_options_lzma options = preset(level);
  Stream stream;
  check_start(lzma_alone_encoder(&stream, &options));
  return pump(content, [&](const Turn& turn) { return advance(stream, turn); });
}

std::string xz_version() { return std::string("xz ") + lzma_version_string(); }

}  // namespace canon::codecs
