// Bytes that canon produces stay in memory up to a budget. The rest goes to one unlinked file in TMPDIR.
#pragma once

#include <atomic>

#include "support/blob.h"

namespace canon {

// Counts the bytes that one artifact unpacks to.
class Allowance {
 public:
  explicit Allowance(u64 limit = UINT64_MAX) : limit_(limit) {}
  // Both throw PastLimit.
  void check(u64 size) const;
  void spend(u64 size);

 private:
  u64 limit_;
  std::atomic<u64> spent_{0};
};

// Collects a stream of any length.
class Spool {
 public:
  void write(std::string_view bytes);
  u64 size() const { return size_; }
  Blob finish();

 private:
  void flush();

  std::string buffer_;
  std::vector<Blob> chunks_;
  u64 size_ = 0;
};

// Builds a Blob from new bytes and existing Blobs, without copying the latter.
class BlobBuilder {
 public:
  void append(std::string_view bytes);
  void append(const Blob& blob);
  void pad_to(u64 alignment);
  u64 size() const { return size_; }
  Blob finish();

 private:
  struct Piece {
    u64 literals_before;
    Blob blob;
  };
  Spool literals_;
  std::vector<Piece> pieces_;
  u64 size_ = 0;
};

}  // namespace canon
