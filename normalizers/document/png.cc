#include "formats/document/png.h"

#include "formats/archive/zip/zip.h"
#include "normalizers/engine/registry.h"
#include "normalizers/shared/text_spans.h"
#include "support/text/calendar.h"
#include "support/text/text.h"

namespace canon::png {
namespace {

constexpr PassInfo time_pass{"png.time", "drop the chunks that say when the image was written"};

bool is_time(const Chunk& chunk) {
  if (!is_one_of(chunk.type, {"tEXt", "zTXt", "iTXt"})) return chunk.type == "tIME";
  const std::string head = chunk.data.head(80);
  return head.starts_with("date:") || until_nul(head) == "Creation Time";
}

std::optional<i64> time_in(const Chunk& chunk) {
  const std::string head = chunk.data.head(160);
  if (chunk.type != "tIME") {
    const std::string_view text = std::string_view(head).substr(head.rfind('\0') + 1);
    const std::optional<i64> time = parse_iso_date(text);
    return time ? time : parse_mail_date(text);
  }
  if (head.size() != 7) return std::nullopt;
  const auto byte = [&](size_t at) { return int{load<u8>(head, at)}; };
  return to_time({std::min<int>(load<u16>(head, 0, big), 9999), byte(2), byte(3), byte(4), byte(5), byte(6)});
}

void drop_times(Image& image, const Context& context) {
  const auto times = [&] {
    Edits::Value value;
    for (const Chunk& chunk : image.chunks) {
      if (is_time(chunk)) value.add(chunk.data);
    }
    return value;
  };
  context.edits.track("time", times, [&] {
    std::erase_if(image.chunks, [&](const Chunk& chunk) {
      return is_time(chunk) && context.clock.replaces(time_in(chunk).value_or(context.clock.epoch));
    });
  });
}

// False CRCs matter only when there is a chunk to drop.
Protections protections(const Image& image) {
  if (std::ranges::none_of(image.chunks, is_time)) return {};
  for (const Chunk& chunk : image.chunks) {
    if (is_one_of(chunk.type, {"dSIG", "caBX", "iDOT"}))
      return {{"the " + chunk.type + " chunk signs or locates the other chunks"}};
  }
  if (zip::has_end_record(image.trailer, UINT16_MAX))
    return {{"a zip follows the image, and its offsets may depend on the image's size"}};
  return {};
}

void derive(Image& image, DerivedValues& derived) {
  for (Chunk& chunk : image.chunks) {
    const u32 crc = true_crc(chunk);
    if (derived.needs_update(chunk.crc == crc,
                             [&] { return "the CRC of the " + chunk.type + " chunk does not match"; })) {
      chunk.crc = crc;
    }
  }
}

Description describe(const Image& image, const Policy& /*policy*/) {
  Description description;
  u64 at = signature_size;
  for (const Chunk& chunk : image.chunks) {
    description.regions.push_back({chunk.type + " chunk", at, chunk_overhead + chunk.data.size()});
    at += description.regions.back().size;
  }
  description.regions.push_back({"the bytes after the end", at, image.trailer.size()});
  return description;
}

}  // namespace
}  // namespace canon::png

canon::Handler canon::png_handler() {
  using namespace png;
  return make_handler<Image>({
      .name = "png",
      .sniff = [](const Head& head) { return has_magic(head.bytes); },
      .read = png::read,
      .write = png::write,
      .passes = {{time_pass, always<drop_times>}},
      .describe = describe,
      .protections = protections,
      .derive = derive,
  });
}
