// What --stats prints: the time and the counts of each pass, and of each format's other steps.
#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <string>

#include "support/bytes/bytes.h"

namespace canon {

// Threads may share it.
class Statistics {
 public:
  struct Row {
    bool is_pass = false;
    u64 runs = 0;
    u64 changed = 0;
    u64 declined = 0;
    std::chrono::steady_clock::duration time{};
  };

  // Counts one run, which lasts until its end of scope. Without statistics it does nothing.
  class Run {
   public:
    // A pass has no `step`.
    Run(Statistics* statistics, std::string_view name, std::string_view step = {});
    Run(const Run&) = delete;
    Run& operator=(const Run&) = delete;
    ~Run();

    void set_outcome(bool has_changed, bool has_declined);

   private:
    Statistics* statistics_;
    Row* row_ = nullptr;
    std::chrono::steady_clock::time_point start_;
  };

  // No file may be in work meanwhile.
  const std::map<std::string, Row>& rows() const { return rows_; }

 private:
  std::mutex mutex_;
  std::map<std::string, Row> rows_;
};

}  // namespace canon
