// EPUB and OpenDocument files are zips that start with a stored entry "mimetype", without extra fields. Readers look
// for the media type at a fixed offset. Office Open XML files start with "[Content_Types].xml".
#include "normalizers/archive/zip/zip_passes.h"
#include "support/text/path.h"

namespace canon {
namespace {

using zip::Zip;

bool may_lead(std::string_view name) { return contains(name, "mimetype") || contains(name, "[Content_Types].xml"); }

bool is_media_type(const Zip& zip, size_t entry) {
  return zip.archive.entries[entry].name == "mimetype" && zip.contents[entry].now.head(12) == "application/";
}

void mark_media_type(Zip& zip) {
  for (size_t i = 0; i < zip.contents.size(); ++i) {
    if (is_media_type(zip, i)) zip.contents[i].must_be_stored = true;
  }
  zip.first_entry_had_extras = is_media_type(zip, 0) && !zip.archive.entries[0].local.extras.empty();
}

// JarInputStream finds the manifest only as the first entry, or right behind its directory.
bool starts_with_manifest(const std::vector<zip::Entry>& entries) {
  const size_t first = !entries.empty() && equal_ignoring_case(entries[0].name, "META-INF/") ? 1 : 0;
  return first < entries.size() && zip::is_manifest(entries[first].name);
}

void rank_entries(Zip& zip) {
  const bool is_jar = starts_with_manifest(zip.archive.entries);
  for (size_t i = 0; i < zip.contents.size(); ++i) {
    const std::string path = clean_path(zip.archive.entries[i].name);
    if (!is_jar && path == "mimetype") zip.contents[i].rank = -5;
    if (!is_jar && path == "[Content_Types].xml") zip.contents[i].rank = -4;
    // Readers refuse a media type that is not the first entry, so such a file must not become equal to a good one.
    if (i > 0 && is_media_type(zip, i)) zip.contents[i].rank = INT_MAX;
  }
}

// Readers also refuse a media type behind an extra field. If the passes have dropped all, an empty one takes their
// place.
void keep_an_extra_field(Zip& zip, DerivedValues& /*derived*/) {
  if (!zip.first_entry_had_extras) return;
  std::vector<zip::Extra>& extras = zip.archive.entries[0].local.extras;
  if (extras.empty()) extras = {{zip::unix_times_id, std::string(1, '\0')}};
}

}  // namespace

Flavor<Zip> office_document_flavor() {
  return {
      .name = "office",
      .matches = [](const Zip& zip, const Origin&) { return zip.has_entry(may_lead); },
      .prepare = mark_media_type,
      .passes = {{zip::order_pass, always<rank_entries>}},
      .derive = keep_an_extra_field,
  };
}

}  // namespace canon
