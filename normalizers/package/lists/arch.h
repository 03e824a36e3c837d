#pragma once

#include "normalizers/archive/tar.h"

namespace canon {

// Whether the archive is an Arch package whose .MTREE will follow its files.
inline bool is_arch_package(const tar::Archive& archive, const Origin& origin) {
  return origin.policy.runs(own_checksums_pass) && tar::find_entry(archive, ".MTREE") != nullptr &&
         tar::find_entry(archive, ".PKGINFO") != nullptr;
}

}  // namespace canon
