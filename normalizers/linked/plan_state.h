// What the three parts of Plan share: plan.cc scans, plan_examine.cc examines, and plan_follow.cc follows.
#pragma once

#include <mutex>

#include "normalizers/linked/plan.h"

namespace canon {

// A file as it is stored, or its uncompressed content.
struct Subject {
  size_t entry;
  bool is_payload = false;
  auto operator<=>(const Subject&) const = default;
};

// One record of a list about a file.
struct Plan::Mention {
  std::string path;
  bool is_required = false;
  bool may_be_false = false;
  std::vector<std::pair<Hash, std::string>> digests = {};
  std::optional<std::string> size = {};
  // Empty when the file is not there. A record without a path is about all the files with its digest.
  std::vector<Subject> subjects = {};
};

struct Plan::File {
  // What the lists need to know about a Subject.
  struct Values {
    bool is_listed = false;
    u64 size = 0;
    std::map<Hash, std::string> digests;
  };
  struct FalseRecord {
    size_t list;
    Hash hash;
    std::string digest;
  };
  // In `claims`, for a record without a path, and for one whose file is not there.
  static constexpr size_t unnamed = SIZE_MAX;
  static constexpr size_t absent = SIZE_MAX - 1;

  Listing listing;  // all that the lists have said about it
  std::optional<size_t> first_list;
  size_t group = 0;
  unsigned level = 0;
  bool needs_facts = false;
  bool has_twin = false;
  std::vector<FalseRecord> false_records;
  bool keeps_name = false;  // A record that matters is false, so its name keeps any digest that it has.

  // These are about a file that is a list.
  std::vector<Mention> mentions;
  std::multimap<std::string, size_t, std::less<>> claims;  // the entry that each recorded digest is about
  std::vector<std::vector<size_t>> stacks;
  std::optional<Problem> problem;
  std::string id;
  std::optional<size_t> id_labelled_by;

  // The arrays are indexed by Subject::is_payload. One thread writes these, before any list above the file reads them.
  std::array<Values, 2> before;
  std::array<Values, 2> after;
  Facts facts_before;
  Facts facts_after;
  std::string new_id;
  bool is_recorded = false;
  bool has_changed = false;
};

struct Plan::State {
  // A digest or an id, as it stands in names and in lists.
  struct Token {
    Subject subject;
    std::optional<Hash> hash;  // none for an id
  };

  Group group;
  std::once_flag examined;
  std::optional<Problem> problem;
  std::multimap<std::string, Token, std::less<>> tokens;  // by their hex digits
};

// The content of a compressed file, or the file itself. Throws LimitExceeded past `largest` bytes.
Blob payload_of(const Blob& file, u64 largest);

}  // namespace canon
