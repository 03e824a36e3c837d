// The loop that every streaming codec needs.
#pragma once

#include "support/bytes/spool.h"

namespace canon::codecs {

struct Decoded {
  Blob content;
  u64 consumed = 0;  // the compressed stream ends here
};

// One call into a library: it may use `input` and fill `output`.
struct CodecStep {
  std::span<const u8> input;
  std::span<u8> output;
  bool input_ends;
};

struct Progress {
  size_t input_left;
  size_t output_left;
  bool done;
};

// Repeats `step` until it is done. Throws Malformed when the input runs out first.
Decoded run_codec(const Blob& input, SizeBudget& budget, const std::function<Progress(const CodecStep&)>& advance);
Blob run_codec(const Blob& input, const std::function<Progress(const CodecStep&)>& advance);

// Runs `end` on a library's state when it goes out of scope.
template <class State, auto end>
struct Scoped : State {
  Scoped() : State{} {}
  Scoped(const Scoped&) = delete;
  Scoped& operator=(const Scoped&) = delete;
  ~Scoped() { end(this); }
};

// Cuts `content` into at least one piece, each behind the header that `header(size, is_first, is_last)` gives.
void append_framed(BlobBuilder& out, const Blob& content, u64 piece_size,
                   const std::function<std::string(u64, bool, bool)>& header);

}  // namespace canon::codecs
