#include "formats/archive/iso.h"

#include <set>

#include "support/bytes/splices.h"
#include "support/text/calendar.h"
#include "support/text/text.h"

namespace canon::iso {
namespace {

constexpr u64 sector_size = 2048;
constexpr u64 first_descriptor = 16;
constexpr u64 short_date = 7;
constexpr u64 long_date = 17;
constexpr u64 root_record = 156;
constexpr u64 record_size = 33;  // without the name

class Finder {
 public:
  Finder(Image& image, SizeBudget& budget) : image_(image), budget_(budget) {}

  void run() {
    // xorriso writes its first session at sector 32, and a copy of the descriptors in the usual place.
    constexpr u64 session = 32;
    const std::string primary = read_descriptors(first_descriptor);
    const Blob copy = image_.bytes.from(std::min(image_.bytes.size(), (session + first_descriptor) * sector_size));
    if (copy.head(6) == primary.substr(0, 6) && copy.head(root_record + 18).ends_with(primary.substr(root_record, 18)))
      read_descriptors(session + first_descriptor);
    image_.is_bootable = image_.is_bootable || !image_.bytes.slice(0, first_descriptor * sector_size).is_zero();
    const u64 size = sector_size * load<u32>(primary, 80);
    require_range(0, size, image_.bytes.size(), "the volume");
    if (!image_.is_bootable && !image_.bytes.from(size).is_zero())
      throw Unsupported("the ISO image has bytes after its end, such as a signature or a tree of hashes");
    while (!directories_.empty()) {
      const auto [offset, length] = directories_.back();
      directories_.pop_back();
      read_directory(offset, length);
    }
  }

 private:
  std::string sector(u64 number) const {
    return image_.bytes.read(number * sector_size, sector_size, "a volume descriptor");
  }

  // Returns the primary one.
  std::string read_descriptors(u64 first) {
    constexpr u64 most = 32;
    constexpr u8 terminator = 255;
    std::string primary;
    u64 number = first;
    for (std::string bytes; load<u8>(bytes = sector(number), 0) != terminator; ++number) {
      require(bytes.substr(1, 5) == "CD001" && number < first + most, "the ISO image's descriptors have no end");
      image_.is_bootable = image_.is_bootable || bytes[0] == 0;
      if (bytes[0] == 1 || bytes[0] == 2) read_volume(number * sector_size, bytes);
      if (bytes[0] == 1 && primary.empty()) primary = bytes;
    }
    require(!primary.empty(), "the ISO image has no primary descriptor");
    const std::string next = image_.bytes.from((number + 1) * sector_size).head(sector_size);
    if (contains(next.substr(0, 6), "BEA01")) throw Unsupported("the ISO image also holds a UDF file system");
    if (next.starts_with("libisofs_")) throw Unsupported("the ISO image records MD5 sums of itself");
    return primary;
  }

  void read_volume(u64 offset, std::string_view bytes) {
    constexpr u64 dates = 813;
    if (load<u16>(bytes, 128) != sector_size) throw Unsupported("the ISO image has an unusual block size");
    const std::string application = lower(bytes.substr(883, 512));
    if (contains(application, "sum") || contains(application, "signature"))
      throw Unsupported("the ISO image records a checksum of itself");
    for (const u64 index : {0U, 1U, 3U})  // The third says when the volume expires.
      add(offset + dates + index * long_date, bytes.substr(dates + index * long_date, long_date), true);
    read_record(offset + root_record, bytes.substr(root_record, record_size + 1));
  }

  void add(u64 offset, std::string_view bytes, bool is_of_volume = false) {
    image_.stamps.push_back({offset, std::string(bytes), is_of_volume});
  }

  // Directories and continuation areas do not overlap, so all of them fit in the image.
  std::string read_area(u64 offset, u64 size, std::string_view field) {
    require((bytes_read_ += size) <= image_.bytes.size(), "the ISO image's directories overlap");
    if (size > 64 * mib) throw Unsupported("a directory of the ISO image is larger than 64 MiB, which is the limit");
    return image_.bytes.read(offset, size, field);
  }

  void read_directory(u64 offset, u64 size) {
    const std::string bytes = read_area(offset, size, "a directory");
    for (u64 at = 0; at < bytes.size();) {
      const u64 length = load<u8>(bytes, at);
      if (length > 0) read_record(offset + at, slice(bytes, at, length, "a record of a directory"));
      at = length > 0 ? at + length : round_up(at + 1, sector_size);
    }
  }

  void read_record(u64 offset, std::string_view record) {
    constexpr u8 directory_flag = 2;
    require(record.size() > record_size, "a record of the ISO image is too short");
    const u64 name_size = load<u8>(record, record_size - 1);
    const bool is_dot = name_size == 1 && load<u8>(record, record_size) <= 1;
    if (!is_dot) budget_.spend_members(1);
    add(offset + 18, record.substr(18, short_date));
    if ((load<u8>(record, 25) & directory_flag) != 0) {
      const u64 start = sector_size * (u64{load<u32>(record, 2)} + load<u8>(record, 1));
      if (seen_.insert(start).second) directories_.emplace_back(start, load<u32>(record, 10));
    }
    const u64 extensions = std::min<u64>(round_up(record_size + name_size, 2), record.size());
    std::string area(record.substr(extensions));
    for (std::optional<u64> at = offset + extensions; at;) at = read_extensions(*at, area);
  }

  // If they go on elsewhere, that place is returned, and `area` gets its bytes.
  std::optional<u64> read_extensions(u64 offset, std::string& area) {
    std::optional<std::pair<u64, u64>> next;
    for (u64 at = 0;
         at + 4 <= area.size() && load<u8>(area, at + 2) >= 4 && fits(at, load<u8>(area, at + 2), area.size());) {
      const std::string_view entry = std::string_view(area).substr(at, load<u8>(area, at + 2));
      if (entry.starts_with("CE") && entry.size() == 28)
        next = {sector_size * load<u32>(entry, 4) + load<u32>(entry, 12), load<u32>(entry, 20)};
      if (entry.starts_with("TF") && entry.size() > 4) read_times(offset + at, entry);
      at += entry.size();
    }
    if (!next || !seen_.insert(next->first).second) return std::nullopt;
    area = read_area(next->first, next->second, "a continuation area");
    return next->first;
  }

  // The flags say which times follow: of creation, change, access and status, and then some that a user has chosen.
  void read_times(u64 offset, std::string_view entry) {
    const auto flags = load<u8>(entry, 4);
    const u64 size = (flags & 0x80U) != 0 ? long_date : short_date;
    for (u64 i = 0; std::cmp_less(i, std::popcount(flags & 0xFU)); ++i)
      add(offset + 5 + i * size, slice(entry, 5 + i * size, size, "a time of Rock Ridge"));
  }

  Image& image_;
  SizeBudget& budget_;
  std::vector<std::pair<u64, u64>> directories_;
  std::set<u64> seen_;
  u64 bytes_read_ = 0;
};

}  // namespace

// The last byte is the zone, in quarters of an hour.
std::optional<i64> Stamp::time() const {
  const auto byte = [&](size_t at) { return int{load<u8>(bytes, at)}; };
  const auto digits = [&](size_t at, size_t size = 2) {
    return static_cast<int>(parse_number(bytes.substr(at, size)).value_or(0));
  };
  const Date date = bytes.size() == short_date
                        ? Date{1900 + byte(0), byte(1), byte(2), byte(3), byte(4), byte(5)}
                        : Date{digits(0, 4), digits(4), digits(6), digits(8), digits(10), digits(12)};
  if (date.month == 0) return std::nullopt;
  return to_time(date) - i64{15} * 60 * static_cast<std::int8_t>(bytes.back());
}

void Stamp::set(i64 time) {
  const Date date = to_date(time);
  const bool is_short = bytes.size() == short_date;
  bytes = is_short ? ""
                   : fmt::format("{:04}{:02}{:02}{:02}{:02}{:02}00", date.year, date.month, date.day, date.hour,
                                 date.minute, date.second);
  for (const int number : {date.year - 1900, date.month, date.day, date.hour, date.minute, date.second}) {
    if (is_short) bytes += static_cast<char>(number);
  }
  bytes += '\0';
}

bool has_magic(const Blob& bytes) {
  constexpr u64 offset = first_descriptor * sector_size + 1;
  return bytes.size() > offset && bytes.from(offset).head(5) == "CD001";
}

Image read(const Blob& bytes, SizeBudget& budget) {
  Image image{bytes, {}};
  Finder(image, budget).run();
  return image;
}

Blob write(const Image& image) {
  Splices splices;
  for (const Stamp& stamp : image.stamps) splices.overwrite(stamp.offset, stamp.bytes);
  return splices.apply(image.bytes);
}

}  // namespace canon::iso
