// The passes of a zip, and what the formats that are built on it need.
#pragma once

#include "formats/archive/zip/zip.h"
#include "normalizers/shared/entries.h"

namespace canon::zip {

inline constexpr PassInfo time_pass{"zip.mtime", "set entries' times to the epoch; drop the times in extra fields"};
inline constexpr PassInfo owner_pass{"zip.owner",
                                     "drop the owner when all entries share one and none is setuid or setgid"};
inline constexpr PassInfo system_pass{"zip.system", "give entries from Windows the modes that unzip gives them",
                                      Effect::discards, since_form_2};
inline constexpr PassInfo order_pass{"zip.order", "sort entries by name, behind those that have to come first"};
inline constexpr PassInfo encoding_pass{
    "zip.encoding", "write headers canonically; recompress the entries whose format canon normalizes"};
inline constexpr PassInfo record_pass{"wheel.record", "sort the rows of a wheel's RECORD"};

struct Content {
  Blob now;
  Blob as_packed;  // what the entry's data unpacks to
  u32 crc = 0;     // of as_packed
};

struct Zip {
  Archive archive;
  std::vector<Content> contents;       // for each entry
  int level = 6;                       // as in zip, jar and Python
  bool media_type_has_extras = false;  // Readers then do not recognize the file.
};

// The time in an extra field, which is in UTC, else the DOS time.
i64 time_of(const Entry& entry);
bool has_exact_time(const Entry& entry);
std::vector<u32> fixed_dos_times(const Archive& archive, const Clock& clock);
void fix_times(Zip& zip, const Context& context);
void drop_owners(Zip& zip);
void fix_pkware_times(Zip& zip);
void drop_pkware_owners(Zip& zip);
void give_unix_modes(Zip& zip);
inline constexpr u16 unix_times_id = 0x5455;
bool is_pkware_extra(const Extra& extra);
bool is_time_extra(const Extra& extra);
bool is_owner_extra(const Extra& extra);

std::optional<Refusal> sort_entries(Zip& zip, const Context& context);
// Marks a jar as one, and belongs to the first entry.
inline constexpr u16 jar_marker_id = 0xCAFE;
// The signature files of a jar.
bool is_jar_signature(std::string_view name);
// Without a manifest and a .SF file, files with such names are ordinary ones.
bool is_signed_jar(const Archive& archive);
// Why no byte of the archive may change.
std::optional<Refusal> find_obstacle(const Archive& archive, const Policy& policy);
// Why the files in it may not change, though their order and times may.
std::optional<Refusal> find_content_signature(const Archive& archive, const Policy& policy);
void align_for_android(Archive& archive);
// For each entry, whether its reader takes it only uncompressed.
std::vector<bool> find_must_be_stored(const Zip& zip);
// Whether the entry is the "mimetype" of an EPUB or an OpenDocument file.
bool is_media_type(const Zip& zip, size_t entry);
// The entries that go into the hash of a Java module or a Go module.
struct HashedEntries {
  std::string_view prefix;
  std::string_view reason;
  bool is_recorded;  // A file that holds such hashes lies nearby.
};
std::optional<HashedEntries> find_hashed_entries(const Archive& archive, const Context& context);
void drop_signers_manifest(Zip& zip);

// The index of RECORD, if the archive is a wheel.
std::optional<size_t> find_record(const Archive& archive);
void sort_record(Zip& zip, const Context& context);
void derive_record(Zip& zip, DerivedValues& derived);

Description describe(const Zip& zip, const Policy& policy);

}  // namespace canon::zip
