// An affinity mask changes what nproc prints, but not the number that sysconf gives to Python, Perl or C++.
#include <unistd.h>

#include <cstdlib>

#include "preload/hook.h"
#include "preload/settings.h"

namespace canon::preload {
namespace {

long cpus = 0;

[[gnu::constructor]] void read_settings() {
  if (const char* count = std::getenv(cpus_variable)) cpus = std::strtol(count, nullptr, 10);
}

}  // namespace

// An allocator asks for the size of a page while it starts, when dlsym is not safe yet. glibc has a second name for
// this.
long real_sysconf(int name) __asm__("__sysconf");

HOOK(long, sysconf, int name) { return name == _SC_NPROCESSORS_ONLN && cpus > 0 ? cpus : real_sysconf(name); }
HOOK(int, get_nprocs, void) { return static_cast<int>(hook_sysconf(_SC_NPROCESSORS_ONLN)); }

}  // namespace canon::preload
