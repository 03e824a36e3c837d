#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>

#include "formats/codecs/codecs.h"
#include "support/os/parallel.h"

namespace canon::codecs {
namespace {

constexpr std::string_view magic = "\x28\xB5\x2F\xFD";
constexpr const char* window_too_wide = "the zstd window is wider than the 128 MiB that zstd, dpkg and rpm accept";

size_t checked(size_t result) {
  if (ZSTD_isError(result) != 0) throw Failure(std::string("zstd cannot compress: ") + ZSTD_getErrorName(result));
  return result;
}

// libzstd has the same limit, but skips it when the caller's buffers happen to hold the whole frame.
void check_window(const Blob& frame) {
  constexpr u8 single_segment_flag = 0x20;
  constexpr u8 window_of_128_mib = (27 - 10) << 3;
  const std::string head = frame.head(6);
  if (!head.starts_with(magic) || head.size() < 6 || (load<u8>(head, 4) & single_segment_flag) != 0) return;
  if (load<u8>(head, 5) > window_of_128_mib) throw Unsupported(window_too_wide);
}

}  // namespace

Decoded decode_zstd(const Blob& input, SizeBudget& budget) {
  const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> decoder(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!decoder) throw std::bad_alloc();
  check_window(input);
  return run_codec(input, budget, [&](const CodecStep& step) {
    ZSTD_inBuffer in{step.input.data(), step.input.size(), 0};
    ZSTD_outBuffer out{step.output.data(), step.output.size(), 0};
    const size_t result = ZSTD_decompressStream(decoder.get(), &out, &in);
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation) throw std::bad_alloc();
    if (ZSTD_getErrorCode(result) == ZSTD_error_dictionary_wrong)
      throw Unsupported("the zstd stream needs a dictionary");
    if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge) throw Unsupported(window_too_wide);
    require(ZSTD_isError(result) == 0, "the zstd data is corrupt");
    return Progress{in.size - in.pos, out.size - out.pos, result == 0};
  });
}

// Streamed with at least one worker, as dpkg-deb does: the bytes then do not depend on the number of workers.
Blob encode_zstd(const Blob& content, int level, bool size_if_small) {
  const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> encoder(ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (!encoder) throw std::bad_alloc();
  const BorrowedThreads threads(content.size() / (8 * mib) + 1);
  checked(ZSTD_CCtx_setParameter(encoder.get(), ZSTD_c_compressionLevel, std::clamp(level, 1, ZSTD_maxCLevel())));
  checked(ZSTD_CCtx_setParameter(encoder.get(), ZSTD_c_checksumFlag, 1));
  checked(ZSTD_CCtx_setParameter(encoder.get(), ZSTD_c_nbWorkers, static_cast<int>(threads.count())));
  if (size_if_small && content.size() < ZSTD_CStreamInSize())
    checked(ZSTD_CCtx_setPledgedSrcSize(encoder.get(), content.size()));
  return run_codec(content, [&](const CodecStep& step) {
    ZSTD_inBuffer in{step.input.data(), step.input.size(), 0};
    ZSTD_outBuffer out{step.output.data(), step.output.size(), 0};
    const bool ending = step.input.empty();
    size_t left = 0;
    do {  // With workers, a call may return before anything has moved.
      left = checked(ZSTD_compressStream2(encoder.get(), &out, &in, ending ? ZSTD_e_end : ZSTD_e_continue));
    } while (in.pos + out.pos == 0 && (left != 0 || !ending));
    return Progress{in.size - in.pos, out.size - out.pos, ending && left == 0};
  });
}

// One frame of raw blocks, with a window of one block.
Blob store_zstd(const Blob& content) {
  BlobBuilder out;
  out.append(magic);
  out.append(std::string_view("\x00\x38", 2));
  append_framed(out, content, ZSTD_BLOCKSIZE_MAX, [](u64 size, bool, bool is_last) {
    std::string header;
    append_word(header, 3, size << 3U | (is_last ? 1U : 0U), little);
    return header;
  });
  return out.finish();
}

std::string zstd_version() { return std::string("zstd ") + ZSTD_versionString(); }

}  // namespace canon::codecs
