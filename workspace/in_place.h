// Normalizing files and directories where they are.
#pragma once

#include "support/os/atomic_file.h"
#include "workspace/directory.h"

namespace canon {

struct InPlaceOptions {
  bool check = false;  // write nothing
  bool sync = false;
};

// Symlinks are followed only when named. `report` hears of each file that a format claimed or that failed, in order.
void normalize_in_place(const std::vector<std::string>& paths, const Policy& policy, const InPlaceOptions& options,
                        const ResultSink& report);

}  // namespace canon
