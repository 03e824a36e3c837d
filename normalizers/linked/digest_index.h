// Every digest that the files of a tree record, found by content.
//
// A list of digests can have any name and any layout: SHA256SUMS, apt's Packages.xz, conda's paths.json in another
// tarball, or a table inside a JDK's module image. So the scan parses no layout. It collects all that looks like a
// digest, and a file counts as listed when its own digest is in that collection.
//
// That cannot find a digest that is false, or of an unknown algorithm. For those the scan also reads the files that
// are plainly checksum files, and notes which entry each line is about.
#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <set>

#include "normalizers/engine/policy.h"
#include "normalizers/engine/tree.h"
#include "support/bytes/spool.h"
#include "support/digest.h"
#include "support/lazy.h"

namespace canon {

// A file that holds digests.
struct DigestList {
  size_t entry;      // the entry of the tree that is this file, or that holds it
  std::string name;  // below the tree, for messages
  bool can_change;
};

class DigestIndex {
 public:
  struct NamedDigest {
    size_t list_entry;
    std::string digest;  // in hex; empty when canon cannot read it
  };

  DigestIndex(const Tree& tree, const Policy& policy);

  // Reads the tree, once. Threads that call it meanwhile share the work. The other functions need it first.
  void scan();

  bool has_digests() const { return !lists_of_.empty(); }
  // In a fixed order.
  std::vector<const DigestList*> lists_with(std::string_view digest) const;
  // The algorithms of all digests.
  const std::set<Hash>& hashes() const { return hashes_; }
  // The algorithms of the lists that mention this file's name, or that may list files without naming them.
  std::set<Hash> likely_hashes(std::string_view name) const;

  // What checksum files record for this entry, whether or not it is true.
  std::vector<NamedDigest> digests_naming(size_t entry) const;
  // Whether this checksum file records the digest on a line whose file is in the tree.
  bool records_by_name(size_t list, std::string_view digest) const;
  // A checksum file, in a directory above this path, that covers something that canon cannot find.
  std::optional<size_t> unexplained_checksum_above(std::string_view path) const;

  // It changes whenever a digest or a checksum file comes or goes.
  std::string fingerprint() const;

 private:
  class Scanner;

  const Tree& tree_;
  const Policy& policy_;
  SizeBudget budget_;
  std::atomic<size_t> next_entry_{0};
  std::atomic<size_t> entries_done_{0};
  std::mutex mutex_;
  std::condition_variable all_done_;
  std::exception_ptr error_;

  std::vector<DigestList> lists_;
  std::unordered_multimap<u64, size_t> lists_of_;  // by the start of a digest
  std::set<Hash> hashes_;
  std::set<Hash> hashes_without_names_;
  std::set<std::pair<size_t, Hash>> mentions_;  // by the hash of a base name
  std::multimap<size_t, NamedDigest> named_;
  mutable Lazy<std::set<std::pair<size_t, std::string_view>>> named_by_list_;
  std::map<std::string, size_t, std::less<>> unexplained_;  // by directory
};

// For "x.jar.sha1" it gives "x.jar", and for "CHECKSUM" an empty name. Most other lone digests are commit ids.
std::optional<std::string_view> subject_of_lone_digest(std::string_view base);

// The path in the tree of the file that a line of a checksum file is about. `name` is empty for a lone digest.
std::string path_on_line(const Tree& tree, std::string_view list, std::string_view name, bool is_only_line);

// Whether the scan searches this file for digests. Programs, images and the like are left out.
bool may_hold_digests(const Blob& file, std::string_view name, const Policy& policy);

}  // namespace canon
