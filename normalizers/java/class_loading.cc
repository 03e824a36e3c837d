// What Spring Boot, Clojure and Java's modules expect of the jars that they load.
#include <unordered_map>

#include "normalizers/archive/zip/zip_passes.h"
#include "support/text/path.h"

namespace canon {
namespace {

using zip::Zip;

bool belongs_to_spring_boot(std::string_view name) {
  return name.starts_with("org/springframework/boot/loader/") || name.starts_with("BOOT-INF/");
}

bool is_on_class_path(std::string_view path) {
  return path.ends_with(".jar") && (path.starts_with("BOOT-INF/lib/") || path.starts_with("WEB-INF/lib"));
}

// Spring Boot's class path follows the order of the jars that it holds, and it reads them in place.
void keep_class_path(Zip& jar) {
  int rank = 2;
  for (size_t i = 0; i < jar.contents.size(); ++i) {
    const std::string& name = jar.archive.entries[i].name;
    if (is_on_class_path(clean_path(name))) jar.contents[i].rank = ++rank;
    if (is_on_class_path(name)) jar.contents[i].must_be_stored = true;
  }
}

constexpr std::string_view clojure_class_suffix = "__init.class";

// Clojure loads a class only when it is newer than its source. Whichever was the newer one has to stay so.
void keep_newer_of_class_and_source(const zip::Archive& archive, std::vector<u32>& dos_times) {
  const std::vector<zip::Entry>& entries = archive.entries;
  std::unordered_map<std::string_view, size_t> classes;
  for (size_t i = 0; i < entries.size(); ++i) {
    const std::string_view name = entries[i].name;
    if (name.ends_with(clojure_class_suffix))
      classes.emplace(name.substr(0, name.size() - clojure_class_suffix.size()), i);
  }
  const std::vector<u32> before = dos_times;
  for (size_t source = 0; source < entries.size(); ++source) {
    const std::string_view name = entries[source].name;
    if (!name.ends_with(".clj") && !name.ends_with(".cljc")) continue;
    const auto found = classes.find(without_extension(name));
    if (found == classes.end() || before[found->second] != before[source]) continue;
    const size_t newer = zip::time_of(entries[source]) > zip::time_of(entries[found->second]) ? source : found->second;
    dos_times[newer] = zip::to_dos_time(zip::from_dos_time(before[newer]) + 2);
  }
}

bool is_jmod(const Zip& zip) { return zip.archive.prefix.head(2) == "JM"; }

bool is_module(const Zip& zip) {
  return is_jmod(zip) || zip.has_entry([](std::string_view name) {
    return name == "module-info.class" ||
           (name.starts_with("META-INF/versions/") && name.ends_with("/module-info.class"));
  });
}

// A plain jar on the module path is an automatic module, and can have its hash recorded too.
void keep_hashed_classes(Zip& zip, const Context& context, Parts& parts) {
  const bool is_recorded = context.has_module_hashes_nearby();
  if (!is_recorded && !is_module(zip)) return;
  zip::keep_hashed_parts(parts, zip, is_jmod(zip) ? "classes/" : "",
                         "another Java module may record a hash that covers this file", is_recorded, context.policy);
}

}  // namespace

Flavor<Zip> spring_boot_flavor() {
  return {
      .name = "spring-boot",
      .matches = [](const Zip& zip, const Origin&) { return zip.has_entry(belongs_to_spring_boot); },
      .prepare = keep_class_path,
  };
}

Flavor<Zip> clojure_flavor() {
  return {
      .name = "clojure",
      .matches =
          [](const Zip& zip, const Origin&) {
            return zip.has_entry([](std::string_view name) { return name.ends_with(clojure_class_suffix); });
          },
      .prepare = [](Zip& zip) { zip.adjust_times = keep_newer_of_class_and_source; },
  };
}

Flavor<Zip> java_module_flavor() {
  return {
      .name = "java-module",
      .matches = [](const Zip& zip,
                    const Origin& origin) { return has_extension(origin.name, ".jar") || is_module(zip); },
      .adjust_parts = keep_hashed_classes,
  };
}

}  // namespace canon
