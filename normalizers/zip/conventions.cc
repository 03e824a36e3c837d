// What jars, EPUBs, APKs and their like expect of the zip that holds them: order, alignment and signatures.
#include <sys/stat.h>

#include "normalizers/zip/steps.h"
#include "support/path.h"
#include "support/text.h"

namespace canon::zip {
namespace {

bool has_entry(const Archive& archive, const auto& matches) {
  return std::ranges::any_of(archive.entries,
                             [&](const Entry& entry) { return matches(std::string_view(entry.name)); });
}

// Readers that take the archive as a stream expect these first.
int leading_rank(std::string_view path) {
  if (path == "mimetype") return -5;
  if (path == "[Content_Types].xml") return -4;
  if (equal_ignoring_case(path, "META-INF")) return -3;
  if (equal_ignoring_case(path, "META-INF/MANIFEST.MF")) return -2;
  return is_jar_signature(path) ? -1 : 0;
}

// Spring Boot's class path follows the order of the jars that it holds.
bool is_on_class_path(std::string_view path) {
  return path.ends_with(".jar") && (path.starts_with("BOOT-INF/lib/") || path.starts_with("WEB-INF/lib"));
}

std::vector<Placement> placements_of(const Archive& archive) {
  const bool is_spring_boot = has_entry(archive, [](std::string_view name) {
    return name.starts_with("org/springframework/boot/loader/") || name.starts_with("BOOT-INF/");
  });
  const std::optional<size_t> record = find_record(archive);
  const std::string_view metadata = record ? folder_of(archive.entries[*record].name) : "";
  std::vector<Placement> placements;
  placements.reserve(archive.entries.size());
  int class_path_rank = 2;
  for (const Entry& entry : archive.entries) {
    std::string path = clean_path(entry.name);
    int rank = leading_rank(path);
    if (record && is_inside(path, metadata)) rank = placements.size() == *record ? 2 : 1;
    if (is_spring_boot && is_on_class_path(path)) rank = ++class_path_rank;
    placements.push_back({std::move(path), entry.mode(), rank});
  }
  return placements;
}

void move_jar_marker(std::vector<Entry>& entries, size_t from) {
  for (const auto header : {&Entry::local, &Entry::central}) {
    std::vector<Extra>& old = (entries[from].*header).extras;
    std::vector<Extra>& now = (entries[0].*header).extras;
    if (std::erase(old, Extra{jar_marker_id, {}}) > 0) now.insert(now.begin(), {jar_marker_id, {}});
  }
}

}  // namespace

Outcome sort_entries(Zip& zip, const Context& /*context*/) {
  std::vector<Entry>& entries = zip.archive.entries;
  const Ordering ordering = order_entries(placements_of(zip.archive));
  if (!ordering.moves()) return std::nullopt;
  if (ordering.hazard) return ordering.hazard;
  permute(entries, ordering.order);
  permute(zip.contents, ordering.order);
  move_jar_marker(entries, static_cast<size_t>(std::ranges::find(ordering.order, 0) - ordering.order.begin()));
  return std::nullopt;
}

bool is_jar_signature(std::string_view name) {
  constexpr std::string_view folder = "META-INF/";
  if (!equal_ignoring_case(name.substr(0, folder.size()), folder)) return false;
  const std::string file = lower(name.substr(folder.size()));
  return !contains(file, "/") && (file.starts_with("sig-") || is_one_of(file.substr(without_extension(file).size()),
                                                                        {".sf", ".rsa", ".dsa", ".ec"}));
}

bool is_signed_jar(const Archive& archive) {
  return has_entry(archive,
                   [](std::string_view name) { return has_extension(name, ".sf") && is_jar_signature(name); }) &&
         has_entry(archive, [](std::string_view name) { return equal_ignoring_case(name, "META-INF/MANIFEST.MF"); });
}

Outcome find_obstacle(const Archive& archive, const Policy& policy) {
  if (!archive.signing_block.empty() && !policy.enables(signature_pass.name)) {
    return Declined{"it is an APK whose every byte is signed", "--enable signature drops the signature"};
  }
  if (!policy.keep_vouched) return std::nullopt;
  if (archive.comment.starts_with("signed by SignApk")) return Declined{"its comment signs its every byte", {}};
  for (const Entry& entry : archive.entries) {
    if (is_one_of(entry.name, {".signature.p7s", "AppxBlockMap.xml"})) {
      return Declined{entry.name + " describes or signs its exact bytes", {}};
    }
    // PyTorch's, USDZ's and Commons Compress's own kinds of padding.
    for (const int id : {0x4246, 0x1986, 0xA11E}) {
      if (entry.local.find(static_cast<u16>(id)) != nullptr) return Declined{"its reader relies on its layout", {}};
    }
  }
  return std::nullopt;
}

Outcome find_content_signature(const Archive& archive, const Policy& policy) {
  const auto is_other_signature = [](std::string_view name) {
    return name.ends_with("/RECORD.jws") || name.ends_with("/RECORD.p7s") || name.starts_with("_xmlsignatures/") ||
           name.ends_with("_CodeSignature/CodeResources") ||
           (name.starts_with("META-INF/") && (name.ends_with("signatures.xml") || name.ends_with("/cose.sig")));
  };
  constexpr const char* reason = "it is signed, so the files in it stay as they are";
  if (policy.keep_vouched && has_entry(archive, is_other_signature)) return Declined{reason, {}};
  if (policy.keep_vouched && !policy.enables(signature_pass.name) && is_signed_jar(archive)) {
    return Declined{reason, "--enable signature drops the signature"};
  }
  return std::nullopt;
}

// Android maps stored files, also when they happened to need no padding so far.
void align_for_android(Archive& archive) {
  constexpr u16 word = 4;
  constexpr u16 page = 16 * kib;
  if (!has_entry(archive, [](std::string_view name) { return name == "resources.arsc" || name == "classes.dex"; })) {
    return;
  }
  for (Entry& entry : archive.entries) {
    if (entry.method != stored || S_ISDIR(entry.mode())) continue;
    entry.alignment = std::max(entry.alignment, entry.name.ends_with(".so") ? page : word);
  }
}

}  // namespace canon::zip
