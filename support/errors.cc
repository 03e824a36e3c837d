#include "support/errors.h"

#include <fmt/core.h>

#include <cerrno>
#include <system_error>

namespace canon {

OutOfRange::OutOfRange(std::string_view field, std::uint64_t offset, std::uint64_t size, std::uint64_t total)
    : Malformed(fmt::format("truncated or corrupt: {} needs {} byte{} at offset {}, but the data ends at offset {}",
                            field, size, size == 1 ? "" : "s", offset, total)) {}

void throw_malformed(const char* cause) { throw Malformed(cause); }

void throw_out_of_range(std::string_view field, std::uint64_t offset, std::uint64_t size, std::uint64_t total) {
  throw OutOfRange(field, offset, size, total);
}

void fail_with_errno(std::string_view action) {
  const int code = errno;
  throw Failure(std::string(action) + ": " + std::generic_category().message(code));
}

}  // namespace canon
