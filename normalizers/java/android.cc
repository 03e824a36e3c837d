// Android maps some files of an APK straight from the zip, so they have to be stored and aligned. Newer signatures lie
// in a block in front of the central directory, and cover every byte.
#include <sys/stat.h>

#include "normalizers/archive/zip/zip_passes.h"
#include "support/text/regex.h"

namespace canon {
namespace {

using zip::Zip;

bool is_code_or_resources(std::string_view name) { return name == "resources.arsc" || name == "classes.dex"; }
bool is_android_manifest(std::string_view name) { return name == "AndroidManifest.xml"; }

bool matches(const Zip& zip, const Origin& /*origin*/) {
  return !zip.archive.signing_block.empty() || zip.has_entry(is_code_or_resources) ||
         zip.has_entry(is_android_manifest);
}

// A stored file needs its alignment also when it happened to need no padding so far.
void mark_mapped_files(Zip& apk) {
  constexpr u16 word = 4;
  constexpr u16 page = 16 * kib;
  if (!apk.has_entry(is_code_or_resources)) return;
  for (size_t i = 0; i < apk.contents.size(); ++i) {
    const zip::Entry& entry = apk.archive.entries[i];
    if (entry.name == "resources.arsc" || (entry.name.starts_with("lib/") && entry.name.ends_with(".so")))
      apk.contents[i].must_be_stored = true;
    if (!S_ISDIR(entry.mode())) apk.contents[i].alignment_if_stored = entry.name.ends_with(".so") ? page : word;
  }
}

Protections protections(const Zip& apk) {
  if (apk.archive.signing_block.empty()) return {};
  return {{.reason = "the APK is signed, and the signature covers every byte",
           .can_be_dropped = true,
           .binds_compare = true}};
}

void drop_signing_block(Zip& apk, Edits& edits) {
  edits.track(
      {"signing block", signature_remark}, [&] { return Edits::Value(apk.archive.signing_block); },
      [&] { apk.archive.signing_block = {}; });
}

// Android reads a jar manifest only for its digests, and a signer adds the manifest if there was none.
void drop_signers_manifest(Zip& apk, Edits& edits) {
  static const Regex nothing_left(R"(Manifest-Version: 1\.0\s*(Created-By: 1\.0 \(Android[A-Za-z ]*\)\s*)?)");
  edits.track(
      {"manifest", signature_remark}, [&] { return Edits::Value(apk.has_entry(zip::is_manifest)); },
      [&] {
        std::vector<zip::Entry>& entries = apk.archive.entries;
        const auto manifest = std::ranges::find_if(entries, zip::is_manifest, &zip::Entry::name);
        if (manifest == entries.end() || !apk.has_entry(is_android_manifest)) return;
        const auto content = apk.contents.begin() + (manifest - entries.begin());
        if (content->now.size() > kib || !nothing_left.matches(content->now.str())) return;
        apk.contents.erase(content);
        entries.erase(manifest);
      });
}

}  // namespace

Flavor<Zip> android_package_flavor() {
  return {
      .name = "apk",
      .matches = matches,
      .prepare = mark_mapped_files,
      .passes = {{signature_pass, always<drop_signing_block>},
                 {signature_pass.in(since_form_2), always<drop_signers_manifest>}},
      .protections = protections,
  };
}

}  // namespace canon
