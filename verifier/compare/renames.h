// Pairs the files that only one side has: those with the same content, and those whose names differ only in a hash or
// a version.
#pragma once

#include <set>

#include "support/bytes/blob.h"
#include "verifier/model/finding.h"

namespace canon {

struct LoneFile {
  std::string_view name;
  std::string identity;  // of its content; empty if that is empty or unknown
};

// Indexes into the two lists. A file has at most one partner, and only if there is no doubt about which.
std::vector<std::pair<size_t, size_t>> pair_renamed(const std::vector<LoneFile>& a, const std::vector<LoneFile>& b);
std::string identity_of(const Blob& content);

// If the content differs too, the name probably follows from it.
Finding explain_rename(std::string_view a, std::string_view b, bool has_same_content);

// The directories that one side has only because a renamed file lies in them.
class RenamedDirectories {
 public:
  void add(std::string_view a, std::string_view b);
  bool contains(std::string_view name) const { return names_.contains(name); }

 private:
  std::set<std::string, std::less<>> names_;
};

}  // namespace canon
