#include "formats/codecs/pump.h"

#include <algorithm>

namespace canon::codecs {

Decoded pump(const Blob& input, Allowance& allowance, const std::function<Progress(const Turn&)>& step) {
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
    const Progress progress = step({bytes, output, consumed + window.size() == input.size()});
    const size_t used = bytes.size() - progress.input_left;
    const size_t made = output.size() - progress.output_left;
    allowance.spend(made);
    spool.write({reinterpret_cast<const char*>(output.data()), made});
    consumed += used;
    window = window.from(used);
    if (progress.done || allowance.has_enough()) return {spool.finish(), consumed};
    stalls = used + made == 0 ? stalls + 1 : 0;
    require(stalls < 3, "the compressed data is truncated");
  }
}

Blob pump(const Blob& input, const std::function<Progress(const Turn&)>& step) {
  Allowance unlimited;
  return pump(input, unlimited, step).content;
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
