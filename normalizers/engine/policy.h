// What one run should do. A profile is only a preset of these values.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "normalizers/engine/pass.h"
#include "support/location.h"

namespace canon {

// 1980-01-01, the earliest time that a zip can hold.
inline constexpr i64 default_epoch = 315532800;

enum class Profile : u8 { ship, compare };

struct Clock {
  i64 epoch = default_epoch;
  bool clamp = false;

  bool replaces(i64 time) const { return !clamp || time >= epoch; }
  i64 fix(i64 time) const { return replaces(time) ? epoch : time; }
};

struct Policy {
  int form = current_form;
  std::set<std::string, std::less<>> passes;
  std::optional<i64> epoch;  // else each package's own date, else default_epoch
  bool clamp = false;
  bool touch = false;  // The times on disk get fixed, or do not matter.
  bool repair = false;
  bool store = false;
  std::optional<int> level;
  bool preserve_signed = true;  // Leave alone what a signature or a digest elsewhere is known to cover.
  bool honor_checksum_files = true;
  bool drop_excluded = false;  // Empty an excluded member, instead of leaving it alone.
  std::vector<PathPattern> excludes;
  std::function<bool(std::string_view format, std::string_view name)>
      format_filter;  // of files on disk; empty wants all
  std::string build_root;
  unsigned max_depth = 32;
  u64 max_size = 64 * gib;
  u64 max_members = 5'000'000;
  bool record_applied_passes = false;  // Fill in Node::applied.
  bool keep_nodes = false;             // Fill in what it takes to explain a difference.

  bool enables(std::string_view pass) const { return passes.contains(pass); }
  bool runs(const PassInfo& pass) const { return pass.forms.contains(form) && enables(pass.name); }
  bool is_excluded(const Location& location) const {
    return std::ranges::any_of(excludes, [&](const PathPattern& pattern) { return pattern.matches(location); });
  }
  Clock clock() const { return {epoch.value_or(default_epoch), clamp}; }
  // None means stored.
  std::optional<int> level_or(int usual) const { return store ? std::nullopt : std::optional(level.value_or(usual)); }
};

// `enable` and `skip` hold globs. Skipping wins, except over a pass that `enable` names in full.
// Throws Failure for a glob that matches no pass.
Policy make_policy(Profile profile, const std::vector<std::string>& enable = {},
                   const std::vector<std::string>& skip = {}, int form = current_form);

}  // namespace canon
