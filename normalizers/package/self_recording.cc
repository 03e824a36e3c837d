// Packages that record or sign the exact bytes of their own tar archive or of its compression.
#include "normalizers/archive/gzip.h"
#include "normalizers/archive/tar.h"
#include "normalizers/engine/registry.h"
#include "normalizers/package/lists/arch.h"
#include "support/text/text.h"

namespace canon {
namespace {

bool is_alpine_control(std::string_view name) { return name == ".PKGINFO" || name.starts_with(".SIGN."); }

// The members of Alpine's and Arch's packages, and of an eStargz layer.
const tar::Entry* find_record(const tar::Archive& archive) {
  const auto found = std::ranges::find_if(archive.entries, [](const tar::Entry& entry) {
    return is_alpine_control(entry.name) || is_one_of(entry.name, {".MTREE", "stargz.index.json"});
  });
  return found == archive.entries.end() ? nullptr : &*found;
}

// An Alpine package is several gzip members, which together hold one tar archive.
bool is_alpine_package(const gzip::Compressed& doc, const Origin& /*origin*/) {
  const std::string head = doc.file.members.size() > 1 ? doc.file.content.head(kib + tar::block_size) : "";
  for (size_t at = 0; at < head.size(); at += tar::block_size) {
    if (is_alpine_control(tar::first_name(std::string_view(head).substr(at)))) return true;
  }
  return false;
}

}  // namespace

Flavor<tar::Archive> self_recording_tar_flavor() {
  return {
      .name = "self-recording",
      .matches =
          [](const tar::Archive& archive, const Origin& origin) {
            return find_record(archive) != nullptr && !is_arch_package(archive, origin);
          },
      .protections = [](const tar::Archive& archive) -> Protections {
        return {{.reason = find_record(archive)->name + " records the archive's exact bytes", .binds_compare = true}};
      },
  };
}

Flavor<gzip::Compressed> alpine_package_flavor() {
  return {
      .name = "alpine",
      .matches = is_alpine_package,
      .protections = [](const gzip::Compressed&) -> Protections {
        return {{.reason = "an Alpine package signs its compressed bytes", .binds_compare = true}};
      },
  };
}

}  // namespace canon
