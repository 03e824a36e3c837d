#include "tests/kit.h"

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

#include "support/os/atomic_file.h"
#include "support/os/parallel.h"
#include "support/text/path.h"

namespace canon::test {

std::string source_path(std::string_view name) { return join_path(SOURCE_DIRECTORY, name); }
std::string build_path(std::string_view name) { return join_path(BUILD_DIRECTORY, name); }

Ran attempt(const std::string& script) {
  const std::string stem = fmt::format("{}/canon-test-{}", std::filesystem::temp_directory_path().string(), getpid());
  put(stem + ".sh", fmt::format("set -euo pipefail; umask 022; unset SOURCE_DATE_EPOCH\n"
                                "export PATH='{}':/usr/bin:$PATH LC_ALL=C.UTF-8 TZ=UTC\n"
                                "side=a time=1600000000 source='{}'; . \"$source/fixtures/lib.sh\"\n{}\n",
                                BUILD_DIRECTORY, SOURCE_DIRECTORY, script));
  const int status = std::system(fmt::format("bash '{0}.sh' >'{0}.out' 2>'{0}.err' </dev/null", stem).c_str());
  Ran ran{WIFEXITED(status) ? WEXITSTATUS(status) : -1, contents(stem + ".out"), contents(stem + ".err")};
  for (const char* extension : {".sh", ".out", ".err"}) std::filesystem::remove(stem + extension);
  return ran;
}

std::string sh(const std::string& script) {
  const Ran ran = attempt(script);
  if (ran.status != 0)
    throw std::runtime_error(fmt::format("status {} from: {}\n{}{}", ran.status, script, ran.out, ran.err));
  return ran.out;
}

bool is_killed_at(const std::string& calls, int nth, const std::string& arguments) {
  constexpr int status_after_sigkill = 137;
  return attempt(fmt::format("ASAN_OPTIONS=detect_leaks=0 strace -o /dev/null -e 'inject={}:signal=KILL:when={}' "
                             "canon {}; exit $?",
                             calls, nth, arguments))
             .status == status_after_sigkill;
}

std::string without_privilege() {
  return geteuid() == 0 ? "setpriv --bounding-set -dac_override,-dac_read_search,-fowner " : "";
}

void put(const std::string& path, std::string_view content) {
  make_directories(openable_directory_of(path));
  write_file(path, Blob(std::string(content)));
}

std::string contents(const std::string& path) { return read_file(path).str(); }

void InDirectory::SetUp() {
  directory_ = std::filesystem::temp_directory_path() / "canon-test-XXXXXX";
  ASSERT_NE(mkdtemp(directory_.data()), nullptr);
  std::filesystem::current_path(directory_);
  set_jobs(2);
}

void InDirectory::TearDown() {
  std::filesystem::current_path("/");
  if (HasFailure()) return fmt::print("The test's files are in {}\n", directory_);
  sh(fmt::format("chmod -R u+rwX '{0}'; rm -rf '{0}'", directory_));
}

Node normalized(const Blob& input, std::string_view name, const Policy& policy) {
  return canonicalize(input, {Location(std::string(name)), name}, policy);
}

}  // namespace canon::test
