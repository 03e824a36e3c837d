#pragma once

#include "cli/framework/command.h"

namespace canon::cli {

// `canon batch --status [SRC] DEST`: the journals of all shards, summed up.
Status show_batch_status(const Arguments& arguments);

}  // namespace canon::cli
