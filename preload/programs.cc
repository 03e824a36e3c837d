// Notes each program that a build starts, so that canon can name those which this library did not reach.
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <cstring>

#include "preload/hook.h"
#include "preload/settings.h"

namespace canon::preload {
namespace {

using Words = char* const*;

std::array<char, PATH_MAX> log_path;

[[gnu::constructor]] void read_settings() {
  if (const char* path = std::getenv(log_variable)) std::strncpy(log_path.data(), path, log_path.size() - 1);
}

bool has_variable(Words environment, const char* name) {
  const size_t size = std::strlen(name);
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    if (std::strncmp(*environment, name, size) == 0 && (*environment)[size] == '=') return true;
  }
  return false;
}

// This may run between vfork and exec, where only system calls are safe.
void note(const char* program, Words environment) {
  const int log = log_path[0] != '\0' ? open(log_path.data(), O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
  if (log < 0) return;
  const bool is_reached = has_variable(environment, "LD_PRELOAD") && has_variable(environment, log_variable);
  const std::array mark{is_reached ? with_library : without_library, '\0'};
  std::array<char, PATH_MAX> directory{};
  const bool is_relative = program[0] != '/' && std::strchr(program, '/') != nullptr &&
                           getcwd(directory.data(), directory.size()) != nullptr;
  const auto piece = [](const char* text) { return iovec{const_cast<char*>(text), std::strlen(text)}; };
  const std::array line{piece(mark.data()), piece(directory.data()), piece(is_relative ? "/" : ""), piece(program),
                        piece("\n")};
  [[maybe_unused]] const ssize_t written = writev(log, line.data(), line.size());
  close(log);
}

}  // namespace

HOOK(int, execve, const char* program, Words words, Words environment) {
  note(program, environment);
  return NEXT(execve)(program, words, environment);
}
HOOK(int, execvpe, const char* program, Words words, Words environment) {
  note(program, environment);
  return NEXT(execvpe)(program, words, environment);
}
HOOK(int, execv, const char* program, Words words) { return hook_execve(program, words, environ); }
HOOK(int, execvp, const char* program, Words words) { return hook_execvpe(program, words, environ); }

HOOK(int, posix_spawn, pid_t* id, const char* program, const void* actions, const void* attributes, Words words,
     Words environment) {
  note(program, environment);
  return NEXT(posix_spawn)(id, program, actions, attributes, words, environment);
}
HOOK(int, posix_spawnp, pid_t* id, const char* program, const void* actions, const void* attributes, Words words,
     Words environment) {
  note(program, environment);
  return NEXT(posix_spawnp)(id, program, actions, attributes, words, environment);
}

}  // namespace canon::preload
