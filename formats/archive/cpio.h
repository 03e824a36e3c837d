// cpio: for each entry a header of numbers in ASCII, the name and the data; then an entry called TRAILER!!!.
//
// "newc" and "crc" write hex and align to four bytes; "crc" adds the sum of the data's bytes. "odc" writes octal.
// Hard links share device and inode numbers: odc repeats their data, and newc gives it to the last name only.
// rpm's stripped form has only an index into the package's own list of files.
#pragma once

#include "support/bytes/spool.h"

namespace canon::cpio {

enum class Dialect : u8 { newc, crc, odc, stripped };

struct Entry {
  Dialect dialect = Dialect::newc;
  std::string name;
  u64 index = 0;  // in the stripped form
  u64 inode = 0;
  u64 mode = 0;
  u64 uid = 0;
  u64 gid = 0;
  u64 links = 0;
  u64 time = 0;
  u64 device_major = 0;  // odc has one number, kept in the minor
  u64 device_minor = 0;
  u64 special_major = 0;
  u64 special_minor = 0;
  u64 checksum = 0;
  Blob data;
  bool operator==(const Entry&) const = default;
};

struct Archive {
  std::vector<Entry> entries;
  Entry end;
  u64 zeros_after = 0;
  bool lower_case = false;  // for the hex digits of a header that is written anew
  Blob original_bytes;      // Without those zeros. write() returns these if nothing has changed.
};

// An initramfs is several archives in a row, the last of them usually compressed.
struct Sequence {
  std::vector<Archive> archives;
  Blob rest;
};

// The size of the data that follows a stripped header with this index.
using StrippedSize = std::function<u64(u64)>;

bool has_magic(std::string_view head);
Sequence read(const Blob& bytes, SizeBudget& budget = SizeBudget::unlimited(), const StrippedSize& stripped_size = {});
Blob write(const Archive& archive);
Blob write(const Sequence& sequence);
// Throws Bug unless libarchive lists the same entries in `written`. It cannot read the stripped form.
void confirm_listing(const Archive& archive, const Blob& written);

}  // namespace canon::cpio
