// What jars, EPUBs, APKs and their like expect of the zip that holds them: order, alignment and signatures.
#include <fmt/core.h>
#include <sys/stat.h>

#include "normalizers/archive/zip/zip_passes.h"
#include "normalizers/shared/trailer.h"
#include "support/text/path.h"
#include "support/text/regex.h"
#include "support/text/text.h"

namespace canon::zip {
namespace {

bool has_entry(const Archive& archive, const auto& matches) {
  return std::ranges::any_of(archive.entries,
                             [&](const Entry& entry) { return matches(std::string_view(entry.name)); });
}

bool is_manifest(std::string_view name) { return equal_ignoring_case(name, "META-INF/MANIFEST.MF"); }

bool is_spring_boot(const Archive& archive) {
  return has_entry(archive, [](std::string_view name) {
    return name.starts_with("org/springframework/boot/loader/") || name.starts_with("BOOT-INF/");
  });
}

bool is_android_package(const Archive& archive) {
  return has_entry(archive, [](std::string_view name) { return name == "resources.arsc" || name == "classes.dex"; });
}

// JarInputStream finds the manifest only as the first entry, or right behind its directory.
bool starts_with_manifest(const std::vector<Entry>& entries) {
  const size_t first = !entries.empty() && equal_ignoring_case(entries[0].name, "META-INF/") ? 1 : 0;
  return first < entries.size() && is_manifest(entries[first].name);
}

// Readers that take the archive as a stream expect these first.
int leading_rank(std::string_view path, bool is_jar) {
  if (path == "mimetype" && !is_jar) return -5;
  if (path == "[Content_Types].xml" && !is_jar) return -4;
  if (equal_ignoring_case(path, "META-INF")) return -3;
  if (is_manifest(path)) return -2;
  return is_jar_signature(path) ? -1 : 0;
}

// Spring Boot's class path follows the order of the jars that it holds.
bool is_on_class_path(std::string_view path) {
  return path.ends_with(".jar") && (path.starts_with("BOOT-INF/lib/") || path.starts_with("WEB-INF/lib"));
}

std::vector<SortKey> placements_of(const Zip& zip) {
  const Archive& archive = zip.archive;
  const bool has_class_path = is_spring_boot(archive);
  const bool is_jar = starts_with_manifest(archive.entries);
  const std::optional<size_t> record = find_record(archive);
  const std::string_view metadata = record ? directory_of(archive.entries[*record].name) : "";
  std::vector<SortKey> sort_keys;
  sort_keys.reserve(archive.entries.size());
  int class_path_rank = 2;
  for (const Entry& entry : archive.entries) {
    std::string path = clean_path(entry.name);
    int rank = leading_rank(path, is_jar);
    // Readers refuse a media type that is not the first entry, so such a file must not become equal to a good one.
    if (!sort_keys.empty() && is_media_type(zip, sort_keys.size())) rank = INT_MAX;
    if (record && is_inside(path, metadata)) rank = sort_keys.size() == *record ? 2 : 1;
    if (has_class_path && is_on_class_path(path)) rank = ++class_path_rank;
    sort_keys.push_back({std::move(path), entry.mode(), rank});
  }
  return sort_keys;
}

void move_jar_marker(std::vector<Entry>& entries, size_t from) {
  for (const auto header : {&Entry::local, &Entry::central}) {
    std::vector<Extra>& old = (entries[from].*header).extras;
    std::vector<Extra>& now = (entries[0].*header).extras;
    if (std::erase(old, Extra{jar_marker_id, {}}) > 0) now.insert(now.begin(), {jar_marker_id, {}});
  }
}

}  // namespace

std::optional<Refusal> sort_entries(Zip& zip, const Context& /*context*/) {
  std::vector<Entry>& entries = zip.archive.entries;
  const Ordering ordering = order_entries(placements_of(zip));
  if (!ordering.moves()) return std::nullopt;
  if (ordering.hazard) return ordering.hazard;
  permute(entries, ordering.order);
  permute(zip.contents, ordering.order);
  move_jar_marker(entries, static_cast<size_t>(std::ranges::find(ordering.order, 0) - ordering.order.begin()));
  return std::nullopt;
}

bool is_jar_signature(std::string_view name) {
  constexpr std::string_view directory = "META-INF/";
  if (!equal_ignoring_case(name.substr(0, directory.size()), directory)) return false;
  const std::string file = lower(name.substr(directory.size()));
  return !contains(file, "/") && (file.starts_with("sig-") || is_one_of(file.substr(without_extension(file).size()),
                                                                        {".sf", ".rsa", ".dsa", ".ec"}));
}

bool is_signed_jar(const Archive& archive) {
  return has_entry(archive,
                   [](std::string_view name) { return has_extension(name, ".sf") && is_jar_signature(name); }) &&
         has_entry(archive, is_manifest);
}

std::optional<Refusal> find_obstacle(const Archive& archive, const Policy& policy) {
  if (!archive.signing_block.empty() && !policy.enables(signature_pass.name)) {
    return Refusal{"the APK is signed, and the signature covers every byte", "--enable signature drops the signature"};
  }
  if (std::optional<Refusal> declined = decline_trailer(archive.trailer, policy)) return declined;
  if (!policy.preserves_signed()) return std::nullopt;
  if (archive.comment.starts_with("signed by SignApk"))
    return Refusal{"the zip is signed in its comment, and the signature covers every byte", {}};
  for (const Entry& entry : archive.entries) {
    if (is_one_of(entry.name, {".signature.p7s", "AppxBlockMap.xml"})) {
      return Refusal{entry.name + " records or signs the zip's exact bytes", {}};
    }
    // PyTorch's, USDZ's and Commons Compress's own kinds of padding.
    for (const int id : {0x4246, 0x1986, 0xA11E}) {
      if (entry.local.find(static_cast<u16>(id)) != nullptr)
        return Refusal{fmt::format("the zip aligns its entries for another reader (extra field {:#x})", id), {}};
    }
  }
  return std::nullopt;
}

std::optional<Refusal> find_content_signature(const Archive& archive, const Policy& policy) {
  const auto is_other_signature = [](std::string_view name) {
    return name.ends_with("/RECORD.jws") || name.ends_with("/RECORD.p7s") || name.starts_with("_xmlsignatures/") ||
           name.ends_with("_CodeSignature/CodeResources") ||
           (name.starts_with("META-INF/") && (name.ends_with("signatures.xml") || name.ends_with("/cose.sig")));
  };
  constexpr const char* reason = "the archive is signed, so the files in it stay as they are";
  if (policy.preserves_signed() && has_entry(archive, is_other_signature)) return Refusal{reason, {}};
  if (policy.preserves_signed() && !policy.enables(signature_pass.name) && is_signed_jar(archive)) {
    return Refusal{reason, "--enable signature drops the signature"};
  }
  return std::nullopt;
}

bool is_media_type(const Zip& zip, size_t entry) {
  return zip.archive.entries[entry].name == "mimetype" && zip.contents[entry].now.head(12) == "application/";
}

std::vector<bool> find_must_be_stored(const Zip& zip) {
  const bool has_class_path = is_spring_boot(zip.archive);
  const bool is_android = is_android_package(zip.archive);
  std::vector<bool> must;
  for (const Entry& entry : zip.archive.entries) {
    const std::string_view name = entry.name;
    const bool is_mapped = name == "resources.arsc" || (name.starts_with("lib/") && name.ends_with(".so"));
    must.push_back(is_media_type(zip, must.size()) || (has_class_path && is_on_class_path(name)) ||
                   (is_android && is_mapped));
  }
  return must;
}

std::optional<HashedEntries> find_hashed_entries(const Archive& archive, const Context& context) {
  static const Regex go_module_file(R"([^/@]+\.[^@]+@v[0-9]+\.[0-9]+\.[0-9]+[^/]*/.*)");
  if (!archive.entries.empty() && go_module_file.match(archive.entries[0].name))
    return HashedEntries{"", "go.sum files record a hash that covers this file", context.has_go_sum_nearby()};
  const bool is_jmod = archive.prefix.head(2) == "JM";
  const bool is_module = is_jmod || has_entry(archive, [](std::string_view name) {
                           return name == "module-info.class" ||
                                  (name.starts_with("META-INF/versions/") && name.ends_with("/module-info.class"));
                         });
  // A plain jar on the module path is an automatic module, and can have its hash recorded too.
  const bool is_recorded = (is_module || has_extension(context.name, ".jar")) && context.has_module_hashes_nearby();
  if (!is_module && !is_recorded) return std::nullopt;
  return HashedEntries{is_jmod ? "classes/" : "", "another Java module may record a hash that covers this file",
                       is_recorded};
}

// Android reads a jar manifest only for its digests, and a signer adds the manifest if there was none.
void drop_signers_manifest(Zip& zip) {
  static const Regex nothing_left(R"(Manifest-Version: 1\.0\s*(Created-By: 1\.0 \(Android[A-Za-z ]*\)\s*)?)");
  std::vector<Entry>& entries = zip.archive.entries;
  const auto manifest = std::ranges::find_if(entries, is_manifest, &Entry::name);
  if (manifest == entries.end() || std::ranges::count(entries, "AndroidManifest.xml", &Entry::name) == 0) return;
  const auto content = zip.contents.begin() + (manifest - entries.begin());
  if (content->now.size() > kib || !nothing_left.matches(content->now.str())) return;
  zip.contents.erase(content);
  entries.erase(manifest);
}

// Android maps stored files, also when they happened to need no padding so far.
void align_for_android(Archive& archive) {
  constexpr u16 word = 4;
  constexpr u16 page = 16 * kib;
  if (!is_android_package(archive)) return;
  for (Entry& entry : archive.entries) {
    if (entry.method != stored || S_ISDIR(entry.mode())) continue;
    entry.alignment = std::max(entry.alignment, entry.name.ends_with(".so") ? page : word);
  }
}

}  // namespace canon::zip
