#include "cli/framework/options.h"

#include <fmt/core.h>

#include "support/os/file.h"
#include "support/os/parallel.h"
#include "support/text/text.h"

namespace canon::cli {
namespace {

// Several formats hold a time in 32 bits.
constexpr u64 latest_epoch = UINT32_MAX;

u64 parse_size(const std::string& text) {
  const std::string_view digits = std::string_view(text).substr(0, text.find_first_not_of("0123456789"));
  const std::string unit = lower(trim(text.substr(digits.size())));
  const size_t power = unit.empty() ? 0 : std::string_view("bkmgt").find(unit[0]);
  const std::optional<u64> count = parse_number(digits);
  if (!count || power == std::string_view::npos || (unit.size() > 1 && !is_one_of(unit.substr(1), {"b", "ib"})) ||
      *count > UINT64_MAX >> (10 * power)) {
    throw Failure(fmt::format("--max-size takes a size such as 500M or 8G, not '{}'", text));
  }
  return *count << (10 * power);
}

Policy shared_policy(const Arguments& arguments, Profile profile) {
  constexpr u64 deepest = 200;  // Each level takes some stack.
  set_jobs(static_cast<unsigned>(arguments.number("jobs", 0, UINT16_MAX).value_or(0)));
  const auto form = static_cast<int>(arguments.number("form", 1, current_form).value_or(current_form));
  if (form != current_form && profile == Profile::ship)
    throw Failure("--form needs --profile compare: only the compare profile keeps its older forms");
  Policy policy = make_policy(profile, comma_separated(arguments, "enable"), comma_separated(arguments, "skip"), form);
  for (const std::string& glob : arguments.all("exclude")) policy.excludes.emplace_back(glob);
  policy.max_depth = static_cast<unsigned>(arguments.number("max-depth", 0, deepest).value_or(policy.max_depth));
  if (const auto size = arguments.text("max-size")) policy.max_size = parse_size(*size);
  policy.max_members = arguments.number("max-members", 1, UINT32_MAX).value_or(policy.max_members);
  policy.build_root = arguments.text("build-root").value_or(environment("RPM_BUILD_ROOT").value_or(""));
  return policy;
}

}  // namespace

std::vector<std::string> comma_separated(const Arguments& arguments, std::string_view option) {
  std::vector<std::string> items;
  for (const std::string& list : arguments.all(option)) {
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

std::vector<Option> with_shared_options(std::vector<Option> own) {
  own.insert(own.end(),
             {
                 {"enable", 0, "PASSES", "Also run these passes: names or globs, with commas between", true},
                 {"skip", 0, "PASSES", "Do not run these passes", true},
                 {"exclude", 0, "GLOB", "Leave out the files and archive members that match", true},
                 {"build-root", 0, "DIR", "The directory that pyc.build-root strips (default: RPM_BUILD_ROOT)"},
                 {"config", 0, "FILE", "Read options from a file of 'option = value' lines", true},
                 {"form", 0, "N", "Compute this older compare form, to check a stored digest"},
                 {"max-members", 0, "N", "Refuse an artifact with more members than this (default: 5000000)"},
                 {"max-depth", 0, "N", "Refuse containers nested deeper than this (default: 32)"},
                 {"max-size", 0, "SIZE", "Refuse an artifact that unpacks to more than this (default: 64G)"},
                 {"jobs", 'j', "N", "Use this many threads (default: all cores)"},
                 {"quiet", 'q', "", "Print only errors"},
                 {"verbose", 'v', "", "Print more"},
                 json_option,
             });
  return own;
}

std::vector<Option> with_writing_options(std::vector<Option> own) {
  own.insert(
      own.end(),
      {
          {"epoch", 0, "SECONDS",
           "The time to set (default: SOURCE_DATE_EPOCH, else a package's changelog, else 1980-01-01)"},
          {"clamp", 0, "", "Lower only the times later than the epoch, instead of setting them all"},
          {"touch", 0, "", "Also fix the times on disk below the directories given"},
          {"profile", 0, "ship|compare",
           "ship gives files to release; compare gives what verify compares (default: ship)"},
          {"level", 0, "N", "Compress at this level (default: xz 6, gzip 9, bzip2 9, zstd 19, zip 6, an rpm's own)"},
          {"repair", 0, "", "Recompute a digest or table that was false, instead of leaving its file alone"},
          {"ignore-checksums", 0, "",
           "Rewrite a file even when its digest is listed somewhere, or a signature lies beside it"},
          {"brief", 0, "", "Count declined files in the summary, without a line for each"},
          {"strict", 0, "", "Count every corrupt file as trouble, also in a directory or an archive"},
      });
  return with_shared_options(std::move(own));
}

Policy comparing_policy(const Arguments& arguments) { return shared_policy(arguments, Profile::compare); }

Policy writing_policy(const Arguments& arguments) {
  constexpr u64 highest_level = 22;
  const std::string profile = arguments.text("profile").value_or("ship");
  if (!is_one_of(profile, {"ship", "compare"}))
    throw Failure(fmt::format("--profile takes ship or compare, not '{}'", profile));
  Policy policy = shared_policy(arguments, profile == "ship" ? Profile::ship : Profile::compare);
  const std::optional<u64> given_epoch = arguments.number("epoch", 0, latest_epoch);
  const std::optional<i64> epoch = given_epoch ? static_cast<i64>(*given_epoch) : epoch_from_environment();
  if (const auto level = arguments.number("level", 0, highest_level)) policy.level = static_cast<int>(*level);
  policy.repair = arguments.has("repair");
  if (profile == "compare") return policy;
  policy.epoch = epoch;
  policy.clamp = arguments.has("clamp");
  policy.touch = arguments.has("touch");
  policy.honor_checksum_files = !arguments.has("ignore-checksums");
  return policy;
}

}  // namespace canon::cli
