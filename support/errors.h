#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace canon {

// Bad input. The engine catches it once for each file, and leaves that file as it is.
struct Malformed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A read outside the input. The engine adds the format's name to the message.
struct OutOfRange : Malformed {
  OutOfRange(std::string_view field, std::uint64_t offset, std::uint64_t size, std::uint64_t total);
};

// Valid input of a kind that canon does not rewrite. The file is declined, which is no error.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A rewritten file failed its second reading. The original is kept.
struct Bug : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// I/O, usage or a limit. It ends the work on one artifact.
struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct LimitExceeded : Failure {
  using Failure::Failure;
};

// The checks that call these stay small enough to be inlined.
[[noreturn]] void throw_malformed(const char* cause);
[[noreturn]] void throw_out_of_range(std::string_view field, std::uint64_t offset, std::uint64_t size,
                                     std::uint64_t total);

inline void require(bool condition, const char* cause) {
  if (!condition) throw_malformed(cause);
}

// The result of `work`, or none when its input is corrupt, of an unsupported kind or past a limit. It is for a quick
// look at another file. The engine reports the fault when it gets to that file itself.
auto if_readable(const auto& work) -> std::optional<decltype(work())> {
  try {
    return work();
  } catch (const Malformed&) {
    return std::nullopt;
  } catch (const Unsupported&) {
    return std::nullopt;
  } catch (const LimitExceeded&) {
    return std::nullopt;
  }
}

[[noreturn]] void fail_with_errno(std::string_view action);

// Runs `work`, and puts `path` in front of its Failure.
auto naming_failures(const std::string& path, const auto& work) {
  try {
    return work();
  } catch (const Failure& failure) {
    throw Failure(path + ": " + failure.what());
  }
}

}  // namespace canon
