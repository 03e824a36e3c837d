#include "normalizers/engine/handler.h"

namespace canon {

std::optional<Refusal> Document::find_protection(const Policy& policy, bool of_parts) const {
  std::optional<Refusal> found;
  for (Protection& protection : protections()) {
    const bool is_dropped = protection.can_be_dropped && policy.enables(signature_pass.name);
    if (protection.covers_parts_only != of_parts || is_dropped ||
        !(protection.binds_compare || policy.preserves_signed()))
      continue;
    // The hint would be false beside a signature that stays.
    if (!protection.can_be_dropped) return Refusal{std::move(protection.reason), {}};
    if (!found) found = Refusal{std::move(protection.reason), "--enable signature drops the signature"};
  }
  return found;
}

std::optional<Refusal> Document::find_refusal(const Policy& policy) const {
  std::optional<Refusal> protection = find_protection(policy, false);
  return protection ? protection : decline(policy);
}

Parts Document::parts(const Context& context) {
  Parts parts = list_parts(context);
  if (!find_signature_on_parts(context.policy)) return parts;
  for (Part& part : parts.list) {
    if (part.use == Part::Use::normalize) part.use = Part::Use::covered_by_signature;
  }
  return parts;
}

}  // namespace canon
