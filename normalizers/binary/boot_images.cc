// U-Boot's uImage and uClinux's bFLT: each a 64-byte big-endian header with a build time, and then the data.
#include "normalizers/engine/registry.h"

namespace canon {
namespace {

constexpr u64 header_size = 64;

struct Image {
  std::string header;
  Blob data;

  u32 word(u64 offset) const { return load<u32>(header, offset, big); }
};

Image read_image(const Blob& bytes) { return {bytes.read(0, header_size, "the header"), bytes.from(header_size)}; }

Blob write_image(const Image& image) { return Blob::join({Blob(image.header), image.data}); }

template <u64 offset>
void fix_time(Image& image, const Context& context) {
  context.edits.track(
      "time", [&] { return Edits::Value(image.word(offset)); },
      [&] { store<u32>(image.header, offset, static_cast<u64>(context.clock.fix(image.word(offset))), big); });
}

Description describe(const Image& image, const Policy& /*policy*/) {
  Description description;
  description.regions = {{"the header", 0, header_size}, {"the data", header_size, image.data.size()}};
  return description;
}

constexpr PassInfo uimage_pass{"uimage.time", "set the time in the header to the epoch"};
constexpr u64 uimage_header_crc = 4;
constexpr u64 uimage_time = 8;
constexpr u64 uimage_data_size = 12;
constexpr u64 uimage_data_crc = 24;

void derive_uimage(Image& image, DerivedValues& derived) {
  const auto derive_crc = [&](u64 offset, u32 crc, const char* complaint) {
    if (derived.needs_update(image.word(offset) == crc, [&] { return complaint; }))
      store<u32>(image.header, offset, crc, big);
  };
  derive_crc(uimage_data_crc, crc32_of(image.data.slice(0, image.word(uimage_data_size), "the data")),
             "the CRC of the image's data does not match");
  std::string blank = image.header;
  store<u32>(blank, uimage_header_crc, 0);
  derive_crc(uimage_header_crc, crc32_of(blank), "the CRC of the image's header does not match");
}

constexpr PassInfo bflt_pass{"bflt.time", "set the build date in the header to the epoch"};
constexpr u64 bflt_revision = 4;
constexpr u64 bflt_time = 40;

Image read_bflt(const Blob& bytes) {
  Image image = read_image(bytes);
  const u32 revision = image.word(bflt_revision);
  if (revision != 2 && revision != 4)
    throw Unsupported("the bFLT header has the unknown revision " + std::to_string(revision));
  return image;
}

}  // namespace

Handler uimage_handler() {
  return make_handler<Image>({
      .name = "uimage",
      .sniff = [](const Head& head) { return head.bytes.starts_with("\x27\x05\x19\x56"); },
      .read = read_plain<read_image>,
      .write = write_image,
      .passes = {{uimage_pass, always<fix_time<uimage_time>>}},
      .describe = describe,
      .derive = derive_uimage,
  });
}

Handler bflt_handler() {
  return make_handler<Image>({
      .name = "bflt",
      .sniff = [](const Head& head) { return head.bytes.starts_with({"bFLT\0\0\0", 7}); },
      .read = read_plain<read_bflt>,
      .write = write_image,
      .passes = {{bflt_pass, always<fix_time<bflt_time>>}},
      .describe = describe,
  });
}

}  // namespace canon
