// A bytecode cache records the mtime of its source, and Python loads the cache only while the two agree. So the two
// change together, or not at all: a current cache has to stay current, and a stale one has to stay stale.
#pragma once

#include "normalizers/linked/links.h"

namespace canon {

bool is_bytecode_name(std::string_view name);
// For each source in the tree, its caches.
std::map<size_t, std::vector<size_t>> find_bytecode_caches(const Tree& tree);
// The source of the cache with this name.
std::optional<size_t> find_source(const Tree& tree, std::string_view cache_name);

// Whether Python would take a header with this time to be the source's.
bool is_source_time(u32 recorded, const TreeFile& source);

// Why the source has to keep its mtime: one of its caches cannot be rewritten to follow it.
std::optional<std::string> find_mtime_obstacle(const Scope& cache, size_t source, const Policy& policy);

}  // namespace canon
