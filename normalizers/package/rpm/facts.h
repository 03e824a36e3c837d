// What a repository's metadata repeats from an rpm's headers.
#pragma once

#include "normalizers/engine/format.h"

namespace canon::rpm {

inline constexpr std::string_view provided_id = "debuginfo(build-id)";

inline constexpr std::string_view build_time_fact = "build time";
inline constexpr std::string_view build_host_fact = "build host";
inline constexpr std::string_view installed_size_fact = "installed size";
inline constexpr std::string_view archive_size_fact = "archive size";
inline constexpr std::string_view header_start_fact = "header start";
inline constexpr std::string_view header_end_fact = "header end";
// These two are sorted lines. The path of a directory ends in a slash.
inline constexpr std::string_view build_ids_fact = "build-ids";
inline constexpr std::string_view build_id_paths_fact = "build-id paths";

Facts read_facts(const Blob& bytes);

}  // namespace canon::rpm
