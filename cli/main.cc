#include <malloc.h>

#include "cli/compat/compat.h"
#include "cli/framework/command.h"
#include "support/os/process.h"

int main(int argc, char** argv) {
#ifdef __GLIBC__
  // Buffers come and go with each file. Keeping them in the heap saves faulting their pages in again.
  mallopt(M_MMAP_THRESHOLD, 16 * canon::mib);
  mallopt(M_TRIM_THRESHOLD, 32 * canon::mib);
#endif
  canon::set_up_own_process();
  const std::vector<std::string> words(argv, argv + argc);
  if (const std::optional<int> status = canon::cli::run_as_other_tool(words)) return *status;
  return canon::cli::run(words);
}
