// What a document says, as named values. Descriptions explain differences; they never decide about them.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/bytes/bytes.h"

namespace canon {

// From the most fundamental to the least.
enum class Cause : u8 {
  cpu_features,
  toolchain,
  version,
  dependencies,
  missing_file,
  content,
  vcs_state,
  build_host,
  environment,
  build_path,
  timestamp,
  timezone,
  locale,
  random,
  address,
  uninitialized,
  renamed_file,
  link_order,
  member_order,
  line_order,
  item_order,
  line_endings,
  permissions,
  stale_digest,
  noise,  // only in an audit
};

struct Field {
  std::string name;
  std::string value;      // an absent field counts as empty
  std::string_view pass;  // If this pass is off or has declined, the report says so beside a difference.
  Cause cause = Cause::content;
  bool derived = false;     // It also changes when something else does, so it is no difference of its own.
  bool incidental = false;  // It is derived as a rule, but nothing checks that. A report lists it as a likely effect.
};

Field plain_field(std::string name, std::string value, Cause cause = Cause::content, std::string_view pass = {});
Field noise_field(std::string name, std::string value, std::string_view pass);
Field derived_field(std::string name, std::string value, std::string_view pass = {});
Field incidental_field(std::string name, std::string value, std::string_view pass = {});
Field time_field(std::string name, i64 time, std::string_view pass);
Field mode_field(u64 mode);

// A named range of a file, such as a chunk or section.
struct Region {
  std::string name;
  u64 offset;
  u64 size;
};

// It may refer to the document, and must not outlive it.
struct Description {
  std::vector<Field> fields;
  std::vector<Region> regions;
  bool is_complete = false;  // Any byte that differs makes some field differ.
  std::vector<std::string> members;
  std::string_view order_pass;
  std::function<std::vector<Field>(size_t)> member_fields;  // the first is the member's type
};

Description with_fields(std::vector<Field> fields);

struct FieldDifference {
  std::string_view member;  // empty for the document's own fields
  const Field* a;           // null when only the other side has the member
  const Field* b;
  const Field& either() const {
    return a != nullptr && (b == nullptr || !a->pass.empty() || b->pass.empty()) ? *a : *b;
  }
};

// Pairs equal names, the nth occurrence with the nth. An unpaired one has `unpaired` as its partner.
inline constexpr size_t unpaired = SIZE_MAX;
std::vector<std::pair<size_t, size_t>> pair_by_name(const std::vector<std::string_view>& a,
                                                    const std::vector<std::string_view>& b);

void for_each_difference(std::string_view member, const std::vector<Field>& a, const std::vector<Field>& b,
                         const std::function<void(const FieldDifference&)>& visit);
// The order of the members that both have counts as a field "member order".
void for_each_difference(const Description& a, const Description& b,
                         const std::function<void(const FieldDifference&)>& visit);

}  // namespace canon
