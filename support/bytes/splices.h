// Replaces ranges of a Blob with bytes of any size, and tells where the other bytes go.
#pragma once

#include <map>

#include "support/bytes/blob.h"

namespace canon {

class Splices {
 public:
  // A second replacement at one offset takes the place of the first.
  void replace(u64 offset, u64 size, Blob with) { pieces_[offset] = {size, std::move(with)}; }
  void replace(u64 offset, u64 size, std::string with) { replace(offset, size, Blob(std::move(with))); }
  void overwrite(u64 offset, std::string with);
  void overwrite_word(u64 offset, size_t width, u64 value, std::endian order);

  // Throws Malformed when ranges overlap, or lie outside.
  Blob apply(const Blob& bytes) const;
  // From old offsets to new ones. The start of a replaced range goes to the start of its replacement.
  std::function<u64(u64)> moves() const;

 private:
  std::map<u64, std::pair<u64, Blob>> pieces_;
};

}  // namespace canon
