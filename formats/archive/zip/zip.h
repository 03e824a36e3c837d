// zip: for each entry a local header and its data; then a central directory that repeats the headers and says where
// they lie; then an end record, which readers find by searching backwards. So anything may come first, such as a
// launcher. Numbers past 16 or 32 bits move to "zip64" records. Both headers end in a list of tagged extra fields.
#pragma once

#include <optional>

#include "support/bytes/spool.h"

namespace canon::zip {

inline constexpr u16 stored = 0;
inline constexpr u16 deflated = 8;
inline constexpr u16 utf8_flag = 0x800;
inline constexpr u8 unix_system = 3;
// Common readers refuse an entry that needs a later version of the format.
inline constexpr u8 latest_version = 46;

inline constexpr u16 unicode_path_id = 0x7075;  // an extra field with a version, a CRC and another name

struct Extra {
  u16 id;
  std::string data;
  bool operator==(const Extra&) const = default;
};

// The fields that the local header and the central header both have, with values that may differ.
struct Header {
  u16 version_needed = 0;
  u16 flags = 0;
  u32 dos_time = 0;
  std::vector<Extra> extras;  // without zip64 numbers and alignment, which the writer adds
  std::string stray_bytes;    // after the last whole field
  bool operator==(const Header&) const = default;

  const Extra* find(u16 id) const;
};

struct Entry {
  std::string name;
  std::string comment;
  Header local;
  Header central;
  u8 system = 0;
  u8 version_made_by = 0;
  u16 method = stored;
  u16 internal_attributes = 0;
  u32 external_attributes = 0;
  u32 crc = 0;
  u64 size = 0;
  u16 alignment = 0;  // of the data in the file
  Blob packed;
  bool operator==(const Entry&) const = default;

  bool has_unix_mode() const;
  // With the type in the upper bits, as in st_mode.
  u64 mode() const;
  bool can_unpack() const { return method == stored || method == deflated; }
};

struct Archive {
  Blob prefix;
  bool offsets_count_prefix = true;
  std::vector<Entry> entries;  // in the order of their data
  Blob signing_block;          // an APK's, in front of the directory
  std::string comment;
  Blob trailer;
  Blob original_bytes;  // write() returns these if nothing has changed.
};

bool has_magic(std::string_view head);
// Whether the file ends in an end record with a comment of at most `longest_comment` bytes.
bool has_end_record(const Blob& bytes, u16 longest_comment);
// Whether these bytes occur in the central directory. It is much cheaper than `read`.
bool directory_mentions(const Blob& bytes, std::string_view text);
Archive read(const Blob& bytes, SizeBudget& budget = SizeBudget::unlimited());
Blob write(const Archive& archive);
// Throws Bug unless libarchive lists the same entries in `written`.
void confirm_listing(const Archive& archive, const Blob& written);

Blob unpack(const Entry& entry);
// Without a level, the content is stored.
void pack(Entry& entry, const Blob& content, std::optional<int> level);

// Makes a stored entry a deflated one, without compressing it.
void frame_as_deflated(Entry& entry);

// DOS times name no zone; these take it to be UTC. They hold even seconds from 1980 on.
i64 from_dos_time(u32 dos_time);
u32 to_dos_time(i64 time);

}  // namespace canon::zip
