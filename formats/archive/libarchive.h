// libarchive's view of an archive: a second opinion on what canon wrote, and a way into containers that it cannot
// write.
#pragma once

#include "support/bytes/spool.h"

namespace canon::libarchive {

enum class Kind : u8 { tar, cpio, zip, seven_zip, iso, cab, lz4, lzip };

struct Entry {
  std::optional<std::string> name;  // none when libarchive cannot convert it
  std::string link;
  std::optional<u64> size;
  u32 mode = 0;
  i64 time = 0;
  Blob content;
};

// With a budget, the contents are unpacked too. Throws Malformed.
void read(const Blob& archive, Kind kind, SizeBudget* budget, const std::function<void(Entry&&)>& visit);

struct Expected {
  std::string_view name;
  std::optional<u64> size;
};

// Throws Bug unless libarchive lists exactly these members.
void confirm(const Blob& archive, Kind kind, const std::vector<Expected>& members);
// Runs `check_output`. libarchive has limits of its own, such as 1 MiB for a pax header. So a failure is a Bug only if
// `check_input` passes, and is otherwise thrown as Unsupported.
void confirm_or_decline(const std::function<void()>& check_output, const std::function<void()>& check_input);

// The containers that canon opens only to explain a difference.
std::optional<Kind> foreign_kind(const Blob& bytes);

}  // namespace canon::libarchive
