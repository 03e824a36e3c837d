#pragma once

#include <map>

#include "support/digest.h"

namespace canon {

// A format's derive function runs twice: first to check the recorded values, then to update them.
class DerivedValues {
 public:
  bool checking() const { return checking_; }
  void start_updating() { checking_ = false; }

  // Whether the recorded value has to be replaced now. While checking, a mismatch is noted with `complaint()`.
  bool needs_update(bool matches, const auto& complaint) {
    if (!matches && checking_) stale_.emplace_back(complaint());
    return !matches && !checking_;
  }
  const std::vector<std::string>& stale() const { return stale_; }

  // Remembered between the two runs, so an unchanged file is hashed once.
  const std::string& digest_of(Hash hash, const Blob& content);
  // Hashes on all threads, for later calls of digest_of.
  void prepare(Hash hash, const std::vector<Blob>& contents);

 private:
  struct Known {
    Blob content;  // keeps its identity from being reused
    std::string digest;
  };
  bool checking_ = true;
  std::vector<std::string> stale_;
  std::map<std::pair<Blob::Identity, Hash>, Known> known_;
};

}  // namespace canon
