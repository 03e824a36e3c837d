#include "cli/compat/compat.h"
#include "cli/options.h"
#include "cli/output.h"
#include "formats/pyc.h"
#include "normalizers/in_place.h"
#include "support/parallel.h"
#include "support/path.h"
#include "support/text.h"

namespace canon::cli {
namespace {

struct Kind {
  std::string_view handler;
  std::string_view format;
  std::string_view extension;
};

constexpr std::string_view zero_handler = "pyc-zero-mtime";
constexpr auto kinds = std::to_array<Kind>({
    {"ar", "ar", ".a"},
    {"jar", "zip", ".jar"},
    {"javadoc", "javadoc", ".html"},
    {"gzip", "gzip", ".gz"},
    {"pyc", "pyc", ".pyc"},
    {"zip", "zip", ".zip"},
    {zero_handler, "pyc", ".pyc"},
});

using Handlers = std::set<std::string, std::less<>>;

Handlers chosen_handlers(const std::vector<std::string>& items) {
  const bool subtracts = items.empty() || items[0].starts_with('-');
  Handlers chosen;
  for (const Kind& kind : kinds) {
    if (subtracts && kind.handler != zero_handler) chosen.emplace(kind.handler);
  }
  for (const std::string& item : items) {
    if (item.starts_with('-') != subtracts) throw Failure("--handler cannot both add and remove handlers");
    const std::string name = item.substr(subtracts ? 1 : 0);
    if (std::ranges::count(kinds, name, &Kind::handler) == 0) throw Failure("there is no handler " + name);
    chosen.erase(name);
    if (!subtracts) chosen.insert(name);
  }
  return chosen;
}

void require_in_build_root(const std::vector<std::string>& paths) {
  const std::optional<std::string> root = environment("RPM_BUILD_ROOT");
  if (!root || real_path(*root) == "/") throw Failure("--brp needs RPM_BUILD_ROOT, and it may not be /");
  for (const std::string& path : paths) {
    if (!is_inside(real_path(path), real_path(*root))) throw Failure(path + ": it lies outside RPM_BUILD_ROOT");
  }
}

// "-j 4" as well as "-j4", and "-j" alone for all cores.
unsigned take_jobs(const Arguments& arguments, std::vector<std::string>& paths) {
  std::string count = arguments.text("jobs").value_or("1");
  if (count.empty() && !paths.empty() && parse_number(paths[0]) && !status_if_exists(paths[0])) {
    count = paths[0];
    paths.erase(paths.begin());
  }
  const std::optional<u64> jobs = count.empty() ? 0 : parse_number(count);
  if (!jobs) throw UsageError("-j takes a number");
  return static_cast<unsigned>(std::min<u64>(*jobs, UINT16_MAX));
}

Policy policy_for(const Handlers& chosen, bool any_extension) {
  Policy policy = make_policy(Profile::ship);
  if (chosen.contains(zero_handler)) policy.passes.emplace("pyc.zero-mtime");
  if (!chosen.contains("pyc")) policy.passes.erase("pyc.references");
  policy.epoch = epoch_from_environment();
  policy.clamp = true;
  policy.wants = [chosen, any_extension](std::string_view format, std::string_view name) {
    return std::ranges::any_of(kinds, [&](const Kind& kind) {
      return kind.format == format && chosen.contains(kind.handler) &&
             (any_extension || has_extension(name, kind.extension));
    });
  };
  return policy;
}

int run(const Arguments& arguments) {
  const std::vector<std::string> items = comma_separated(arguments, "handler");
  if (std::ranges::count(items, "list") > 0) {
    for (const Kind& kind : kinds) print(std::string(kind.handler) + "\n");
    return 0;
  }
  const Handlers chosen = chosen_handlers(items);
  const bool check = arguments.has("check");
  const bool forgiving = arguments.has("brp") && !check;
  std::vector<std::string> paths = arguments.operands;
  set_jobs(take_jobs(arguments, paths));
  if (arguments.has("brp")) require_in_build_root(paths);
  Tally tally({.lenient = true, .brief = !arguments.has("verbose")});
  bool met_bad_file = false;
  std::vector<std::string> sources;
  normalize_in_place(paths, policy_for(chosen, arguments.has("ignore-extension")), {check, false},
                     [&](const FileResult& result) {
                       tally.add(result);
                       met_bad_file = met_bad_file || result.is_bad();
                       if (result.changed && (check || arguments.has("verbose"))) print(change_line(result));
                       if (result.format == "pyc" && result.changed && !check && chosen.contains(zero_handler)) {
                         sources.push_back(pyc::source_of(result.path).name);
                       }
                     });
  for (const std::string& source : sources) {
    if (status_if_exists(source)) naming_failures(source, [&] { set_time(source, {}); });
  }
  print("canon: " + tally.summary(check ? "would change" : "changed") + "\n");
  const bool failed = !forgiving && (met_bad_file || tally.failed() > 0);
  return failed || (check && tally.changed() > 0) ? 1 : 0;
}

}  // namespace

Tool add_det_tool() {
  return {{"add-det", "add-determinism"},
          "[-v] [-j[N]] [--check] [--brp] [--ignore-extension] [--handler NAME,...|-NAME,...|list] PATH...",
          2,
          1,
          run,
          {{"jobs", 'j', "[N]", ""},
           {"check", 0, "", ""},
           {"brp", 0, "", ""},
           {"ignore-extension", 0, "", ""},
           {"handler", 0, "LIST", ""},
           {"verbose", 'v', "", ""}}};
}

}  // namespace canon::cli
