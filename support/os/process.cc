#include "support/os/process.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <thread>

#include "support/os/file.h"
#include "support/os/signals.h"
#include "support/text/text.h"

namespace canon {
namespace {

using std::chrono::milliseconds;

struct CallersState {
  std::optional<std::string> time_zone;
  std::optional<rlimit> open_files;
  sighandler_t on_file_size_limit = SIG_DFL;
  sighandler_t on_child_exit = SIG_DFL;
} callers;

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

// canon has threads, so nothing between fork and exec may allocate or lock.
[[noreturn]] void become(const Process& process, char** command, char** environment, int log) {
  ::setsid();
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  ::dup2(log, STDOUT_FILENO);
  ::dup2(log, STDERR_FILENO);
  ::close(STDIN_FILENO);
  ::open("/dev/null", O_RDONLY);
  static_cast<void>(std::signal(SIGXFSZ, callers.on_file_size_limit));
  static_cast<void>(std::signal(SIGCHLD, callers.on_child_exit));
  if (callers.open_files) ::setrlimit(RLIMIT_NOFILE, &*callers.open_files);
  if (process.umask) ::umask(*process.umask);
  // A container may refuse these two. The caller finds that out by looking at their effect.
  constexpr unsigned long only_ask = 0xFFFFFFFF;
  if (process.persona != 0) ::personality(static_cast<unsigned long>(::personality(only_ask)) | process.persona);
  cpu_set_t cpus{};
  for (const size_t cpu : process.cpus) CPU_SET(cpu, &cpus);
  if (!process.cpus.empty()) ::sched_setaffinity(0, sizeof cpus, &cpus);
  if (::chdir(process.directory.c_str()) == 0) ::execvpe(command[0], command, environment);
  for (const char* piece : {"cannot run ", static_cast<const char*>(command[0]), ": ", strerrordesc_np(errno), "\n"}) {
    if (::write(STDERR_FILENO, piece, std::strlen(piece)) < 0) break;
  }
  constexpr int not_found = 127;  // as a shell has it
  ::_exit(not_found);
}

// Tools such as Ninja give each job a process group of its own, so only the session holds a whole build.
class Session {
 public:
  explicit Session(pid_t leader) : leader_(leader) {}
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() {
    constexpr int tries_for_each_signal = 100;
    for (int tries = 0; tries < 2 * tries_for_each_signal; ++tries) {
      while (::waitpid(-1, nullptr, WNOHANG) > 0) {
      }
      if (!signal_members(tries == 0 ? SIGTERM : tries < tries_for_each_signal ? 0 : SIGKILL)) break;
      std::this_thread::sleep_for(milliseconds(20));
    }
  }

  int wait() const {
    for (milliseconds pause(1);; pause = std::min(pause + milliseconds(1), milliseconds(50))) {
      int status = 0;
      for (pid_t ended = 0; (ended = ::waitpid(-1, &status, WNOHANG)) != 0;) {
        if (ended < 0) fail_with_errno("cannot wait for the program");
        if (ended == leader_) return status;
      }
      std::this_thread::sleep_for(pause);
      fail_if_signalled();
    }
  }

 private:
  // Returns whether there are any.
  bool signal_members(int number) const {
    bool has_members = ::kill(-leader_, number) == 0;
    std::error_code error;
    for (std::filesystem::directory_iterator entry("/proc", error), end; entry != end; entry.increment(error)) {
      const auto id = static_cast<pid_t>(parse_number(entry->path().filename().native()).value_or(0));
      if (id != 0 && ::getsid(id) == leader_ && ::getpgid(id) != leader_) has_members |= ::kill(id, number) == 0;
    }
    return has_members;
  }

  pid_t leader_;
};

}  // namespace

void set_up_own_process() {
  if (const char* zone = std::getenv("TZ")) callers.time_zone = zone;
  // libarchive converts each zip entry's time, and without TZ the C library looks for the zone's file every time.
  ::setenv("TZ", "UTC0", 1);
  // Each file of a group waits in an open temporary file until the whole group is ready.
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    callers.open_files = files;
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
  defer_signals();
  callers.on_file_size_limit = std::signal(SIGXFSZ, SIG_IGN);  // A file size limit becomes a write error.
  callers.on_child_exit = std::signal(SIGCHLD, SIG_DFL);
}

Environment callers_environment() {
  Environment variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    std::string_view value = *entry;
    const std::string_view name = take_until(value, '=');
    if (name != "TZ") variables.emplace(name, value);
  }
  if (callers.time_zone) variables["TZ"] = *callers.time_zone;
  return variables;
}

std::vector<size_t> usable_cpus() {
  std::vector<size_t> numbers;
  cpu_set_t cpus{};
  ::sched_getaffinity(0, sizeof cpus, &cpus);
  for (size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &cpus)) numbers.push_back(cpu);
  }
  return numbers;
}

std::optional<std::string> run_process(const Process& process) {
  const SignalGuard guard;
  fail_if_signalled();
  std::vector<std::string> words = process.command;
  std::vector<std::string> variables;
  variables.reserve(process.environment.size());
  for (const auto& [name, value] : process.environment) variables.push_back(fmt::format("{}={}", name, value));
  std::vector<char*> command = pointers_to(words);
  std::vector<char*> environment = pointers_to(variables);
  const Descriptor log(::open(process.log.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666));
  if (!log.is_open()) fail_with_errno(process.log + ": cannot write");
  // A container's first process often reaps no orphans, and a zombie would count as a member of the session.
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  const pid_t child = ::fork();
  if (child < 0) fail_with_errno("cannot start a program");
  if (child == 0) become(process, command.data(), environment.data(), log.number());
  const int status = Session(child).wait();
  if (WIFSIGNALED(status)) return fmt::format("signal {} ({})", WTERMSIG(status), ::strsignal(WTERMSIG(status)));
  return WEXITSTATUS(status) == 0 ? std::nullopt : std::optional(fmt::format("exit status {}", WEXITSTATUS(status)));
}

}  // namespace canon
