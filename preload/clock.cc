// Moves the clock forward. A time from before the build stays as it is, and each later one is shifted, on its way out
// of the kernel and on its way back in. So the build's new files agree with its clock, its sources keep their mtimes,
// and the monotonic clock, whose values are small, is never touched.
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>
#include <utime.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <ctime>

#include "preload/hook.h"
#include "preload/settings.h"

namespace canon::preload {
namespace {

constexpr int64_t second = 1'000'000'000;
int64_t start = INT64_MAX;
int64_t shift = 0;

[[gnu::constructor]] void read_settings() {
  char* text = std::getenv(clock_variable);
  if (text == nullptr) return;
  start = std::strtoll(text, &text, 10);
  shift = std::strtoll(text, nullptr, 10);
}

// `unit` is the number of nanoseconds in one step of `fraction`.
template <class Seconds, class Fraction>
void move(Seconds& seconds, Fraction& fraction, int64_t unit, int64_t from, int64_t by) {
  constexpr int64_t latest = INT64_MAX / second / 2;
  // This also leaves UTIME_NOW and UTIME_OMIT alone.
  if (by == 0 || seconds < 0 || seconds > latest || static_cast<uint64_t>(fraction) >= uint64_t(second / unit)) return;
  const int64_t time = seconds * second + fraction * unit;
  if (time < from) return;
  seconds = static_cast<Seconds>((time + by) / second);
  fraction = static_cast<Fraction>((time + by) % second / unit);
}

void to_shifted(auto& time) { move(time.tv_sec, time.tv_nsec, 1, start, shift); }
void to_real(timespec& time) { move(time.tv_sec, time.tv_nsec, 1, start + shift, -shift); }
void to_real(timeval& time) { move(time.tv_sec, time.tv_usec, 1000, start + shift, -shift); }
void to_real(time_t& time) {
  int64_t fraction = second - 1;
  move(time, fraction, 1, start + shift, -shift);
}

// Lives until the end of the call that it is an argument of.
template <class Time, size_t count = 1>
class Real {
 public:
  explicit Real(const Time* given) : is_given_(given != nullptr) {
    for (size_t i = 0; i < count && is_given_; ++i) to_real(times_[i] = given[i]);
  }
  operator const Time*() const { return is_given_ ? times_.data() : nullptr; }

 private:
  bool is_given_;
  std::array<Time, count> times_{};
};

int shifted(int result, auto* status) {
  if (result != 0) return result;
  for (timespec* time : {&status->st_atim, &status->st_mtim, &status->st_ctim}) to_shifted(*time);
  return 0;
}

}  // namespace

HOOK(int, clock_gettime, clockid_t clock, timespec* time) {
  // An allocator may ask for the time while it starts. dlsym is safe only once the constructors have run.
  if (shift == 0) return static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  const int result = NEXT(clock_gettime)(clock, time);
  if (result == 0) to_shifted(*time);
  return result;
}

HOOK(int, timespec_get, timespec* time, int base) { return hook_clock_gettime(CLOCK_REALTIME, time) == 0 ? base : 0; }

HOOK(int, gettimeofday, timeval* time, void* zone) {
  timespec now{};
  hook_clock_gettime(CLOCK_REALTIME, &now);
  if (time != nullptr) *time = {now.tv_sec, now.tv_nsec / 1000};
  if (zone != nullptr) *static_cast<struct timezone*>(zone) = {};
  return 0;
}

HOOK(time_t, time, time_t* copy) {
  timespec now{};
  hook_clock_gettime(CLOCK_REALTIME, &now);
  if (copy != nullptr) *copy = now.tv_sec;
  return now.tv_sec;
}

// Deadlines

HOOK(int, pthread_cond_timedwait, void* condition, void* mutex, const timespec* deadline) {
  // Before glibc 2.36, dlsym finds the version that fits an older layout of the condition.
  static void* const current = dlvsym(RTLD_NEXT, "pthread_cond_timedwait", "GLIBC_2.3.2");
  const auto wait = current != nullptr ? reinterpret_cast<decltype(&hook_pthread_cond_timedwait)>(current)
                                       : NEXT(pthread_cond_timedwait);
  return wait(condition, mutex, Real(deadline));
}
HOOK(int, pthread_cond_clockwait, void* condition, void* mutex, clockid_t clock, const timespec* deadline) {
  return NEXT(pthread_cond_clockwait)(condition, mutex, clock, Real(deadline));
}
HOOK(int, pthread_mutex_timedlock, void* mutex, const timespec* deadline) {
  return NEXT(pthread_mutex_timedlock)(mutex, Real(deadline));
}
HOOK(int, sem_timedwait, void* semaphore, const timespec* deadline) {
  return NEXT(sem_timedwait)(semaphore, Real(deadline));
}
HOOK(int, sem_clockwait, void* semaphore, clockid_t clock, const timespec* deadline) {
  return NEXT(sem_clockwait)(semaphore, clock, Real(deadline));
}
HOOK(int, clock_nanosleep, clockid_t clock, int flags, const timespec* deadline, timespec* left) {
  return NEXT(clock_nanosleep)(clock, flags, Real(deadline), left);
}

// The times of files. Programs that were linked before glibc 2.33 call the functions with an x.

#define STATUS_HOOKS(suffix)                                                                                   \
  HOOK(int, stat##suffix, const char* path, struct stat##suffix* status) {                                     \
    return shifted(NEXT(stat##suffix)(path, status), status);                                                  \
  }                                                                                                            \
  HOOK(int, lstat##suffix, const char* path, struct stat##suffix* status) {                                    \
    return shifted(NEXT(lstat##suffix)(path, status), status);                                                 \
  }                                                                                                            \
  HOOK(int, fstat##suffix, int file, struct stat##suffix* status) {                                            \
    return shifted(NEXT(fstat##suffix)(file, status), status);                                                 \
  }                                                                                                            \
  HOOK(int, fstatat##suffix, int directory, const char* path, struct stat##suffix* status, int flags) {        \
    return shifted(NEXT(fstatat##suffix)(directory, path, status, flags), status);                             \
  }                                                                                                            \
  HOOK(int, __xstat##suffix, int /*version*/, const char* path, struct stat##suffix* status) {                 \
    return hook_stat##suffix(path, status);                                                                    \
  }                                                                                                            \
  HOOK(int, __lxstat##suffix, int /*version*/, const char* path, struct stat##suffix* status) {                \
    return hook_lstat##suffix(path, status);                                                                   \
  }                                                                                                            \
  HOOK(int, __fxstat##suffix, int /*version*/, int file, struct stat##suffix* status) {                        \
    return hook_fstat##suffix(file, status);                                                                   \
  }                                                                                                            \
  HOOK(int, __fxstatat##suffix, int /*version*/, int directory, const char* path, struct stat##suffix* status, \
       int flags) {                                                                                            \
    return hook_fstatat##suffix(directory, path, status, flags);                                               \
  }
STATUS_HOOKS()
STATUS_HOOKS(64)

HOOK(int, statx, int directory, const char* path, int flags, unsigned mask, struct statx* status) {
  const int result = NEXT(statx)(directory, path, flags, mask, status);
  if (result != 0) return result;
  for (auto* time : {&status->stx_atime, &status->stx_mtime, &status->stx_ctime, &status->stx_btime}) to_shifted(*time);
  return 0;
}

HOOK(int, utimensat, int directory, const char* path, const timespec* times, int flags) {
  return NEXT(utimensat)(directory, path, Real<timespec, 2>(times), flags);
}
HOOK(int, futimens, int file, const timespec* times) { return NEXT(futimens)(file, Real<timespec, 2>(times)); }
HOOK(int, utimes, const char* path, const timeval* times) { return NEXT(utimes)(path, Real<timeval, 2>(times)); }
HOOK(int, lutimes, const char* path, const timeval* times) { return NEXT(lutimes)(path, Real<timeval, 2>(times)); }
HOOK(int, futimes, int file, const timeval* times) { return NEXT(futimes)(file, Real<timeval, 2>(times)); }
HOOK(int, utime, const char* path, const utimbuf* times) {
  if (times == nullptr) return NEXT(utime)(path, nullptr);
  utimbuf real = *times;
  to_real(real.actime);
  to_real(real.modtime);
  return NEXT(utime)(path, &real);
}

}  // namespace canon::preload
