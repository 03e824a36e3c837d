#include <bzlib.h>

#include <algorithm>

#include "formats/codecs/codecs.h"

namespace canon::codecs {
namespace {

void point_at(bz_stream& stream, const CodecStep& step) {
  stream.next_in = const_cast<char*>(reinterpret_cast<const char*>(step.input.data()));  // libbz2 only reads it.
  stream.avail_in = static_cast<unsigned>(step.input.size());
  stream.next_out = reinterpret_cast<char*>(step.output.data());
  stream.avail_out = static_cast<unsigned>(step.output.size());
}

}  // namespace

Decoded decode_bzip2(const Blob& input, SizeBudget& budget) {
  Scoped<bz_stream, BZ2_bzDecompressEnd> stream;
  if (BZ2_bzDecompressInit(&stream, 0, 0) != BZ_OK) throw std::bad_alloc();
  return run_codec(input, budget, [&](const CodecStep& step) {
    point_at(stream, step);
    const int result = BZ2_bzDecompress(&stream);
    if (result == BZ_MEM_ERROR) throw std::bad_alloc();
    require(result == BZ_OK || result == BZ_STREAM_END, "the bzip2 data is corrupt");
    return Progress{stream.avail_in, stream.avail_out, result == BZ_STREAM_END};
  });
}

Blob encode_bzip2(const Blob& content, int level) {
  Scoped<bz_stream, BZ2_bzCompressEnd> stream;
  if (BZ2_bzCompressInit(&stream, std::clamp(level, 1, 9), 0, 0) != BZ_OK) throw std::bad_alloc();
  return run_codec(content, [&](const CodecStep& step) {
    point_at(stream, step);
    const int result = BZ2_bzCompress(&stream, step.input.empty() ? BZ_FINISH : BZ_RUN);
    return Progress{stream.avail_in, stream.avail_out, result == BZ_STREAM_END};
  });
}

std::string bzip2_version() {
  const std::string_view version = BZ2_bzlibVersion();
  return "bzip2 " + std::string(version.substr(0, version.find(',')));
}

}  // namespace canon::codecs
