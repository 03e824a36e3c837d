// The passes and checks of an rpm that have files of their own.
#pragma once

#include "formats/package/rpm/package.h"
#include "normalizers/engine/format.h"

namespace canon::rpm {

inline constexpr PassInfo build_time_pass{"rpm.build-time", "set the build time to the epoch"};
inline constexpr PassInfo build_host_pass{"rpm.build-host", "name a fixed build host; drop the cookie"};
inline constexpr PassInfo build_path_pass{"rpm.build-path",
                                          "take the build directory out of the recorded flags and spec"};
inline constexpr PassInfo time_pass{"rpm.mtime", "set files' times to the epoch"};
inline constexpr PassInfo source_id_pass{"rpm.source-id", "drop the MD5 of the source package"};
inline constexpr PassInfo source_owner_pass{"rpm.source-owner", "give a source package's files to root"};
inline constexpr PassInfo version_pass{"rpm.version", "drop the version of rpm that built it", Effect::discards};
inline constexpr PassInfo release_pass{"rpm.release", "set the release number to 0, as build-compare ignores it",
                                       Effect::changes_behaviour};
inline constexpr PassInfo class_pass{"rpm.file-class", "bring libmagic's descriptions of edited files up to date"};
inline constexpr PassInfo no_class_pass{"rpm.no-file-class", "drop libmagic's descriptions", Effect::discards};
inline constexpr PassInfo encoding_pass{"rpm.encoding",
                                        "write the lead and headers canonically; recompress at the package's level"};

// By number, since their names vary between versions of librpm.
inline constexpr rpmTagVal source_id_tag = 1146;
inline constexpr rpmTagVal spec_tag = 5099;
inline constexpr rpmTagVal reserve_tag = 1008;
inline constexpr rpmTagVal v6_reserve_tag = 999;
// In the signature header: OpenPGP signatures, and those of IMA and fs-verity for each file.
inline constexpr auto signature_tags = std::to_array<rpmTagVal>({267, 268, 274, 275, 276, 277, 278, 1002, 1005, 1006});

struct Rpm : Package {
  std::vector<std::string> build_ids = {};  // as read_build_ids gives them
  std::vector<bool> is_normalized = {};     // for each file
};

// Records these tags around `edit`.
using Tags = std::vector<rpmTagVal>;
void track_tags(const Header& header, std::span<const rpmTagVal> tags, Edits& edits, const Edits::Field& field,
                const Edits::Edit& edit);

// The package must be as it was read.
std::optional<Refusal> find_rpm_fault(const Package& package);

// File digests and sizes, then those of the payload, then those of the header.
void derive(Package& package, DerivedValues& derived);
bool is_derived_tag(rpmTagVal tag);
bool is_derived_signature_tag(rpmTagVal tag);

void refresh_file_classes(Rpm& package, const Context& context);
void forget_own_release(Package& package);
// The release of the source package, also where a subpackage has a version of its own.
void forget_source_release(Package& package);

// The id of each file, to be read before the files are normalized. Empty when nothing names an id.
std::vector<std::string> read_build_ids(const Package& package);
// Why the names and the provides cannot follow new ids.
std::optional<Refusal> find_id_obstacle(Package& package);
std::vector<std::string> provided_ids(const Header& header);
// Renames the files, and updates the provides.
void rename_files(Rpm& package, const Renames& renames);
// All that names an id, for the record of edits.
Edits::Value named_build_ids(const Package& package);
std::optional<Refusal> label_build_ids(Rpm& package);
// Form 1 renames only symlinks, and leaves the files' dependencies in the order of the ids.
std::optional<Refusal> forget_build_id_links(Rpm& package);

inline bool is_codec_requirement(std::string_view name) { return name.starts_with("rpmlib(PayloadIs"); }
Description describe(const Package& package, const Policy& policy);

}  // namespace canon::rpm
