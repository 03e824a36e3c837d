// Where, when and by whom a build was made: what an audit looks for.
#pragma once

#include "normalizers/engine/node.h"

namespace canon {

struct Period {
  i64 first;
  i64 last;

  bool overlaps(const Period& other) const { return first <= other.last && other.first <= last; }
  Period widened(i64 seconds) const { return {first - seconds, last + seconds}; }
};

// A value that is empty is not known.
struct BuildOrigin {
  std::vector<std::string> directories;
  std::string home;
  std::string user;
  std::string host;
  std::string kernel;
  std::optional<Period> period;    // in which the build ran
  std::optional<i64> source_date;  // SOURCE_DATE_EPOCH, which is the same in the next build

  // Takes from `other` what is not known yet.
  BuildOrigin completed_by(const BuildOrigin& other) const;
  // Such as "the user alice".
  std::vector<std::string> phrases() const;
};

// Seconds since 1970, or a date in any usual spelling. Throws Failure.
Period parse_build_time(std::string_view text);

// What a .buildinfo file beside the package at `path` says, or an rpm's header. Throws Failure.
BuildOrigin recorded_origin(const std::string& path, const Node& node);
// A build that has just run in the current directory.
BuildOrigin this_machine();

}  // namespace canon
