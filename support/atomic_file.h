// Writing files so that, whenever the process dies, each name holds the old content or the new.
//
// New content goes to a hidden file beside the target, which is then renamed. The hidden name follows from the
// target's name, and its writer holds a lock on it. So two writers take turns, and an unlocked one is a leftover.
#pragma once

#include "support/file.h"

namespace canon {

// The input is no longer what was read. Nothing was written.
struct InputChanged : Failure {
  InputChanged() : Failure("the file changed while canon worked on it; left as it is") {}
};

struct WriteOptions {
  std::optional<mode_t> mode;  // else 0666 less the umask
  std::optional<timespec> time;
  bool sync = false;
};

// Creates or replaces `path`. A device or pipe at `path` is written to instead.
void write_file(const std::string& path, const Blob& content, const WriteOptions& options = {});

// Replaces `original` under all its `names`, keeping mode, owner, extended attributes, times and hard links.
void replace_file(const InputFile& original, std::span<const std::string> names, const Blob& content, bool sync);

bool is_temporary_name(std::string_view path);
// Removes the temporary files that a killed run left among `paths`, or finishes its renaming of hard links.
void clear_leftovers(std::span<const std::string> paths);
void sync_folder(const std::string& folder);

// Makes SIGINT, SIGTERM and SIGHUP wait until no temporary file exists.
void defer_signals_while_writing();

}  // namespace canon
