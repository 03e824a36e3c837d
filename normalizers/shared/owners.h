#pragma once

#include <sys/stat.h>

#include <optional>

#include "support/bytes/bytes.h"

namespace canon {

// Decides whether the owners in one archive or directory are noise.
//
// One owner throughout is whoever ran the build. Several owners are deliberate. So is the owner of anything setuid or
// setgid, since it decides whom a program runs as, or which group new files get.
template <class Owner>
class OwnerRule {
 public:
  // `owner` is none for an entry that records no owner.
  void observe(const std::optional<Owner>& owner, u64 mode) {
    if ((mode & (S_ISUID | S_ISGID)) != 0 || (owner && first_ && *owner != *first_)) is_deliberate_ = true;
    if (!first_) first_ = owner;
  }
  bool is_noise() const { return !is_deliberate_; }

 private:
  std::optional<Owner> first_;
  bool is_deliberate_ = false;
};

}  // namespace canon
