#include <fmt/core.h>

#include "cli/framework/options.h"
#include "cli/framework/output.h"
#include "normalizers/engine/registry.h"
#include "support/text/json.h"
#include "workspace/in_place.h"
#include "workspace/mirror.h"

namespace canon::cli {
namespace {

constexpr TextOption output_option{{"output", 'o', "PATH", "Write the result here, and leave the one input untouched"}};
constexpr Flag check_option{"check", 0,
                            "Write nothing; list the files that would change, and exit with 1 if any would"};
constexpr ListOption only_option(
    {"only", 0, "FORMATS",
     "Normalize only files of these formats, such as elf,ar, and all members inside those files"});
constexpr Flag sync_option{"sync", 0, "Flush each file to disk before it replaces the old one"};

Json to_json(const FileResult& result) {
  Json notices = Json::array();
  for (const Notice& notice : result.notices) {
    notices.push_back({{"kind", notice.kind_name()},
                       {"path", json_text(notice.location.text())},
                       {"reason", json_text(notice.reason)},
                       {"pass", notice.pass}});
  }
  Json json{{"path", json_text(result.path)},
            {"format", result.format},
            {"changed", result.changed},
            {"passes", json_list(result.applied)},
            {"notices", notices}};
  if (!result.error.empty()) json["error"] = json_text(result.error);
  return json;
}

void restrict_formats(Policy& policy, const std::vector<std::string>& formats) {
  const std::vector<std::string_view> known = format_names();
  for (const std::string& format : formats) {
    if (std::ranges::count(known, format) == 0)
      throw Failure(fmt::format("--only takes {}, not '{}'", join(known, ", "), format));
  }
  policy.format_filter = [formats](std::string_view format, std::string_view) {
    return std::ranges::count(formats, format) > 0;
  };
}

Status run(const Arguments& arguments) {
  Policy policy = writing_policy(arguments);
  const std::optional<std::string> output = arguments.get(output_option);
  const bool check = arguments.has(check_option);
  const bool json = arguments.has(json_option);
  const bool talks = !json && !arguments.has(quiet_option);
  if (output && (check || arguments.operands.size() > 1))
    throw Failure("-o takes one input, and does not go with --check");
  if (policy.profile == Profile::compare && !output)
    throw Failure("the compare form is never written in place: give -o");
  if (arguments.has(only_option)) restrict_formats(policy, comma_separated(arguments, only_option));
  policy.record_applied_passes = json || arguments.has(verbose_option);

  Tally tally(arguments);
  Json files = Json::array();
  const ResultSink report = [&](const FileResult& result) {
    tally.add(result);
    if (json && (!result.format.empty() || result.changed || !result.notices.empty() || !result.error.empty()))
      files.push_back(to_json(result));
    if (!talks || !result.changed || !(check || policy.record_applied_passes)) return;
    print(change_line(result));
  };
  if (output)
    normalize_to(arguments.operands[0], *output, policy, arguments.has(sync_option), report);
  else
    normalize_in_place(arguments.operands, policy, {check, arguments.has(sync_option)}, report);

  for (const std::string& warning :
       talks && !arguments.has(brief_option) ? idle_excludes(policy) : std::vector<std::string>())
    complain("warning: " + warning);
  if (json) print(to_text({{"schema", 1}, {"form", policy.form}, {"files", files}}));
  const bool prints_artifact = output && is_one_of(*output, {"/dev/stdout", "/dev/fd/1"});
  if (talks && !check && !prints_artifact) print("canon: " + tally.summary("changed") + "\n");
  return std::max(tally.status(), check && tally.changed() > 0 ? Status::different : Status::done);
}

}  // namespace

Command normalize_command() {
  return {"normalize",
          "Rewrite files, or all files below directories, into their canonical form",
          {"PATH...", 1},
          "Files are replaced in place, each in one step. Formats are recognized by content.\n"
          "Example: canon normalize --clamp --epoch 1700000000 dist/",
          with_writing_options({
              output_option,
              check_option,
              only_option,
              sync_option,
          }),
          run};
}

}  // namespace canon::cli
