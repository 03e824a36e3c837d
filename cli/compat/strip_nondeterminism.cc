#include "cli/compat/compat.h"
#include "cli/framework/output.h"
#include "support/os/parallel.h"
#include "support/text/path.h"
#include "support/text/text.h"
#include "workspace/in_place.h"

namespace canon::cli {
namespace {

constexpr TextOption type_option{{"type", 't', "TYPE", ""}};
constexpr TextOption timestamp_option{{"timestamp", 'T', "SECONDS", ""}};
constexpr Flag clamp_timestamp_option{"clamp-timestamp", 0, ""};
constexpr Flag no_clamp_timestamp_option{"no-clamp-timestamp", 0, ""};
constexpr Flag noclamp_timestamp_option{"noclamp-timestamp", 0, ""};
constexpr TextOption normalizers_option{{"normalizers", 0, "LIST", ""}};
constexpr Flag verbose_flag{"verbose", 'v', ""};

using Normalizers = std::map<std::string_view, std::string_view>;

// strip-nondeterminism's names, each with canon's format.
Normalizers all_normalizers() {
  return {{"ar", "ar"},      {"bflt", "bflt"},       {"cpio", "cpio"},
          {"gettext", "mo"}, {"gzip", "gzip"},       {"jar", "zip"},
          {"jmod", "zip"},   {"javadoc", "javadoc"}, {"javaproperties", "properties"},
          {"png", "png"},    {"pyzip", "zip"},       {"uimage", "uimage"},
          {"zip", "zip"}};
}

std::string_view zip_normalizer_for(std::string_view name) {
  const std::string extension = lower(name.substr(without_extension(name).size()));
  if (is_one_of(extension, {".jar", ".war", ".hpi", ".apk", ".sym"})) return "jar";
  if (extension == ".jmod") return "jmod";
  return is_one_of(extension, {"", ".pyz"}) ? "pyzip" : "zip";
}

Normalizers chosen_normalizers(const Arguments& arguments) {
  const Normalizers all = all_normalizers();
  const auto named = [&](std::string_view name) {
    if (name == "all") return Normalizers(all);
    if (!all.contains(name)) throw UsageError("there is no normalizer " + std::string(name));
    return Normalizers{*all.find(name)};
  };
  if (const auto type = arguments.get(type_option)) return named(*type);
  Normalizers chosen = all;
  chosen.erase("ar");
  const std::string changes = arguments.get(normalizers_option).value_or("");
  for (const std::string_view change : split(changes, ',')) {
    if (!change.starts_with('+') && !change.starts_with('-')) throw UsageError("a normalizer needs + or - in front");
    for (const auto& normalizer : named(change.substr(1))) {
      chosen.erase(normalizer.first);
      if (change[0] == '+') chosen.insert(normalizer);
    }
  }
  return chosen;
}

int run(const Arguments& arguments) {
  const Normalizers chosen = chosen_normalizers(arguments);
  const std::optional<u64> time = parse_number(arguments.get(timestamp_option).value_or("0"));
  if (!time || *time > UINT32_MAX) throw UsageError("--timestamp takes whole seconds");
  if (arguments.operands.empty()) throw UsageError("no file is named");
  const bool forced = arguments.has(type_option);
  Policy policy = make_policy(Profile::ship);
  policy.epoch = static_cast<i64>(*time);
  policy.clamp = arguments.has(clamp_timestamp_option) && !arguments.has(no_clamp_timestamp_option) &&
                 !arguments.has(noclamp_timestamp_option);
  policy.format_filter = [&](std::string_view format, std::string_view name) {
    if (format == "zip" && !forced) return chosen.contains(zip_normalizer_for(name));
    return std::ranges::count(chosen, format, &Normalizers::value_type::second) > 0;
  };
  std::vector<std::string> files = arguments.operands;
  std::erase_if(files, [](const std::string& path) { return status_if_exists(path + "/.").has_value(); });
  set_jobs(0);
  Tally tally({.lenient = true, .brief = !arguments.has(verbose_flag)});
  normalize_in_place(files, policy, {}, [&](const FileResult& result) {
    tally.add(result);
    if (arguments.has(verbose_flag) && result.changed) print(change_line(result));
  });
  return static_cast<int>(tally.status());
}

}  // namespace

Tool strip_nondeterminism_tool() {
  return {{"strip-nondeterminism"},
          "[-v] [-t TYPE] [-T SECONDS] [--[no-]clamp-timestamp] [--normalizers +NAME,-NAME,+all] FILE...",
          255,
          2,
          run,
          {type_option, timestamp_option, clamp_timestamp_option, no_clamp_timestamp_option, noclamp_timestamp_option,
           normalizers_option, verbose_flag}};
}

}  // namespace canon::cli
