#include "normalizers/engine/derived_values.h"

#include "support/os/parallel.h"

namespace canon {

const std::string& DerivedValues::digest_of(Hash hash, const Blob& content) {
  Known& known = known_[{content.identity(), hash}];
  if (known.digest.empty()) known = {content, digest(hash, content)};
  return known.digest;
}

void DerivedValues::prepare(Hash hash, const std::vector<Blob>& contents) {
  std::vector<Known*> missing;
  for (const Blob& content : contents) {
    const auto [entry, is_new] = known_.try_emplace({content.identity(), hash}, Known{content, {}});
    if (is_new) missing.push_back(&entry->second);
  }
  parallel_for(missing.size(), [&](size_t i) { missing[i]->digest = digest(hash, missing[i]->content); });
}

}  // namespace canon
