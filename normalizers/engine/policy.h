// What one run should do.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "normalizers/engine/pass.h"
#include "support/bytes/spool.h"
#include "support/location.h"
#include "support/text/path_map.h"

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

// All that decides the bytes of an output. A batch redoes its files when any of this changes.
struct FormOptions {
  int form = current_form;
  Profile profile = Profile::ship;
  std::set<std::string, std::less<>> passes;
  std::optional<i64> epoch;  // else each package's own date, else default_epoch
  bool clamp = false;
  bool touch = false;  // Set mtimes on disk to the epoch. Always true in compare, which ignores them.
  bool repair = false;
  std::optional<int> level;
  bool honor_checksum_files = true;
  bool update_checksums = false;
  u64 keep_layers = 0;
  std::vector<PathPattern> excludes;
  std::set<Location> excluded_files;  // Only verify sets these, to check what a baseline accepts.
  std::string build_root;
  PathMap path_map;

  // Whether streams are stored instead of compressed.
  bool stores() const { return profile == Profile::compare; }
  // Whether a file stays as it is when a signature or a known digest covers it.
  bool preserves_signed() const { return profile == Profile::ship; }
  // Whether an excluded member is emptied instead of left alone.
  bool drops_excluded() const { return profile == Profile::compare; }
  bool enables(std::string_view pass) const { return passes.contains(pass); }
  bool runs(const PassInfo& pass) const { return pass.forms.contains(form) && enables(pass.name); }
  bool maps_paths() const { return runs(map_path_pass) && !path_map.empty(); }
  bool excludes_anything() const { return !excludes.empty() || !excluded_files.empty(); }
  // Every pattern is tried, so that each one knows whether it has matched.
  bool is_excluded(const Location& location) const {
    const auto matches = [&](const PathPattern& pattern) { return pattern.matches(location); };
    return std::ranges::count_if(excludes, matches) > 0 || excluded_files.contains(location);
  }
  Clock clock() const { return {epoch.value_or(default_epoch), clamp}; }
  // None means stored.
  std::optional<int> level_or(int usual) const {
    return stores() ? std::nullopt : std::optional(level.value_or(usual));
  }
};

struct Limits {
  unsigned max_depth = 32;
  u64 max_size = 64 * gib;
  u64 max_members = 5'000'000;
};

class Statistics;

// What the engine notes down, at some cost.
struct Recording {
  bool record_applied_passes = false;  // Fill in Node::applied.
  bool keep_nodes = false;             // Fill in what it takes to explain a difference.
  bool discards_output = false;        // The outermost container is neither compressed nor written.
  Statistics* statistics = nullptr;
};

struct Policy : FormOptions, Limits, Recording {
  // Picks the files on disk that are opened. Empty picks all.
  std::function<bool(std::string_view format, std::string_view name)> format_filter;

  // For one artifact.
  SizeBudget budget() const { return SizeBudget(max_size, max_members, since_form_2.contains(form)); }
};

// `enable` and `skip` hold globs. Skipping wins, except over a pass that `enable` names in full.
// Throws Failure for a glob that matches no pass.
Policy make_policy(Profile profile, const std::vector<std::string>& enable = {},
                   const std::vector<std::string>& skip = {}, int form = current_form);

}  // namespace canon
