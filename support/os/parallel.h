#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <mutex>

namespace canon {

// Sets how many threads work at once in the whole process. Zero means one for each usable core.
void set_jobs(unsigned jobs);

// Calls work(0) to work(count - 1). The caller works too, so calls may nest.
// When some throw, the exception of the lowest index is rethrown, as it would be on one thread.
void parallel_for(size_t count, const std::function<void(size_t)>& work);

// Like parallel_for, and hands each result to `emit` in index order, one at a time, as soon as that is possible.
void parallel_in_order(size_t count, const auto& work, const auto& emit) {
  std::mutex mutex;
  std::map<size_t, decltype(work(0))> waiting;
  size_t next = 0;
  parallel_for(count, [&](size_t index) {
    auto result = work(index);
    const std::scoped_lock lock(mutex);
    waiting.emplace(index, std::move(result));
    while (auto ready = waiting.extract(next)) {
      ++next;
      emit(std::move(ready.mapped()));
    }
  });
}

// Claims the idle threads for a library that starts its own.
class BorrowedThreads {
 public:
  explicit BorrowedThreads(size_t most_useful);
  BorrowedThreads(const BorrowedThreads&) = delete;
  BorrowedThreads& operator=(const BorrowedThreads&) = delete;
  ~BorrowedThreads();

  // Includes the calling thread.
  unsigned count() const { return extra_ + 1; }

 private:
  unsigned extra_ = 0;
};

}  // namespace canon
