// Writing one file so that, whenever the process dies, its name holds the old content or the new.
#pragma once

#include "support/os/temporary_file.h"

namespace canon {

struct WriteOptions {
  mode_t mode = 0666;  // The umask applies.
  bool sparse = false;
  bool sync = false;
  // Sets the metadata of the temporary file, after its content is written and before it is renamed.
  std::function<void(const std::string& temporary)> prepare;
};

// Creates or replaces `path`. A device or pipe at `path` is written to instead.
void write_file(const std::string& path, const Blob& content, const WriteOptions& options = {});
// Makes `path` another name of the file at `existing`.
void write_hard_link(const std::string& existing, const std::string& path);

// Neither follows a symlink.
void set_time(const std::string& path, timespec time);
void set_mode(const std::string& path, mode_t mode);

void sync_directory(const std::string& directory);

}  // namespace canon
