#include "verifier/compare/build_records.h"

#include "support/os/file.h"
#include "support/text/path.h"
#include "support/text/text.h"
#include "verifier/detect/detect.h"

namespace canon {
namespace {

std::string text_of(const std::string& path) { return read_file(path).head(16 * mib); }

}  // namespace

// A .buildinfo file names its packages, and a .changes file names its .buildinfo file.
std::string find_build_record(const std::string& path) {
  if (has_extension(path, ".buildinfo")) return path;
  const bool is_changes = has_extension(path, ".changes");
  if (!is_changes && !path.ends_with("deb")) return "";
  const std::string changes = is_changes ? text_of(path) : "";
  for (const TreeEntry& entry : list_directory(openable_directory_of(path))) {
    if (entry.kind != FileKind::regular || !has_extension(entry.name, ".buildinfo")) continue;
    const std::string record = join_path(directory_of(path), entry.name);
    if (is_changes ? contains(changes, " " + entry.name)
                   : contains(text_of(record), fmt::format(" {}\n", base_name(path))))
      return record;
  }
  return "";
}

Findings compare_build_records(const std::string& a, const std::string& b) {
  try {
    const std::string x = find_build_record(a);
    const std::string y = x.empty() ? "" : find_build_record(b);
    Findings findings = y.empty() ? Findings() : compare_build_depends(text_of(x), text_of(y));
    for (Finding& finding : findings) finding.path = Location().below(base_name(x));
    return findings;
  } catch (const Failure&) {
    return {};  // These files only help to explain, so one that cannot be read must not cost the verdict.
  }
}

}  // namespace canon
