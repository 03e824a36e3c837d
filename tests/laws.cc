#include "tests/laws.h"

#include "normalizers/registry.h"

namespace canon::test {
namespace {

constexpr u64 size_limit = 16 * mib;

Trace run(Profile profile, const Blob& input, std::string_view name) {
  Policy policy = make_policy(profile);
  policy.max_size = size_limit;
  policy.level = 1;
  policy.name_passes = true;
  return canonicalize(input, {Location(std::string(name)), name}, policy);
}

bool is_lossless(const Blob& input, std::string_view name) {
  const Handler* handler = find_handler(input, name);
  Allowance allowance(size_limit);
  std::unique_ptr<Document> document;
  try {
    if (handler != nullptr) document = handler->read(input, allowance);
  } catch (const Malformed&) {
    return true;
  } catch (const Unsupported&) {
    return true;
  }
  return !document || document->write() == input;
}

}  // namespace

std::string find_broken_law(const Blob& input, std::string_view name) {
  try {
    if (!is_lossless(input, name)) return "lossless: write(read(x)) != x";
    const Trace shipped = run(Profile::ship, input, name);
    const Trace compared = run(Profile::compare, input, name);
    if (run(Profile::compare, compared.output, name).output != compared.output)
      return "idempotent: a second compare changes it";
    if (!shipped.changed()) return "";
    const Trace again = run(Profile::ship, shipped.output, name);
    if (again.refusal() != nullptr) return "preserving: the result is refused: " + again.refusal()->reason;
    if (again.output != shipped.output) return "idempotent: a second run changes it";
    if (run(Profile::compare, shipped.output, name).output != compared.output)
      return "idempotent: compare(ship(x)) != compare(x)";
  } catch (const Failure&) {
    return "";  // past a limit
  }
  return "";
}

}  // namespace canon::test
