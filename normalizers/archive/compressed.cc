// Bare xz, zstd and bzip2 files. They hold no times or names, so their only noise is how the content was packed.
#include "formats/codecs/stream.h"
#include "normalizers/engine/registry.h"
#include "normalizers/shared/trailer.h"

namespace canon {
namespace {

struct Compressed : Stream {
  bool content_is_normalized = false;
};

void choose_encoding(Compressed& stream, const Context& context) {
  if (stream.has_fixed_layout || !(context.policy.stores() || stream.content_is_normalized)) return;
  context.edits.reencode("compression", Edits::Value(describe_encoding(stream)));
  stream.encoding.level = context.policy.level_or(default_level(stream.encoding.codec));
  stream.packed.reset();
  stream.frames = 1;
}

// Form 1 stores crc64, the usual check, as no check at all, and takes those exact bytes for crc64 when it reads them.
// An empty stream has no block, which is what tells those bytes from a stream that really has no check.
void keep_xz_framing_of_form_1(Stream& stream) {
  if (stream.content.empty()) return;
  const codecs::XzCheck check = stream.encoding.check;
  stream.encoding.xz_as_form_1 =
      check == codecs::XzCheck::crc64 ||
      (check == codecs::XzCheck::none && stream.packed &&
       stream.packed->bytes == Blob::join({codecs::store_xz_as_form_1(stream.packed->content), stream.trailer}));
}

std::optional<Refusal> decline(const Compressed& stream, const Policy& policy) {
  if (stream.padded && policy.preserves_signed())
    return Refusal{"zeros lie between the compressed streams, and their offsets may matter", {}};
  return decline_trailer(stream.trailer, policy);
}

Parts parts(Compressed& stream, const Context& /*context*/) {
  return {.list = {{"", &stream.content, stream.has_fixed_layout ? Part::Use::opaque : Part::Use::normalize}},
          .mark_normalized = [&stream](size_t) { stream.content_is_normalized = true; }};
}

Description describe(const Stream& stream, std::string_view pass) {
  Description description;
  description.fields = {incidental_field("compression", describe_encoding(stream), pass),
                        plain_field("data after the end", fingerprint(stream.trailer))};
  // Linux reads only crc32 or no check.
  if (stream.encoding.codec == Codec::xz)
    description.fields.push_back(plain_field("xz check", std::string(xz_check_name(stream.encoding.check))));
  return description;
}

template <Codec codec, const PassInfo& pass>
Format<Compressed> format_for() {
  return {
      .name = codec_name(codec),
      .sniff = [](const Head& head) { return detect_codec(head.bytes) == codec; },
      .read = [](const Blob& bytes, SizeBudget& budget) { return Compressed{unpack(bytes, codec, budget)}; },
      .write = [](const Compressed& stream) { return pack(stream); },
      .passes = {{pass, always<choose_encoding>}},
      .describe = [](const Compressed& stream, const Policy&) { return describe(stream, pass.name); },
      .decline = decline,
      .parts = parts,
  };
}

constexpr PassInfo xz_pass{"xz.encoding", "recompress at level 6 when the payload is a format that canon normalizes"};
constexpr PassInfo zstd_pass{"zstd.encoding",
                             "recompress at level 19 when the payload is a format that canon normalizes"};
constexpr PassInfo bzip2_pass{"bzip2.encoding",
                              "recompress at level 9 when the payload is a format that canon normalizes"};

}  // namespace

Handler xz_handler() {
  Format<Compressed> format = format_for<Codec::xz, xz_pass>();
  format.passes.insert(format.passes.begin(), {xz_pass.in(only_form_1), always<keep_xz_framing_of_form_1>});
  return make_handler(std::move(format));
}

Handler zstd_handler() { return make_handler(format_for<Codec::zstd, zstd_pass>()); }
Handler bzip2_handler() { return make_handler(format_for<Codec::bzip2, bzip2_pass>()); }

}  // namespace canon
