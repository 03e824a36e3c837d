#include "support/errors.h"

#include <cerrno>
#include <system_error>

namespace canon {

void fail_with_errno(std::string_view action) {
  const int code = errno;
  throw Failure(std::string(action) + ": " + std::generic_category().message(code));
}

}  // namespace canon
