#include <malloc.h>
#include <sys/resource.h>

#include <cstdlib>

#include "cli/compat/compat.h"
#include "cli/framework/command.h"
#include "support/os/temporary_file.h"

int main(int argc, char** argv) {
#ifdef __GLIBC__
  // Buffers come and go with each file. Keeping them in the heap saves faulting their pages in again.
  mallopt(M_MMAP_THRESHOLD, 16 * canon::mib);
  mallopt(M_TRIM_THRESHOLD, 32 * canon::mib);
#endif
  // libarchive converts each zip entry's time, and without TZ the C library looks for the zone's file every time.
  setenv("TZ", "UTC0", 1);
  // Each file of a group waits in an open temporary file until the whole group is ready.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  canon::defer_signals_while_writing();
  const std::vector<std::string> words(argv, argv + argc);
  if (const std::optional<int> status = canon::cli::run_as_other_tool(words)) return *status;
  return canon::cli::run(words);
}
