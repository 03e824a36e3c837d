// Checked reads and writes of binary fields. Going out of range throws Malformed.
#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "support/errors.h"

namespace canon {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i64 = std::int64_t;

inline constexpr u64 kib = 1024;
inline constexpr u64 mib = 1024 * kib;
inline constexpr u64 gib = 1024 * mib;
inline constexpr std::endian little = std::endian::little;
inline constexpr std::endian big = std::endian::big;

constexpr bool fits(u64 offset, u64 size, u64 total) { return offset <= total && size <= total - offset; }
constexpr u64 padding_to(u64 size, u64 alignment) { return (alignment - size % alignment) % alignment; }
constexpr u64 round_up(u64 size, u64 alignment) { return size + padding_to(size, alignment); }

// A reader names the field in every read that the input can put out of range, as in "the local header".
inline constexpr std::string_view unnamed_field = "a field";

inline void require_range(u64 offset, u64 size, u64 total, std::string_view field = unnamed_field) {
  if (!fits(offset, size, total)) throw_out_of_range(field, offset, size, total);
}

inline std::string_view slice(std::string_view bytes, u64 offset, u64 size, std::string_view field = unnamed_field) {
  require_range(offset, size, bytes.size(), field);
  return bytes.substr(offset, size);
}

inline bool all_zero(std::string_view bytes) {
  return bytes.empty() || (bytes[0] == 0 && bytes.substr(1) == bytes.substr(0, bytes.size() - 1));
}

inline std::string_view until_nul(std::string_view bytes) { return bytes.substr(0, bytes.find('\0')); }

// The NUL-terminated string at `offset` of a string table.
inline std::string_view string_at(std::string_view table, u64 offset) {
  const size_t end = table.find('\0', offset);
  require(end != std::string_view::npos, "a name lies outside its string table");
  return table.substr(offset, end - offset);
}

inline u64 load_word(std::string_view bytes, u64 offset, size_t width, std::endian order) {
  require_range(offset, width, bytes.size());
  const char* start = bytes.data() + offset;
  u64 value = 0;
#pragma GCC unroll 8  // With a known width, the compiler then makes this one load.
  for (size_t i = 0; i < width; ++i)
    value |= u64{static_cast<u8>(start[i])} << (8 * (order == little ? i : width - 1 - i));
  return value;
}

inline void store_word(std::span<char> bytes, u64 offset, size_t width, u64 value, std::endian order) {
  require_range(offset, width, bytes.size());
  char* start = bytes.data() + offset;
#pragma GCC unroll 8
  for (size_t i = 0; i < width; ++i) start[i] = static_cast<char>(value >> (8 * (order == little ? i : width - 1 - i)));
}

inline void append_word(std::string& bytes, size_t width, u64 value, std::endian order) {
  std::array<char, sizeof value> word{};
  store_word(word, 0, width, value, order);
  bytes.append(word.data(), width);
}

template <std::unsigned_integral T>
T load(std::string_view bytes, u64 offset, std::endian order = little) {
  return static_cast<T>(load_word(bytes, offset, sizeof(T), order));
}

template <std::unsigned_integral T>
void store(std::string& bytes, u64 offset, u64 value, std::endian order = little) {
  store_word(bytes, offset, sizeof(T), value, order);
}

template <std::unsigned_integral T>
void append(std::string& bytes, u64 value, std::endian order = little) {
  append_word(bytes, sizeof(T), value, order);
}

// Reads consecutive fields.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes, std::string_view field = unnamed_field, std::endian order = little)
      : bytes_(bytes), field_(field), order_(order) {}

  template <std::unsigned_integral T>
  T next() {
    return load<T>(take(sizeof(T)), 0, order_);
  }
  std::string_view take(u64 size) {
    const std::string_view taken = slice(bytes_, at_, size, field_);
    at_ += size;
    return taken;
  }
  std::string_view rest() const { return bytes_.substr(at_); }
  size_t position() const { return at_; }
  bool done() const { return at_ == bytes_.size(); }

 private:
  std::string_view bytes_;
  std::string_view field_;
  std::endian order_;
  size_t at_ = 0;
};

}  // namespace canon
