// Bare xz, zstd and bzip2 files. They hold no times or names, so their only noise is how the content was packed.
#include "formats/cpio.h"
#include "formats/stream.h"
#include "normalizers/registry.h"

namespace canon {
namespace {

// The type of the content decides, never whether it changed: else a build that was already canonical would keep
// its own compressor's bytes, and the two would not converge.
void choose_encoding(Stream& stream, const Context& context) {
  if (stream.rigid || !(context.policy.store || context.editable_parts[0])) return;
  stream.encoding.level = context.policy.level_or(default_level(stream.encoding.codec));
  stream.packed.reset();
  stream.frames = 1;
}

Outcome decline(const Stream& stream, const Policy& /*policy*/) {
  if (cpio::follows_in(stream.trailer)) return Declined{"the cpio archive after it has to stay aligned", {}};
  return std::nullopt;
}

Parts parts(Stream& stream, const Context& /*context*/) {
  return {{{"", &stream.content, stream.rigid ? Part::Use::opaque : Part::Use::normalize, {}, {}}}};
}

template <Codec codec, const PassInfo& pass>
Handler handler_for() {
  return make_handler<Stream>({
      .name = codec_name(codec),
      .sniff = [](const Head& head) { return detect_codec(head.bytes) == codec; },
      .read = [](const Blob& bytes, Allowance& allowance) { return unpack(bytes, codec, allowance); },
      .write = pack,
      .passes = {{pass, always<choose_encoding>}},
      .describe =
          [](const Stream& stream, const Policy&) {
            Description description;
            description.fields = {derived_field("compression", describe_encoding(stream), pass.name),
                                  plain_field("bytes after the end", fingerprint(stream.trailer))};
            return description;
          },
      .decline = decline,
      .parts = parts,
  });
}

constexpr PassInfo xz_pass{"xz.encoding", "compress again at level 6, if passes edit the content's type"};
constexpr PassInfo zstd_pass{"zstd.encoding", "compress again at level 19, if passes edit the content's type"};
constexpr PassInfo bzip2_pass{"bzip2.encoding", "compress again at level 9, if passes edit the content's type"};

}  // namespace

Handler xz_handler() { return handler_for<Codec::xz, xz_pass>(); }
Handler zstd_handler() { return handler_for<Codec::zstd, zstd_pass>(); }
Handler bzip2_handler() { return handler_for<Codec::bzip2, bzip2_pass>(); }

}  // namespace canon
