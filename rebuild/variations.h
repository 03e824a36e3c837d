// The 13 ways in which two builds' conditions can differ. Each has a setting for "off" and one for "on".
#pragma once

#include <chrono>
#include <span>

#include "rebuild/variation_set.h"
#include "support/bytes/bytes.h"
#include "support/os/process.h"

namespace canon {

// The kernel stamps files with a clock that lags by up to this much.
inline constexpr std::chrono::milliseconds longest_tick(12);

// What stays the same through all builds.
struct Site {
  std::string work;  // a private directory
  std::string source;
  i64 started = 0;  // in seconds since 1970
};

// One build's conditions, as the variations put them together.
struct Setup {
  Process process;
  std::vector<std::string> bwrap_options = {};
  bool is_group_writable = false;  // The source was checked out under umask 002.
  bool is_fresh_checkout = false;  // Git keeps no times, so its files have that of the build's start.
};

struct Variation {
  enum class Means : u8 {
    settings,    // of the process
    preload,     // canon's library
    namespaces,  // bubblewrap's
  };
  std::string_view name;
  Means means;
  void (*apply)(Setup&, const Site&, bool on);
  std::string_view probe;           // a shell command whose output shows whether the variation took effect
  std::string_view usual_obstacle;  // why it would have none
  // Writes the files that `apply` refers to. Throws Failure, with the reason why the variation cannot be made.
  void (*prepare)(const Site&) = nullptr;
  std::string_view without_namespaces = {};  // what can still be varied then
};

std::span<const Variation> variations();

// `--vary`: names, or names with a "-" in front that are taken from the rest. Throws Failure.
VariationSet parse_variations(const std::vector<std::string>& list);

// Whether the real clock, or that of a build, has shown about this time since the first build began.
bool has_been_on_a_clock(const Site& site, i64 time);

// Where a build runs unless `build-path` moves it.
std::string usual_build_directory(const Site& site);

}  // namespace canon
