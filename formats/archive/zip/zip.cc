// What one zip entry means: its mode, its time and its content.
#include "formats/archive/zip/zip.h"

#include <sys/stat.h>

#include <algorithm>

#include "formats/codecs/codecs.h"
#include "support/text/calendar.h"

namespace canon::zip {
namespace {

constexpr int first_year = 1980;

codecs::Decoded inflate_entry(const Entry& entry) {
  SizeBudget as_stated(entry.size);
  try {
    return codecs::decode_deflate(entry.packed, as_stated, entry.size);
  } catch (const LimitExceeded&) {
    throw Malformed(entry.name + " is larger than the zip says");
  } catch (const Malformed& error) {
    throw Malformed(entry.name + ": " + error.what());
  }
}

}  // namespace

const Extra* Header::find(u16 id) const {
  const auto found = std::ranges::find(extras, id, &Extra::id);
  return found == extras.end() ? nullptr : &*found;
}

bool Entry::has_unix_mode() const {
  constexpr u8 macos_system = 19;
  return (system == unix_system || system == macos_system) && external_attributes >> 16U != 0;
}

u64 Entry::mode() const {
  const u64 stated = has_unix_mode() ? external_attributes >> 16U : 0;
  if (name.ends_with('/')) return S_IFDIR | (stated & 07777U);
  return (stated & S_IFMT) == 0 ? S_IFREG | stated : stated;
}

Blob unpack(const Entry& entry) {
  const bool is_plain = entry.method == stored || entry.packed.empty();
  const auto [content, consumed] = is_plain ? codecs::Decoded{entry.packed, entry.packed.size()} : inflate_entry(entry);
  if (content.size() != entry.size) throw Malformed(entry.name + " has another size than the zip says");
  if (consumed != entry.packed.size()) throw Unsupported("the zip has unlisted bytes after " + entry.name);
  return content;
}

void pack(Entry& entry, const Blob& content, std::optional<int> level) {
  entry.method = level ? deflated : stored;
  entry.packed = level ? codecs::encode_deflate(content, *level) : content;
  entry.size = content.size();
}

void frame_as_deflated(Entry& entry) {
  entry.method = deflated;
  entry.packed = codecs::store_deflate(entry.packed);
}

i64 from_dos_time(u32 dos_time) {
  const auto bits = [dos_time](unsigned shift, unsigned count) {
    return static_cast<int>(dos_time >> shift & ((1U << count) - 1));
  };
  return to_time({first_year + bits(25, 7), bits(21, 4), bits(16, 5), bits(11, 5), bits(5, 6), 2 * bits(0, 5)});
}

u32 to_dos_time(i64 time) {
  const Date date = to_date(std::clamp(time, to_time({first_year}), to_time({first_year + 128}) - 1));
  const auto bits = [](int value, unsigned shift) { return static_cast<u32>(value) << shift; };
  return bits(date.year - first_year, 25) | bits(date.month, 21) | bits(date.day, 16) | bits(date.hour, 11) |
         bits(date.minute, 5) | bits(date.second / 2, 0);
}

}  // namespace canon::zip
