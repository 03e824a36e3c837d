// The signatures and fixed layouts of formats that need no other rule, and so have no flavor.
#include <fmt/core.h>

#include "normalizers/archive/zip/zip_passes.h"
#include "support/text/text.h"

namespace canon::zip {
namespace {

// The signatures of wheels, office documents, Apple's bundles and Firefox's add-ons.
bool signs_the_files(std::string_view name) {
  return name.ends_with("/RECORD.jws") || name.ends_with("/RECORD.p7s") || name.starts_with("_xmlsignatures/") ||
         name.ends_with("_CodeSignature/CodeResources") ||
         (name.starts_with("META-INF/") && (name.ends_with("signatures.xml") || name.ends_with("/cose.sig")));
}

std::optional<std::string> find_record_of_bytes(const Archive& archive) {
  if (archive.comment.starts_with("signed by SignApk"))
    return "the zip is signed in its comment, and the signature covers every byte";
  for (const Entry& entry : archive.entries) {
    // These belong to NuGet and to AppX.
    if (is_one_of(entry.name, {".signature.p7s", "AppxBlockMap.xml"}))
      return entry.name + " records or signs the zip's exact bytes";
    // PyTorch, USDZ and Commons Compress each have their own kind of padding.
    for (const int id : {0x4246, 0x1986, 0xA11E}) {
      if (entry.local.find(static_cast<u16>(id)) != nullptr)
        return fmt::format("the zip aligns its entries for another reader (extra field {:#x})", id);
    }
  }
  return std::nullopt;
}

}  // namespace

Protections protections(const Zip& zip) {
  Protections found{
      {.reason = find_record_of_bytes(zip.archive).value_or("")},
      {.reason = zip.has_entry(signs_the_files) ? "the archive is signed, so the files in it stay as they are" : "",
       .covers_parts_only = true}};
  std::erase_if(found, [](const Protection& protection) { return protection.reason.empty(); });
  return found;
}

void keep_hashed_parts(Parts& parts, const Zip& zip, std::string_view prefix, std::string_view reason, bool is_recorded,
                       const Policy& policy) {
  for (size_t i = 0; i < parts.list.size(); ++i) {
    if (!zip.archive.entries[i].name.starts_with(prefix)) continue;
    parts.list[i].kept_because = reason;
    // Normalizing the file for a comparison would hide that the recorded hash is false on one side.
    if (is_recorded && !policy.preserves_signed()) parts.list[i].use = Part::Use::opaque;
  }
}

}  // namespace canon::zip
