// The files inside a container.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "normalizers/engine/policy.h"
#include "normalizers/engine/renames.h"
#include "support/bytes/blob.h"

namespace canon {

// One entry of a container.
struct Part {
  enum class Use : u8 {
    normalize,
    covered_by_signature,  // A signature or a published digest covers it, so only compare may change it.
    opaque,                // It is compared, but its bytes cannot change.
    alias,                 // It is another name of a part, as with hard links.
  };
  std::string name;         // empty for the content of a compressed stream
  Blob* content = nullptr;  // null when it is no file
  Use use = Use::normalize;
  std::optional<i64> time = {};
  std::optional<i64> new_time = {};    // what the container's passes will make of it; none when they leave times alone
  bool time_is_local = false;          // a DOS time: rounded to two seconds, in an unknown zone
  std::string link_target = {};        // of a symlink
  std::string_view kept_because = {};  // why ship may not change it, which is reported if passes would
  bool is_packed = false;              // `content` is compressed in a way that canon does not know.

  bool is_visited() const { return content != nullptr && use != Use::alias; }
  bool can_change(const Policy& policy) const {
    return use != Use::opaque &&
           (!policy.preserves_signed() || (use != Use::covered_by_signature && kept_because.empty()));
  }
};

struct Parts {
  std::vector<Part> list;
  bool lists_build_ids = false;  // in the container's metadata
  bool is_overlay = false;       // It is unpacked over other files, as the layer of an image is.

  // The engine calls this before the container's own passes, for each part of a format on which some pass runs. Such a
  // part is compressed anew whether or not it has changed. Otherwise a build that was canonical already would keep its
  // own compressor's bytes, and two builds would not converge.
  std::function<void(size_t part)> mark_normalized = {};

  // The engine calls this next, if parts have got new digests or build-ids. Empty for a format that cannot rename.
  std::function<void(const Renames&)> rename = {};
  // Why the paths below .build-id/ may not follow new ids, as judged before any part has changed.
  std::function<std::optional<Refusal>()> find_id_obstacle = [] { return std::nullopt; };
  bool labels_build_ids = false;  // In compare, the format's own pass replaces the ids in its paths.
};

}  // namespace canon
