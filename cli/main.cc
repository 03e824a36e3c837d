#include "cli/compat/compat.h"
#include "cli/framework/command.h"
#include "support/os/memory.h"
#include "support/os/process.h"

int main(int argc, char** argv) {
  canon::keep_freed_memory();
  canon::set_up_own_process();
  const std::vector<std::string> words(argv, argv + argc);
  if (const std::optional<int> status = canon::cli::run_as_other_tool(words)) return *status;
  return canon::cli::run(words);
}
