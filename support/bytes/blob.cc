#include "support/bytes/blob.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "support/os/memory.h"

namespace canon {
namespace {

constexpr u64 chunk_size = 128 * kib;
constexpr u64 memory_budget = 64 * mib;
constexpr u64 store_overhead = 96;  // It counts for a million small members.
constexpr u64 small_enough_to_load = 16 * mib;
std::atomic<u64> memory_in_use{0};

// Unlike a string or vector, it is not zeroed first.
using RawBuffer = std::unique_ptr<char[]>;                                                // NOLINT(*-avoid-c-arrays)
RawBuffer allocate(size_t size) { return std::make_unique_for_overwrite<char[]>(size); }  // NOLINT(*-avoid-c-arrays)

template <class Owner>
class MemoryStore final : public Store {
 public:
  MemoryStore(Owner owner, size_t size) : owner_(std::move(owner)), size_(size) {
    memory_in_use += size_ + store_overhead;
  }
  ~MemoryStore() override { memory_in_use -= size_ + store_overhead; }

  void read(u64 offset, std::span<char> into) const override {
    std::memcpy(into.data(), memory() + offset, into.size());
  }
  void stream(u64 offset, u64 size, const ChunkSink& sink) const override { sink({memory() + offset, size}); }
  const char* memory() const override { return &owner_[0]; }

 private:
  Owner owner_;
  size_t size_;
};

class ZeroStore final : public Store {
 public:
  void read(u64 /*offset*/, std::span<char> into) const override { std::ranges::fill(into, '\0'); }
};

class RopeStore final : public Store {
 public:
  explicit RopeStore(std::vector<Blob> pieces) : pieces_(std::move(pieces)) {
    std::erase_if(pieces_, [](const Blob& piece) { return piece.empty(); });
    ends_.reserve(pieces_.size());
    for (const Blob& piece : pieces_) ends_.push_back(size() + piece.size());
  }
  u64 size() const { return ends_.empty() ? 0 : ends_.back(); }
  const std::vector<Blob>& pieces() const { return pieces_; }

  void read(u64 offset, std::span<char> into) const override {
    visit(offset, into.size(), [&](const Blob& piece, u64 start, u64 size) {
      piece.read(start, into.first(size));
      into = into.subspan(size);
    });
  }
  void stream(u64 offset, u64 size, const ChunkSink& sink) const override {
    visit(offset, size, [&](const Blob& piece, u64 start, u64 count) { piece.slice(start, count).stream(sink); });
  }

 private:
  void visit(u64 offset, u64 size, const auto& use) const {
    for (auto i = static_cast<size_t>(std::ranges::upper_bound(ends_, offset) - ends_.begin()); size > 0; ++i) {
      const u64 available = ends_[i] - offset;
      const u64 count = std::min(size, available);
      use(pieces_[i], pieces_[i].size() - available, count);
      offset += count;
      size -= count;
    }
  }

  std::vector<Blob> pieces_;
  std::vector<u64> ends_;
};

// A range of `blob`, without a copy when it is in memory.
std::string_view window(const Blob& blob, u64 offset, size_t size, RawBuffer& buffer) {
  if (blob.in_memory()) return blob.view().substr(offset, size);
  if (!buffer) buffer = allocate(size);
  blob.read(offset, {buffer.get(), size});
  return {buffer.get(), size};
}

}  // namespace

void Store::stream(u64 offset, u64 size, const ChunkSink& sink) const {
  const RawBuffer buffer = allocate(std::min(size, chunk_size));
  for (u64 done = 0; done < size; done += chunk_size) {
    const size_t count = std::min(size - done, chunk_size);
    read(offset + done, {buffer.get(), count});
    sink({buffer.get(), count});
  }
}

Blob::Blob(std::string bytes) : size_(bytes.size()) {
  if (size_ > 0) store_ = std::make_shared<MemoryStore<std::string>>(std::move(bytes), size_);
}

Blob Blob::zeros(u64 size) {
  static const auto store = std::make_shared<ZeroStore>();
  return {store, size};
}

Blob Blob::join(std::vector<Blob> pieces) {
  if (pieces.size() == 1) return pieces[0];
  const auto rope = std::make_shared<RopeStore>(std::move(pieces));
  return rope->pieces().size() == 1 ? rope->pieces()[0] : Blob(rope, rope->size());
}

Blob Blob::filled(size_t size, const std::function<void(std::span<char>)>& fill) {
  RawBuffer buffer = allocate(size + 1);
  prefer_huge_pages(buffer.get(), size);
  const std::span<char> bytes(buffer.get(), size);
  Blob blob(std::make_shared<MemoryStore<RawBuffer>>(std::move(buffer), size), size);
  fill(bytes);
  return blob;
}

bool Blob::memory_allows(u64 size) { return fits(memory_in_use, size, memory_budget); }

Blob Blob::slice(u64 offset, u64 size, std::string_view field) const {
  require_range(offset, size, size_, field);
  if (size == 0) return {};
  Blob part(store_, size);
  part.offset_ = offset_ + offset;
  return part;
}

Blob Blob::from(u64 offset) const { return slice(offset, size_ - std::min(offset, size_)); }

void Blob::read(u64 offset, std::span<char> into) const {
  require_range(offset, into.size(), size_);
  if (!into.empty()) store_->read(offset_ + offset, into);
}

std::string Blob::read(u64 offset, u64 size, std::string_view field) const {
  require_range(offset, size, size_, field);
  if (in_memory()) return std::string(view().substr(offset, size));
  std::string bytes(size, '\0');
  read(offset, bytes);
  return bytes;
}

Blob Blob::patched(u64 offset, std::string bytes) const {
  const Blob after = from(offset + bytes.size());
  return join({slice(0, offset), Blob(std::move(bytes)), after});
}

void Blob::stream(const ChunkSink& sink) const {
  if (size_ > 0) store_->stream(offset_, size_, sink);
}

bool Blob::is_zero() const { return *this == zeros(size_); }

Blob Blob::loaded() const {
  return in_memory() ? *this : filled(size_, [&](std::span<char> into) { read(0, into); });
}

Blob Blob::loaded_if_small() const { return size_ <= small_enough_to_load && memory_allows(size_) ? loaded() : *this; }

std::string_view Blob::view() const {
  return size_ == 0 ? std::string_view() : std::string_view(store_->memory() + offset_, size_);
}

u64 common_prefix(const Blob& a, const Blob& b) {
  if (a.identity() == b.identity()) return a.size();
  if (a.in_memory() && !b.in_memory()) return common_prefix(b, a);
  const u64 most = std::min(a.size(), b.size());
  RawBuffer buffer;
  for (u64 at = 0; at < most; at += chunk_size) {
    const size_t count = std::min(most - at, chunk_size);
    std::string_view rest = window(b, at, count, buffer);
    bool differs = false;
    a.slice(at, count).stream([&](std::string_view piece) {
      if (differs) return;
      // A rewritten file often has pieces of the old one in their old places.
      differs = piece.data() != rest.data() && !rest.starts_with(piece);
      rest = {differs ? std::ranges::mismatch(piece, rest).in2 : rest.begin() + piece.size(), rest.end()};
    });
    if (differs) return at + count - rest.size();
  }
  return most;
}

bool operator==(const Blob& a, const Blob& b) { return a.size() == b.size() && common_prefix(a, b) == a.size(); }

std::strong_ordering operator<=>(const Blob& a, const Blob& b) {
  const u64 at = common_prefix(a, b);
  return a.from(at).head(1) <=> b.from(at).head(1);
}

}  // namespace canon
