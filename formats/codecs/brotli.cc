#include <brotli/decode.h>
#include <brotli/encode.h>
#include <fmt/core.h>

#include "formats/codecs/codecs.h"

namespace canon::codecs {

Decoded decode_brotli(const Blob& input, SizeBudget& budget) {
  const std::unique_ptr<BrotliDecoderState, void (*)(BrotliDecoderState*)> state(
      BrotliDecoderCreateInstance(nullptr, nullptr, nullptr), BrotliDecoderDestroyInstance);
  if (!state) throw std::bad_alloc();
  return run_codec(input, budget, [&](const CodecStep& step) {
    Progress progress{step.input.size(), step.output.size(), false};
    const u8* in = step.input.data();
    u8* out = step.output.data();
    const BrotliDecoderResult result =
        BrotliDecoderDecompressStream(state.get(), &progress.input_left, &in, &progress.output_left, &out, nullptr);
    require(result != BROTLI_DECODER_RESULT_ERROR, "the Brotli data is corrupt");
    progress.done = result == BROTLI_DECODER_RESULT_SUCCESS;
    return progress;
  });
}

Blob encode_brotli_font(const Blob& content, int level) {
  const Blob input = content.loaded();
  std::string output(BrotliEncoderMaxCompressedSize(input.size()), '\0');
  size_t size = output.size();
  if (BrotliEncoderCompress(std::min(level, BROTLI_MAX_QUALITY), BROTLI_DEFAULT_WINDOW, BROTLI_MODE_FONT, input.size(),
                            reinterpret_cast<const u8*>(input.view().data()), &size,
                            reinterpret_cast<u8*>(output.data())) == BROTLI_FALSE)
    throw std::bad_alloc();
  output.resize(size);
  return Blob(std::move(output));
}

// A block's header is three zero bits, its size less one, and a bit for "uncompressed". The stream starts with another
// zero bit for the window, and ends with an empty last block.
Blob store_brotli(const Blob& content) {
  if (content.empty()) return Blob("\x06");
  BlobBuilder out;
  append_framed(out, content, 64 * kib, [](u64 size, bool is_first, bool) {
    std::string header;
    append_word(header, 3, ((size - 1) | 64 * kib) << (is_first ? 4U : 3U), little);
    return header;
  });
  out.append("\x03");
  return out.finish();
}

std::string brotli_version() {
  const u32 version = BrotliEncoderVersion();
  return fmt::format("brotli {}.{}.{}", version >> 24U, version >> 12U & 0xFFFU, version & 0xFFFU);
}

}  // namespace canon::codecs
