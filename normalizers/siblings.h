// The rules about files that refer to one another, for any container and for folders on disk.
#pragma once

#include <map>
#include <mutex>
#include <set>
#include <unordered_map>

#include "support/digest.h"

namespace canon {

struct Sibling {
  Blob content;
  std::optional<i64> time;
  std::optional<i64> new_time;
  bool time_is_local = false;
};

// It reads nothing until it is asked. Threads may share it.
class Siblings {
 public:
  // `open` gives none for what is not a file.
  Siblings(std::vector<std::string_view> names, std::function<std::optional<Sibling>(size_t)> open);

  std::optional<Sibling> find(std::string_view name) const;
  // The checksum or signature file that would no longer match if `content` changed.
  std::optional<std::string> voucher_for(std::string_view name, const Blob& content) const;
  bool name_build_ids() const { return name_build_ids_; }

  // Whether a file of this name may list digests.
  static bool is_manifest(std::string_view name);
  // The same, or whether it may be a signature.
  static bool may_vouch(std::string_view name);

  // From a digest that some manifest lists to the one that takes its place.
  using Renamings = std::unordered_map<std::string, std::string>;
  void add_renamings(const Blob& from, const Blob& to, Renamings& renamings) const;
  static Blob with_renamings(const Blob& manifest, const Renamings& renamings);

 private:
  struct Index {
    std::unordered_map<std::string_view, size_t> by_name;
    std::map<std::string_view, size_t> hmacs;  // by the base name of what they cover
  };
  struct Digests {
    std::unordered_map<std::string, size_t> manifest_of;
    std::set<Hash> hashes;
  };
  const Index& index() const;
  const Digests& digests() const;
  std::optional<std::string> signature_beside(std::string_view name) const;

  std::vector<std::string_view> names_;
  std::function<std::optional<Sibling>(size_t)> open_;
  bool name_build_ids_;
  bool has_signatures_;
  mutable std::mutex mutex_;
  mutable std::optional<Index> index_;
  mutable std::optional<Digests> digests_;
};

}  // namespace canon
