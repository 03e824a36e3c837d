// A jar is a zip with a manifest in META-INF/, which has to come first. A signer puts its files beside the manifest.
#include "normalizers/archive/zip/zip_passes.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon {
namespace {

using zip::Zip;

constexpr std::string_view directory = "META-INF/";

bool is_signature(std::string_view name) {
  if (!equal_ignoring_case(name.substr(0, directory.size()), directory)) return false;
  const std::string file = lower(name.substr(directory.size()));
  return !contains(file, "/") && (file.starts_with("sig-") || is_one_of(file.substr(without_extension(file).size()),
                                                                        {".sf", ".rsa", ".dsa", ".ec"}));
}

// Without a manifest and a .SF file, files with the names of signatures are ordinary ones.
bool is_signed(const Zip& jar) {
  return jar.has_entry([](std::string_view name) { return is_signature(name) && has_extension(name, ".sf"); }) &&
         jar.has_entry(zip::is_manifest);
}

// The entries that belong to a jar. Their names may start with "./".
bool is_in_meta_inf(std::string_view name) {
  const std::string_view rest = name.substr(std::min(name.find_first_not_of("./"), name.size()));
  return equal_ignoring_case(rest.substr(0, directory.size() - 1), "META-INF");
}

Protections protections(const Zip& jar) {
  if (!is_signed(jar)) return {};
  return {{.reason = "the archive is signed, so the files in it stay as they are",
           .can_be_dropped = true,
           .covers_parts_only = true}};
}

// Signatures that are about to be dropped are not compared.
void hide_signatures(Zip& jar, const Context& context, Parts& parts) {
  if (!context.policy.enables(signature_pass.name) || !is_signed(jar)) return;
  for (size_t i = 0; i < parts.list.size(); ++i) {
    if (is_signature(jar.archive.entries[i].name)) parts.list[i].content = nullptr;
  }
}

void drop_signatures(Zip& jar, Edits& edits) {
  const auto signatures = [&] {
    Edits::Value value;
    for (const zip::Entry& entry : jar.archive.entries) {
      if (is_signature(entry.name)) value = Edits::Value(value.hash(), entry.name, entry.crc);
    }
    return value;
  };
  edits.track({"signature", signature_remark}, signatures, [&] {
    if (!is_signed(jar)) return;
    std::vector<size_t> kept;
    for (size_t i = 0; i < jar.contents.size(); ++i) {
      if (!is_signature(jar.archive.entries[i].name)) kept.push_back(i);
    }
    jar.select(kept);
  });
}

// JarInputStream reads the archive as a stream, and expects the manifest and then the signatures first.
void rank_entries(Zip& jar) {
  for (size_t i = 0; i < jar.contents.size(); ++i) {
    if (!is_in_meta_inf(jar.archive.entries[i].name)) continue;
    const std::string path = clean_path(jar.archive.entries[i].name);
    if (equal_ignoring_case(path, "META-INF")) jar.contents[i].rank = -3;
    if (zip::is_manifest(path)) jar.contents[i].rank = -2;
    if (is_signature(path)) jar.contents[i].rank = -1;
  }
}

}  // namespace

Flavor<Zip> jar_flavor() {
  return {
      .name = "jar",
      .matches = [](const Zip& zip, const Origin&) { return zip.has_entry(is_in_meta_inf); },
      .prepare = rank_entries,
      .passes = {{signature_pass, always<drop_signatures>}},
      .protections = protections,
      .adjust_parts = hide_signatures,
  };
}

}  // namespace canon
