#include <fmt/core.h>

#include "cli/framework/options.h"
#include "cli/framework/output.h"
#include "loader/loader.h"
#include "support/text/json.h"
#include "support/text/path.h"

namespace canon::cli {
namespace {

constexpr TextOption root_option{
    {"root", 0, "DIR", "Look for libraries in this build root, which may be of another architecture"}};

std::string to_lines(const LoadOrder& listing) {
  if (!listing.is_dynamic) return "\tnot a dynamic executable\n";
  if (listing.libraries.empty()) return "\tstatically linked\n";
  std::string text = fmt::format("\t{}\n", listing.vdso);
  for (const Dependency& library : listing.libraries) {
    const bool path_alone = library.path && (library.is_interpreter || library.path == library.name);
    text += "\t" + printable(path_alone ? *library.path : library.name + " => " + library.path.value_or("not found")) +
            "\n";
  }
  return text;
}

Json to_json(const std::string& path, const LoadOrder& listing) {
  Json libraries = Json::array();
  for (const Dependency& library : listing.libraries) {
    libraries.push_back({{"name", json_text(library.name)},
                         {"path", library.path ? json_text(*library.path) : Json()},
                         {"needed_by", json_list(library.needed_by)}});
  }
  return {{"path", json_text(path)}, {"dynamic", listing.is_dynamic}, {"libraries", libraries}};
}

Status run(const Arguments& arguments) {
  const std::string root = arguments.get(root_option).value_or("");
  if (!root.empty() && !naming_failures(root, [&] { return is_directory(root); }))
    throw Failure(root + ": --root takes a directory");
  const Loader loader(root);
  std::vector<std::string> paths = arguments.operands;
  const std::string first = paths[0];
  const bool one_directory = paths.size() == 1 && status_if_exists(loader.locate(first) + "/.");
  if (one_directory) {
    paths.clear();
    for (const TreeEntry& entry : naming_failures(first, [&] { return list_directory(loader.locate(first)); }))
      paths.push_back(join_path(first, entry.name));
  }

  Status status = Status::done;
  Json files = Json::array();
  for (const std::string& path : paths) {
    FileResult result;
    result.attempt([&] {
      const bool directory = is_directory(loader.locate(path));
      const LoadOrder listing = directory ? LoadOrder() : loader.list(path);
      if (std::ranges::any_of(listing.libraries, [](const Dependency& library) { return !library.path; }))
        status = std::max(status, Status::different);
      if (arguments.has(json_option)) return files.push_back(to_json(path, listing));
      if (paths.size() > 1 || one_directory) print(printable(path) + ":\n");
      print(directory ? "\tnot regular file\n" : to_lines(listing));
    });
    if (result.error.empty()) continue;
    complain(path + ": " + result.error);
    status = Status::trouble;
  }
  if (arguments.has(json_option)) print(to_text({{"schema", 1}, {"files", files}}));
  return status;
}

}  // namespace

Command deps_command() {
  return {"deps",
          "List shared libraries as ldd does, without addresses and without running anything",
          {"PATH...", 1},
          "One directory stands for the files in it. The exit status is 1 when a library is missing.\n"
          "Example: canon deps --root /srv/arm64-root /usr/bin/curl",
          {root_option, json_option},
          run};
}

}  // namespace canon::cli
