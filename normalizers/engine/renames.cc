#include "normalizers/engine/renames.h"

#include <fmt/core.h>

#include "support/text/regex.h"
#include "support/text/text.h"

namespace canon {
namespace {

// A link from one of these directories to another may leave out ".build-id".
std::string_view find_id(std::string_view path) {
  static const Regex pattern(R"((?:\.build-id|^\.\.)/([0-9a-f]{2}/[0-9a-f]{14,})[^/]*$)");
  const auto match = contains(path, ".build-id/") || path.starts_with("../") ? pattern.search(path) : std::nullopt;
  return match ? (*match)[1] : std::string_view();
}

}  // namespace

std::string build_id_in_path(std::string_view path) { return replace_all(find_id(path), "/", ""); }

std::string with_new_build_id(std::string_view path, const BuildIdChanges& changes) {
  const std::string_view written = changes.empty() ? std::string_view() : find_id(path);
  const auto change = changes.find(replace_all(written, "/", ""));
  if (change == changes.end()) return std::string(path);
  return std::string(path).replace(static_cast<size_t>(written.data() - path.data()), written.size(),
                                   std::string(change->second).insert(2, "/"));
}

std::string describe_merge(std::string_view first, std::string_view second) {
  return fmt::format("{} and {} would become one file, but they differ in type, mode, owner or attributes", first,
                     second);
}

}  // namespace canon
