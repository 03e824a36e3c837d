#define ZLIB_CONST
#include <libdeflate.h>
#include <zlib.h>

#include <algorithm>

#include "formats/codecs/codecs.h"

namespace canon::codecs {
namespace {

constexpr int raw_window = -MAX_WBITS;
constexpr int gzip_window = 16 + MAX_WBITS;

void point_at(z_stream& stream, const CodecStep& step) {
  stream.next_in = step.input.data();
  stream.avail_in = static_cast<uInt>(step.input.size());
  stream.next_out = step.output.data();
  stream.avail_out = static_cast<uInt>(step.output.size());
}

// libdeflate is about three times as fast as zlib, but needs both sides in memory.
std::optional<Decoded> decode_at_once(const Blob& input, u64 size) {
  constexpr u64 largest = 16 * mib;
  constexpr u64 best_ratio = 1032;
  if (size > largest || size / best_ratio > input.size()) return std::nullopt;
  const Blob packed = input.slice(0, std::min(input.size(), 2 * size + kib)).loaded();
  thread_local const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> decoder(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!decoder || packed.empty()) return std::nullopt;
  const bool stays_in_memory = Blob::memory_allows(size);
  size_t consumed = 0;
  libdeflate_result result{};
  const Blob content = Blob::filled(size, [&](std::span<char> into) {
    result = libdeflate_deflate_decompress_ex(decoder.get(), packed.view().data(), packed.size(), into.data(),
                                              into.size(), &consumed, nullptr);
  });
  if (result != LIBDEFLATE_SUCCESS) return std::nullopt;
  if (stays_in_memory) return Decoded{content, consumed};
  Spool spool;
  spool.write(content.view());
  return Decoded{spool.finish(), consumed};
}

int inflate_step(z_stream& stream, const CodecStep& step) {
  point_at(stream, step);
  const int result = inflate(&stream, Z_NO_FLUSH);
  if (result == Z_MEM_ERROR) throw std::bad_alloc();
  require(result == Z_OK || result == Z_STREAM_END || result == Z_BUF_ERROR, "the deflate data is corrupt");
  return result;
}

}  // namespace

Decoded decode_deflate(const Blob& input, SizeBudget& budget, std::optional<u64> expected_size) {
  if (const auto decoded = expected_size ? decode_at_once(input, *expected_size) : std::nullopt) {
    budget.spend(decoded->content.size());
    return *decoded;
  }
  Scoped<z_stream, inflateEnd> stream;
  if (inflateInit2(&stream, raw_window) != Z_OK) throw std::bad_alloc();
  return run_codec(input, budget, [&](const CodecStep& step) {
    const int result = inflate_step(stream, step);
    return Progress{stream.avail_in, stream.avail_out, result == Z_STREAM_END};
  });
}

std::string decode_gzip_head(const Blob& input, u64 most) {
  Scoped<z_stream, inflateEnd> stream;
  if (inflateInit2(&stream, gzip_window) != Z_OK) throw std::bad_alloc();
  std::string head;
  Blob rest = input;
  do {  // Once for each member.
    inflateReset(&stream);
    const auto [content, consumed] = run_codec(rest, SizeBudget::unlimited(), [&](const CodecStep& step) {
      CodecStep wanted = step;
      wanted.output = step.output.first(std::min<u64>(step.output.size(), most - head.size() - stream.total_out));
      const bool done = inflate_step(stream, wanted) == Z_STREAM_END || head.size() + stream.total_out >= most;
      return Progress{stream.avail_in, stream.avail_out + (step.output.size() - wanted.output.size()), done};
    });
    head += content.head(most - head.size());
    rest = rest.from(consumed);
  } while (head.size() < most && rest.head(2) == "\x1F\x8B");
  return head;
}

Blob encode_deflate(const Blob& content, int level) {
  constexpr int default_memory_level = 8;
  Scoped<z_stream, deflateEnd> stream;
  if (deflateInit2(&stream, std::clamp(level, 1, 9), Z_DEFLATED, raw_window, default_memory_level,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  return run_codec(content, [&](const CodecStep& step) {
    point_at(stream, step);
    const int result = deflate(&stream, step.input_ends ? Z_FINISH : Z_NO_FLUSH);
    return Progress{stream.avail_in, stream.avail_out, result == Z_STREAM_END};
  });
}

Blob store_deflate(const Blob& content) {
  BlobBuilder out;
  append_framed(out, content, UINT16_MAX, [](u64 size, bool, bool is_last) {
    std::string header(1, is_last ? '\1' : '\0');
    append<u16>(header, size);
    append<u16>(header, ~size);
    return header;
  });
  return out.finish();
}

std::string deflate_version() { return std::string("zlib ") + zlibVersion(); }

}  // namespace canon::codecs
