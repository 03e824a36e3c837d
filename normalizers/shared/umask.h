#pragma once

#include "normalizers/engine/pass.h"

namespace canon {

inline constexpr PassInfo umask_pass{"file.umask", "give files the modes that umask 022 would have given",
                                     Effect::changes_behaviour};

// Undoes the umask of one container. Modes include the file type; symlinks and devices are left out.
class UmaskRemover {
 public:
  void observe(u64 mode) {
    if (applies_to(mode)) seen_ |= mode;
  }

  // Read access is added for the group, or for others, only if no entry gives them any. So a private file stays
  // private among public ones. A sticky directory is shared on purpose.
  u64 fix(u64 mode) const {
    if (!applies_to(mode) || (mode & 01000U) != 0) return mode;
    const u64 owner_access = mode >> 6U & 05U;
    if ((seen_ & 0070U) == 0) mode |= owner_access << 3U;
    if ((seen_ & 0007U) == 0) mode |= owner_access;
    return mode & ~u64{0022};
  }

  // Whether the two modes could be one mode under two umasks.
  static bool could_explain(u64 a, u64 b) {
    const auto alone = [](u64 mode) { return (mode & ~u64{0077}) | (mode >> 3U & 0050U) | (mode >> 6U & 05U); };
    const auto within_owner = [](u64 mode) { return ((mode | mode >> 3U) & ~(mode >> 6U) & 05U) == 0; };
    return alone(a) == alone(b) && within_owner(a) && within_owner(b);
  }

 private:
  static bool applies_to(u64 mode) {
    const u64 type = mode & 0170000U;
    return type == 0100000 || type == 0040000;
  }
  u64 seen_ = 0;
};

}  // namespace canon
