// A Go module's zip has all its files below "PATH@VERSION/". go.sum records a hash of their names and contents.
#include "normalizers/archive/zip/zip_passes.h"
#include "support/text/regex.h"

namespace canon {

Flavor<zip::Zip> go_module_flavor() {
  return {
      .name = "go-module",
      .matches =
          [](const zip::Zip& zip, const Origin&) {
            static const Regex module_file(R"([^/@]+\.[^@]+@v[0-9]+\.[0-9]+\.[0-9]+[^/]*/.*)");
            return !zip.archive.entries.empty() && module_file.matches(zip.archive.entries[0].name);
          },
      .adjust_parts =
          [](zip::Zip& zip, const Context& context, Parts& parts) {
            zip::keep_hashed_parts(parts, zip, "", "go.sum files record a hash that covers this file",
                                   context.has_go_sum_nearby(), context.policy);
          },
  };
}

}  // namespace canon
