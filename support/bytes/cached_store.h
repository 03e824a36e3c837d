#pragma once

#include "support/bytes/blob.h"

namespace canon {

// Bytes that cost a system call to read. Each thread remembers its last few blocks, because headers are read in many
// small steps.
class CachedStore : public Store {
 public:
  explicit CachedStore(u64 size);
  void read(u64 offset, std::span<char> into) const final;

 protected:
  u64 size() const { return size_; }

 private:
  virtual void read_uncached(u64 offset, std::span<char> into) const = 0;

  u64 size_;
  u64 serial_number_;  // An address could come back with another store.
};

}  // namespace canon
