// What a deb says only because of its files' build-ids: the names below .build-id/, and the field Build-Ids.
#pragma once

#include "formats/package/deb.h"
#include "normalizers/engine/edits.h"
#include "normalizers/engine/pass.h"
#include "normalizers/engine/renames.h"

namespace canon::deb {

// The id of each entry of the data, to be read before the files are normalized. Empty when nothing names an id.
std::vector<std::string> read_build_ids(const Package& package);

// Why the names and Build-Ids cannot follow new ids.
std::optional<Refusal> find_id_obstacle(const Package& package);
// Renames the files, and their lines in md5sums, and updates Build-Ids.
void rename_files(Package& package, const Renames& renames);

// All that names an id, for the record of edits.
Edits::Value named_build_ids(const Package& package);

std::optional<Refusal> label_build_ids(Package& package, const std::vector<std::string>& ids);
// Form 1 renames only symlinks.
std::optional<Refusal> forget_build_id_links(Package& package, const std::vector<std::string>& ids);

}  // namespace canon::deb
