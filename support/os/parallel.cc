#include "support/os/parallel.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "support/os/process.h"

namespace canon {
namespace {

// Each thread holds a few files open, and the usual limit is 1024.
constexpr unsigned most_jobs = 128;
std::atomic<int> idle_threads{0};

// The kernel refuses to list the CPUs when there are more than a cpu_set_t holds.
unsigned usable_cores() {
  const auto listed = static_cast<unsigned>(usable_cpus().size());
  return listed > 0 ? listed : std::max(std::thread::hardware_concurrency(), 1U);
}

bool claim_thread() {
  for (int idle = idle_threads.load(); idle > 0;) {
    if (idle_threads.compare_exchange_weak(idle, idle - 1)) return true;
  }
  return false;
}

class Loop {
 public:
  Loop(size_t count, const std::function<void(size_t)>& work) : count_(count), work_(work) {}

  void run() {
    do {
      recruit();  // Threads that other loops have released since the last step join in.
    } while (step());
    leave();
    helpers_.clear();
    if (error_) std::rethrow_exception(error_);
  }

 private:
  void recruit() {
    while (next_ + workers_ < count_ && claim_thread()) {
      ++workers_;
      try {
        helpers_.emplace_back([this] {
          while (step()) {
          }
          leave();
        });
      } catch (const std::system_error&) {
        --workers_;  // The system has no more threads, so this claim is not given back.
        return;
      }
    }
  }

  // The last to leave passes its place on to the caller; the others free theirs at once.
  void leave() {
    if (--workers_ > 0) ++idle_threads;
  }

  bool step() {
    const size_t index = next_++;
    if (index >= count_) return false;
    try {
      work_(index);
    } catch (...) {
      next_ = count_;
      const std::scoped_lock lock(mutex_);
      if (!error_ || index < failed_index_) {
        error_ = std::current_exception();
        failed_index_ = index;
      }
    }
    return true;
  }

  size_t count_;
  const std::function<void(size_t)>& work_;
  std::atomic<size_t> next_{0};
  std::atomic<size_t> workers_{1};
  std::mutex mutex_;
  std::exception_ptr error_;
  size_t failed_index_ = 0;
  std::vector<std::jthread> helpers_;
};

}  // namespace

void set_jobs(unsigned jobs) {
  idle_threads = static_cast<int>(std::min(jobs == 0 ? usable_cores() : jobs, most_jobs)) - 1;
}

void parallel_for(size_t count, const std::function<void(size_t)>& work) { Loop(count, work).run(); }

BorrowedThreads::BorrowedThreads(size_t most_useful) {
  while (count() < most_useful && count() < usable_cores() && claim_thread()) ++extra_;
}

BorrowedThreads::~BorrowedThreads() { idle_threads += static_cast<int>(extra_); }

}  // namespace canon
