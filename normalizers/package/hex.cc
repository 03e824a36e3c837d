// A hex package, for Erlang and Elixir, is a tar of VERSION, CHECKSUM, metadata.config and contents.tar.gz. CHECKSUM is
// the SHA-256 of the other three in a row.
#include "normalizers/archive/tar.h"
#include "normalizers/engine/registry.h"
#include "support/text/text.h"

namespace canon {
namespace {

constexpr std::array covered{"VERSION", "metadata.config", "contents.tar.gz"};

bool matches(const tar::Archive& archive, const Origin& origin) {
  const auto is_there = [&](const char* name) { return tar::find_entry(archive, name) != nullptr; };
  return origin.policy.runs(own_checksums_pass) && archive.entries.size() == covered.size() + 1 &&
         is_there("CHECKSUM") && std::ranges::all_of(covered, is_there);
}

// The checksum is a derived value, not a file of its own.
void hide_checksum(tar::Archive& /*package*/, const Context& /*context*/, Parts& parts) {
  std::ranges::find(parts.list, "CHECKSUM", &Part::name)->content = nullptr;
}

void derive(tar::Archive& package, DerivedValues& derived) {
  std::vector<Blob> pieces;
  pieces.reserve(covered.size());
  for (const char* name : covered) pieces.push_back(tar::find_entry(package, name)->data);
  const std::string actual = upper(sha256_hex(Blob::join(pieces)));
  Blob& recorded = tar::find_entry(package, "CHECKSUM")->data;
  if (derived.needs_update(equal_ignoring_case(recorded.head(kib), actual),
                           [] { return "CHECKSUM does not match the other members"; }))
    recorded = Blob(actual);
}

}  // namespace

Flavor<tar::Archive> hex_package_flavor() {
  return {.name = "hex",
          .matches = matches,
          .skips = {tar::order_pass},
          .adjust_parts = hide_checksum,
          .derive = derive,
          .forms = since_form_2};
}

}  // namespace canon
