// An rpm header: typed arrays under numbered tags. librpm checks, reads and writes it; no macro of the host is loaded.
#pragma once

#include <rpm/rpmtag.h>

#include <map>

#include "support/bytes/blob.h"

namespace canon::rpm {

// Either the numbers or the strings are in use. Binary data is one string.
struct Value {
  rpmTagType type = RPM_NULL_TYPE;
  std::vector<u64> numbers;
  std::vector<std::string> strings;
  bool operator==(const Value&) const = default;
  size_t size() const { return numbers.size() + strings.size(); }
};

struct Header {
  rpmTagVal region = RPMTAG_HEADERIMMUTABLE;
  std::map<rpmTagVal, Value> tags;
  Blob original_bytes;  // write() returns these if nothing has changed.

  bool has(rpmTagVal tag) const { return tags.contains(tag); }
  // These are empty when the tag is absent, or of the other kind.
  std::span<u64> numbers(rpmTagVal tag);
  std::span<const u64> numbers(rpmTagVal tag) const;
  std::span<std::string> strings(rpmTagVal tag);
  std::span<const std::string> strings(rpmTagVal tag) const;
  std::string text(rpmTagVal tag) const { return strings(tag).empty() ? "" : strings(tag)[0]; }
  std::optional<u64> number(rpmTagVal tag) const {
    return numbers(tag).empty() ? std::nullopt : std::optional(numbers(tag)[0]);
  }
};

// Reads the header at the start of `bytes`.
Header read_header(const Blob& bytes, rpmTagVal region);
Blob write(const Header& header);
// Such as "Buildhost", or "tag 6000".
std::string tag_name(rpmTagVal tag);

}  // namespace canon::rpm
