#include "support/flat_map.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <random>

namespace canon {
namespace {

u64 seed() {
  static const u64 value = std::random_device()();
  return value;
}

}  // namespace

size_t SeededHash::operator()(std::string_view text) const {
  return static_cast<size_t>(XXH3_64bits_withSeed(text.data(), text.size(), seed()));
}

size_t SeededHash::operator()(u64 number) const {
  return static_cast<size_t>(XXH3_64bits_withSeed(&number, sizeof number, seed()));
}

}  // namespace canon
