#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/bytes/bytes.h"

namespace canon {

using ChunkSink = std::function<void(std::string_view)>;

// Where a Blob's bytes live: memory, a file, or other Blobs. Callers stay in range.
class Store {
 public:
  Store() = default;
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  virtual ~Store() = default;

  virtual void read(u64 offset, std::span<char> into) const = 0;
  virtual void stream(u64 offset, u64 size, const ChunkSink& sink) const;
  virtual const char* memory() const { return nullptr; }
};

// Immutable bytes of any size. Copies and slices are free, and threads may share them.
class Blob {
 public:
  Blob() = default;
  explicit Blob(std::string bytes);
  Blob(std::shared_ptr<const Store> store, u64 size) : store_(std::move(store)), size_(size) {}

  static Blob zeros(u64 size);
  static Blob join(std::vector<Blob> pieces);
  // `size` bytes in memory, which `fill` must all set.
  static Blob filled(size_t size, const std::function<void(std::span<char>)>& fill);
  // Whether `size` more bytes fit in the memory that all Blobs together should use.
  static bool memory_allows(u64 size);

  u64 size() const { return size_; }
  bool empty() const { return size_ == 0; }

  // These throw Malformed when the range lies outside.
  Blob slice(u64 offset, u64 size, std::string_view field = unnamed_field) const;
  Blob from(u64 offset) const;
  void read(u64 offset, std::span<char> into) const;
  std::string read(u64 offset, u64 size, std::string_view field = unnamed_field) const;
  Blob patched(u64 offset, std::string bytes) const;

  std::string str() const { return read(0, size_); }
  std::string head(u64 most) const { return read(0, std::min(most, size_)); }
  void stream(const ChunkSink& sink) const;
  bool is_zero() const;

  bool in_memory() const { return size_ == 0 || store_->memory() != nullptr; }
  // The same bytes in one piece of memory: always, or only when that is cheap.
  Blob loaded() const;
  Blob loaded_if_small() const;
  // Needs in_memory(). Valid while any Blob shares these bytes.
  std::string_view view() const;

  struct Identity {
    const Store* store;
    u64 offset;
    u64 size;
    auto operator<=>(const Identity&) const = default;
  };
  Identity identity() const { return {store_.get(), offset_, size_}; }

 private:
  std::shared_ptr<const Store> store_;
  u64 offset_ = 0;
  u64 size_ = 0;
};

// The number of leading bytes that are equal.
u64 common_prefix(const Blob& a, const Blob& b);
bool operator==(const Blob& a, const Blob& b);
std::strong_ordering operator<=>(const Blob& a, const Blob& b);

}  // namespace canon
