#include <fmt/core.h>

#include "cli/framework/options.h"
#include "cli/framework/output.h"
#include "support/os/parallel.h"
#include "support/text/json.h"
#include "support/text/path.h"

namespace canon::cli {
namespace {

struct Digested {
  FileResult file;
  Location location;
  std::string digest;
};

std::vector<Digested> files_named(const std::vector<std::string>& paths, const Policy& policy) {
  std::vector<Digested> files;
  const auto add = [&](const Location& location, bool named, std::string error) {
    if (policy.is_excluded(location)) return;
    FileResult& file = files.emplace_back(Digested{{}, location, ""}).file;
    std::tie(file.path, file.named, file.error) = std::tuple(location.text(), named, std::move(error));
  };
  for (const std::string& path : paths) {
    FileResult listing;
    listing.attempt([&] {
      if (kind_of(file_status(path)) != FileKind::directory) return add(Location(path), true, "");
      for (const TreeEntry& entry : list_tree(path)) {
        if (entry.kind == FileKind::regular || !entry.error.empty())
          add(Location(path).below(entry.name), false, entry.error);
      }
    });
    if (!listing.error.empty()) add(Location(path), true, listing.error);
  }
  return files;
}

// As sha256sum does, a backslash in front marks a name with escapes.
std::string line_for(const Digested& result) {
  const std::string name = printable(replace_all(result.file.path, "\\", "\\\\"));
  return fmt::format("{}{}  {}\n", name == result.file.path ? "" : "\\", result.digest, name);
}

Status run(const Arguments& arguments) {
  const Policy policy = comparing_policy(arguments);
  const std::vector<Digested> files = files_named(arguments.operands, policy);
  const auto work = [&](size_t i) {
    Digested result = files[i];
    FileResult& file = result.file;
    if (!file.error.empty()) return result;
    file.attempt([&] {
      Node node = canonicalize(read_file(file.path), {result.location, base_name(file.path)}, policy);
      result.digest = sha256_hex(node.output);
      file.take_from(node);
      if (!arguments.has("verbose"))
        std::erase_if(file.notices, [](const Notice& notice) { return notice.kind == Notice::Kind::declined; });
    });
    return result;
  };
  Tally tally(arguments);
  Json list = Json::array();
  parallel_in_order(files.size(), work, [&](const Digested& result) {
    tally.add(result.file);
    if (result.digest.empty()) return;
    if (arguments.has("json"))
      list.push_back({{"path", json_text(result.file.path)}, {"sha256", result.digest}});
    else
      print(line_for(result));
  });
  if (arguments.has("json")) print(to_text({{"schema", 1}, {"form", policy.form}, {"files", list}}));
  return tally.status();
}

}  // namespace

Command digest_command() {
  return {"digest",
          "Print the SHA-256 of each file's compare form",
          "PATH...",
          "Two files of one name have the same digest exactly when verify finds them identical or equivalent,\n"
          "so two builders can compare without exchanging packages. Both need the same form version.",
          with_shared_options({}),
          run};
}

}  // namespace canon::cli
