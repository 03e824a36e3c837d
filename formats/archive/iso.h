// ISO 9660 is a row of sectors. Descriptors from sector 16 on give the volume's dates, and the root of one tree of
// directories each: the plain one, and Joliet's. Each record in a directory has a date, and may have Rock Ridge's
// times. All dates have fixed sizes, so this reader only finds them.
#pragma once

#include "support/bytes/spool.h"

namespace canon::iso {

struct Stamp {
  u64 offset;
  std::string bytes;  // 7 numbers, or 16 digits and the zone
  bool is_of_volume;

  // None for a date that is not set.
  std::optional<i64> time() const;
  void set(i64 time);
};

struct Image {
  Blob bytes;
  std::vector<Stamp> stamps;
  bool is_bootable = false;
};

bool has_magic(const Blob& bytes);
// Throws Unsupported for an image that records a checksum of itself, or holds a second file system.
Image read(const Blob& bytes, SizeBudget& budget);
Blob write(const Image& image);

}  // namespace canon::iso
