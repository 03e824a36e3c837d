#include "verifier/audit/open.h"

#include <fmt/core.h>

#include "normalizers/engine/engine.h"
#include "normalizers/engine/registry.h"

namespace canon {

Node open_closed_container(const Node& node, const Location& location, const Policy& policy, unsigned depth) {
  if (node.document || node.is_packed || (node.handler != nullptr && node.handler->is_container)) return Node();
  const Handler* handler = node.handler != nullptr ? node.handler : find_handler(node.input, node.name, policy.form);
  const bool is_container = handler != nullptr && handler->is_container;
  if (!is_container && find_read_only_handler(node.input, node.name) == nullptr) return Node();
  Policy inner = policy;
  inner.profile = Profile::compare;
  inner.honor_checksum_files = false;
  const Place place{location, node.name};
  if (!is_container) return look_into(node.output, place, inner, depth);
  if (depth > policy.max_depth)
    throw Failure(fmt::format("nested more than {} deep (--max-depth raises the limit)", policy.max_depth));
  return canonicalize(node.input, place, inner);
}

}  // namespace canon
