// Mirrors an archive of builds in canonical form. The journal lets a run resume, and shards run side by side.
#pragma once

#include "workspace/journal.h"

namespace canon {

struct BatchProgress {
  u64 files = 0;
  u64 bytes = 0;
  u64 files_done = 0;
  u64 bytes_done = 0;
  u64 files_resumed = 0;  // done by an earlier run, and counted as done
  u64 bytes_resumed = 0;
  u64 lists_waiting = 0;  // for files that other shards have not finished
};

// One call at a time: `report` hears of each file that was worked on or is still bad, in order.
struct BatchSinks {
  ResultSink report;
  std::function<void(const BatchProgress&)> progress;
};

BatchProgress run_batch(const std::string& source, const std::string& destination, Shard shard, Policy policy,
                        const BatchSinks& sinks);

}  // namespace canon
