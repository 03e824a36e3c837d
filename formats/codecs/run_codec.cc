#include "formats/codecs/run_codec.h"

#include <algorithm>

namespace canon::codecs {

Decoded run_codec(const Blob& input, SizeBudget& budget, const std::function<Progress(const CodecStep&)>& advance) {
  constexpr u64 largest_read = 128 * kib;
  u64 read_size = 4 * kib;  // It grows, so that a short stream in a long input costs little.
  std::vector<u8> output(std::clamp(4 * input.size(), 4 * kib, largest_read));
  Spool spool;
  Blob window;
  u64 consumed = 0;
  for (int stalls = 0;;) {
    if (window.empty()) {
      window = input.slice(consumed, std::min(read_size, input.size() - consumed)).loaded();
      read_size = std::min(2 * read_size, largest_read);
    }
    const std::span bytes(reinterpret_cast<const u8*>(window.view().data()), window.size());
    const Progress progress = advance({bytes, output, consumed + window.size() == input.size()});
    const size_t used = bytes.size() - progress.input_left;
    const size_t made = output.size() - progress.output_left;
    budget.spend(made);
    spool.write({reinterpret_cast<const char*>(output.data()), made});
    consumed += used;
    window = window.from(used);
    if (progress.done || budget.has_enough()) return {spool.finish(), consumed};
    stalls = used + made == 0 ? stalls + 1 : 0;
    require(stalls < 3, "the compressed data is truncated");
  }
}

Blob run_codec(const Blob& input, const std::function<Progress(const CodecStep&)>& advance) {
  SizeBudget unlimited;
  return run_codec(input, unlimited, advance).content;
}

void append_framed(BlobBuilder& out, const Blob& content, u64 piece_size,
                   const std::function<std::string(u64, bool, bool)>& header) {
  for (u64 at = 0; at == 0 || at < content.size(); at += piece_size) {
    const u64 size = std::min(piece_size, content.size() - at);
    out.append(header(size, at == 0, at + size == content.size()));
    out.append(content.slice(at, size));
  }
}

}  // namespace canon::codecs
