// What a deb's control files say about its data: md5sums, Installed-Size, and the date in the changelog.
#pragma once

#include "formats/package/deb.h"
#include "normalizers/engine/derived_values.h"
#include "normalizers/engine/format.h"

namespace canon::deb {

std::string control_text(const Package& package, std::string_view name = "control");
void set_control_field(Package& package, std::string_view name, std::string_view value);

void derive_md5sums(Package& package, DerivedValues& derived);
void sort_md5sums(Package& package, Edits& edits);

// By how much Installed-Size exceeds what the data takes. None when it is absent, or was plainly set by hand.
std::optional<i64> installed_size_margin(const Package& package);
void update_installed_size(Package& package, i64 margin);

// The control fields that a repository repeats, and which build the package is from.
Facts read_facts(const Blob& bytes);

// The date of the last source upload. A binary-only rebuild keeps its entry in another file.
std::optional<i64> changelog_date(const Package& package);

}  // namespace canon::deb
