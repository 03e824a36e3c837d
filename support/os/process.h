// canon's own process, and the programs that it starts. Those get the state that canon's caller gave it.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace canon {

// Sets the time zone, the limits and the signals that canon works with, and remembers the caller's.
void set_up_own_process();

using Environment = std::map<std::string, std::string>;
Environment callers_environment();

// The numbers of the CPUs that this process may run on.
std::vector<size_t> usable_cpus();

struct Process {
  std::vector<std::string> command;
  std::string directory;
  std::string log;  // the file for its output and its errors
  Environment environment = callers_environment();
  std::optional<mode_t> umask = {};
  unsigned long persona = 0;  // flags for personality(2)
  std::vector<size_t> cpus = {};
};

// Runs it in a session of its own, without input, and then ends whatever is left of that session.
// Returns none on success, and else words such as "exit status 2". Throws Failure when canon gets a signal.
std::optional<std::string> run_process(const Process& process);

}  // namespace canon
