#include "support/bytes/cached_store.h"

#include <algorithm>
#include <array>
#include <atomic>

namespace canon {
namespace {

constexpr u64 block_size = 4 * kib;
std::atomic<u64> stores_made{0};

struct Block {
  u64 store = 0;
  u64 offset = 0;
  u64 last_use = 0;
  std::array<char, block_size> bytes{};
};

}  // namespace

CachedStore::CachedStore(u64 size) : size_(size), serial_number_(++stores_made) {}

void CachedStore::read(u64 offset, std::span<char> into) const {
  thread_local std::array<Block, 4> blocks;
  thread_local u64 uses = 0;
  const u64 start = offset - offset % block_size;
  if (offset + into.size() > start + block_size) return read_uncached(offset, into);
  auto* block = std::ranges::find_if(
      blocks, [&](const Block& one) { return one.store == serial_number_ && one.offset == start; });
  if (block == blocks.end()) {
    block = std::ranges::min_element(blocks, {}, &Block::last_use);
    block->store = 0;  // The read may fail halfway.
    read_uncached(start, std::span(block->bytes).first(std::min(block_size, size_ - start)));
    block->store = serial_number_;
    block->offset = start;
  }
  block->last_use = ++uses;
  std::ranges::copy(std::span(block->bytes).subspan(offset - start, into.size()), into.begin());
}

}  // namespace canon
