// Verifying keeps the results for two artifacts in memory. With very many members, that fits only if the engine works
// on one at a time, and keeps little of the first.
#pragma once

#include <mutex>

#include "normalizers/engine/handler.h"

namespace canon {

// Only one artifact has the turn. It keeps it until this object's end.
class Turn {
 public:
  Turn() = default;
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn();

  // Any thread may call it, any number of times.
  void wait();

 private:
  std::once_flag asked_;
  bool has_turn_ = false;
};

// It gives the same description as `container`, but has the members' fields in scratch data.
std::shared_ptr<const Described> spool_description(const Described& container, const Policy& policy);

}  // namespace canon
