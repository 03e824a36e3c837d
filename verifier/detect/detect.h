// The detectors. Each accounts for some of the bytes that differ, and reports the rest as content. None guesses.
#pragma once

#include "normalizers/engine/node.h"
#include "verifier/model/finding.h"

namespace canon {

// Two files that differ, and that hold no other files.
struct FilePair {
  const Blob& a;
  const Blob& b;
  std::string_view name;
  std::function<std::vector<Region>()> regions;  // of A; it is called only for binary data
};

// At least one finding, with the tool behind it if canon knows that.
Findings explain_content(const FilePair& files);

// A field or member that differs. `declined` is why the pass for it did not run, if that is known.
Findings explain_field(const FieldDifference& difference, const Notice* declined);
Finding explain_missing(bool is_in_a);

// These are for one format each, and return nothing for any other. explain_content tries them in turn.
Findings explain_elf(const FilePair& files);
Findings explain_java_class(const FilePair& files);
Findings explain_manifest(const FilePair& files);
Findings explain_pyc(const FilePair& files);
Findings explain_r_database(const FilePair& files);
Findings explain_r_data(const FilePair& files);
Findings explain_changelog(const FilePair& files);
Findings explain_buildinfo(const FilePair& files);

// The objects in an .rdb file. Throws Malformed for one that is not compressed with zlib.
Blob unpack_r_database(const Blob& file);

// The tools whose versions differ between the Installed-Build-Depends of two .buildinfo files.
Findings compare_build_depends(std::string_view a, std::string_view b);

inline void append(Findings& findings, Findings more) { std::ranges::move(more, std::back_inserter(findings)); }

}  // namespace canon
