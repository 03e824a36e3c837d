#include "cli/framework/options.h"

#include <fmt/core.h>

#include "normalizers/engine/statistics.h"
#include "support/os/file.h"
#include "support/os/parallel.h"
#include "support/text/text.h"

namespace canon::cli {
namespace {

// Several formats hold a time in 32 bits.
constexpr u64 latest_epoch = UINT32_MAX;
constexpr u64 deepest = 200;  // The engine recurses for each level, so the limit keeps the stack from overflowing.
constexpr u64 highest_level = 22;

constexpr ListOption enable_option({"enable", 0, "PASSES",
                                    "Also run these passes: names or globs, with commas between"});
constexpr ListOption skip_option({"skip", 0, "PASSES", "Do not run these passes"});
constexpr ListOption exclude_option({"exclude", 0, "GLOB", "Leave out the files and archive members that match"});
constexpr TextOption build_root_option{
    {"build-root", 0, "DIR", "The directory that pyc.build-root strips (default: RPM_BUILD_ROOT)"}};
constexpr ListOption map_path_option(
    {"map-path", 0, "OLD[=NEW]", "Rename this build directory in debug info and tracebacks (NEW: . unless given)"});
constexpr ListOption config_option({"config", 0, "FILE", "Read options from a file of 'option = value' lines"});
constexpr NumberOption form_option{
    {"form", 0, "N", "Compute this older compare form, to check a stored digest"}, 1, current_form};
constexpr NumberOption max_members_option{
    {"max-members", 0, "N", "Refuse an artifact with more members than this (default: 5000000)"}, 1, UINT32_MAX};
constexpr NumberOption max_depth_option{
    {"max-depth", 0, "N", "Refuse containers nested deeper than this (default: 32)"}, 0, deepest};
constexpr SizeOption max_size_option{
    {"max-size", 0, "SIZE", "Refuse an artifact that unpacks to more than this (default: 64G)"}};
constexpr Flag stats_option{"stats", 0, "Print the time and the counts of each pass to standard error"};
constexpr NumberOption jobs_option{{"jobs", 'j', "N", "Use this many threads (default: all cores)"}, 0, UINT16_MAX};
constexpr NumberOption epoch_option{
    {"epoch", 0, "SECONDS",
     "The time to set (default: SOURCE_DATE_EPOCH, else a package's changelog, else 1980-01-01)"},
    0,
    latest_epoch};
constexpr Flag clamp_option{"clamp", 0, "Lower only the times later than the epoch, instead of setting them all"};
constexpr Flag touch_option{"touch", 0, "Also fix the times on disk below the directories given"};
constexpr TextOption profile_option{
    {"profile", 0, "ship|compare", "ship gives files to release; compare gives what verify compares (default: ship)"}};
constexpr NumberOption level_option{
    {"level", 0, "N", "Compress at this level (default: xz 6, gzip 9, bzip2 9, zstd 19, zip 6, an rpm's own)"},
    0,
    highest_level};
constexpr Flag repair_option{"repair", 0,
                             "Recompute a digest or table that was false, instead of leaving its file alone"};
constexpr Flag ignore_checksums_option{
    "ignore-checksums", 0, "Rewrite a file even when its digest is listed somewhere, or a signature lies beside it"};

constexpr Flag update_checksums_option{
    "update-checksums", 0,
    "Also rewrite the files that SHA256SUMS, .changes or a repository lists, and update those lists"};
constexpr NumberOption keep_layers_option{
    {"keep-layers", 0, "N", "Leave the lowest N layers of each container image as they are, so that they stay shared"},
    0,
    UINT16_MAX};

Statistics statistics;

Policy shared_policy(const Arguments& arguments, Profile profile, int usual_form = current_form) {
  set_jobs(static_cast<unsigned>(arguments.get(jobs_option).value_or(0)));
  const auto form = static_cast<int>(arguments.get(form_option).value_or(usual_form));
  if (form != current_form && profile == Profile::ship)
    throw Failure("--form needs --profile compare: only the compare profile keeps its older forms");
  const std::vector<std::string> mappings = arguments.get(map_path_option);
  if (!mappings.empty() && !map_path_pass.forms.contains(form)) throw Failure("--map-path needs form 2 or later");
  std::vector<std::string> enabled = comma_separated(arguments, enable_option);
  if (!mappings.empty()) enabled.emplace_back(map_path_pass.name);
  Policy policy = make_policy(profile, enabled, comma_separated(arguments, skip_option), form);
  for (const std::string& mapping : mappings) policy.path_map.add(mapping);
  for (const std::string& glob : arguments.get(exclude_option)) policy.excludes.emplace_back(glob);
  policy.max_depth = static_cast<unsigned>(arguments.get(max_depth_option).value_or(policy.max_depth));
  policy.max_size = arguments.get(max_size_option).value_or(policy.max_size);
  policy.max_members = arguments.get(max_members_option).value_or(policy.max_members);
  if (arguments.has(stats_option)) policy.statistics = &statistics;
  policy.build_root = arguments.get(build_root_option).value_or(environment("RPM_BUILD_ROOT").value_or(""));
  return policy;
}

}  // namespace

std::vector<std::string> comma_separated(const Arguments& arguments, const ListOption& option) {
  std::vector<std::string> items;
  for (const std::string& list : arguments.get(option)) {
    for (const std::string_view item : split(list, ',')) items.emplace_back(trim(item));
  }
  return items;
}

std::optional<i64> epoch_from_environment() {
  const std::optional<std::string> variable = environment("SOURCE_DATE_EPOCH");
  if (!variable) return std::nullopt;
  const std::optional<u64> value = parse_number(*variable);
  if (!value || *value > latest_epoch)
    throw Failure(
        fmt::format("SOURCE_DATE_EPOCH must be whole seconds from 0 to {}, not '{}'", latest_epoch, *variable));
  return static_cast<i64>(*value);
}

std::vector<Option> limit_options() { return {max_members_option, max_depth_option, max_size_option}; }

std::vector<Option> with_shared_options(std::vector<Option> own) {
  own.insert(own.end(), {enable_option, skip_option, exclude_option, map_path_option, build_root_option, config_option,
                         form_option});
  std::ranges::move(limit_options(), std::back_inserter(own));
  own.insert(own.end(), {jobs_option, stats_option, quiet_option, verbose_option, json_option});
  return own;
}

std::vector<Option> with_writing_options(std::vector<Option> own) {
  own.insert(own.end(), {
                            epoch_option,
                            clamp_option,
                            touch_option,
                            profile_option,
                            level_option,
                            repair_option,
                            update_checksums_option,
                            ignore_checksums_option,
                            keep_layers_option,
                            brief_option,
                            strict_option,
                        });
  return with_shared_options(std::move(own));
}

std::string statistics_table(const Arguments& arguments) {
  if (!arguments.has(stats_option)) return "";
  std::vector<std::pair<std::string, Statistics::Row>> rows(statistics.rows().begin(), statistics.rows().end());
  std::ranges::stable_sort(rows, std::greater(), [](const auto& row) { return row.second.time; });
  std::string table =
      fmt::format("{:<30} {:>9} {:>9} {:>9} {:>9}\n", "pass or step", "seconds", "runs", "changed", "declined");
  for (const auto& [name, row] : rows) {
    table += fmt::format("{:<30} {:>9.3f} {:>9}", name, std::chrono::duration<double>(row.time).count(), row.runs);
    table += row.is_pass ? fmt::format(" {:>9} {:>9}\n", row.changed, row.declined) : "\n";
  }
  return table;
}

std::vector<std::string> idle_excludes(const Policy& policy) {
  std::vector<std::string> warnings;
  for (const PathPattern& pattern : policy.excludes) {
    if (!pattern.has_matched()) warnings.push_back(fmt::format("--exclude '{}' matched nothing", pattern.as_given()));
  }
  return warnings;
}

Policy comparing_policy(const Arguments& arguments, int usual_form) {
  return shared_policy(arguments, Profile::compare, usual_form);
}

Policy writing_policy(const Arguments& arguments) {
  const std::string profile = arguments.get(profile_option).value_or("ship");
  if (!is_one_of(profile, {"ship", "compare"}))
    throw Failure(fmt::format("--profile takes ship or compare, not '{}'", profile));
  Policy policy = shared_policy(arguments, profile == "ship" ? Profile::ship : Profile::compare);
  const std::optional<u64> given_epoch = arguments.get(epoch_option);
  const std::optional<i64> epoch = given_epoch ? static_cast<i64>(*given_epoch) : epoch_from_environment();
  if (const auto level = arguments.get(level_option)) policy.level = static_cast<int>(*level);
  policy.repair = arguments.has(repair_option);
  if (profile == "compare") return policy;
  policy.epoch = epoch;
  policy.clamp = arguments.has(clamp_option);
  policy.touch = arguments.has(touch_option);
  policy.honor_checksum_files = !arguments.has(ignore_checksums_option);
  policy.update_checksums = arguments.has(update_checksums_option);
  policy.keep_layers = arguments.get(keep_layers_option).value_or(0);
  return policy;
}

}  // namespace canon::cli
