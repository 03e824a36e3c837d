// A header keeps its files and dependencies in parallel arrays, which refer to each other by index.
#pragma once

#include "formats/package/rpm/package.h"

namespace canon::rpm {

// Keeps the elements at `indexes`, in that order, and after them all from `surplus` on.
void select(Value& value, std::vector<size_t> indexes, size_t surplus = SIZE_MAX);
// Keeps the files at `indexes`, in that order, in the header and in the payload.
void select_files(Package& package, const std::vector<size_t>& indexes);
// Adds a file with the metadata of this one, which has no data. Only the payload gets its path.
void copy_file(Package& package, size_t file, const std::string& path);
// rpm unpacks the names of one file in a row, so rpmbuild writes such sets at the end of the payload.
void put_hard_links_last(Package& package);
void set_paths(Header& header, const std::vector<std::string>& paths);

// `kind` is 'P' for provides and 'R' for requirements.
void renumber_dependencies(Header& header, u64 kind, const std::vector<u64>& new_index);
void order_dependencies_by_file(Header& header);

}  // namespace canon::rpm
