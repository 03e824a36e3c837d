#include <fmt/core.h>

#include "cli/compat/add_det_handlers.h"
#include "cli/compat/compat.h"
#include "cli/framework/options.h"
#include "cli/framework/output.h"
#include "formats/binary/pyc.h"
#include "support/digest.h"
#include "support/os/parallel.h"
#include "support/text/path.h"
#include "support/text/text.h"
#include "workspace/in_place.h"

namespace canon::cli {
namespace add_det {
namespace {

constexpr TextOption jobs_option{{"jobs", 'j', "[N]", ""}};
constexpr Flag check_option{"check", 0, ""};
constexpr Flag brp_option{"brp", 0, ""};
constexpr Flag print_option{"print", 'p', ""};
constexpr Flag ignore_extension_option{"ignore-extension", 0, ""};
constexpr ListOption handler_option({"handler", 0, "LIST", ""});
constexpr Flag verbose_flag{"verbose", 'v', ""};

// What --handler and --ignore-extension ask for.
class Selection {
 public:
  Selection(const std::vector<std::string>& items, bool any_extension) : any_extension_(any_extension) {
    const bool subtracts = items.empty() || items[0].starts_with('-');
    for (const FileHandler& handler : file_handlers()) {
      if (subtracts && handler.name != zero_mtime_handler) names_.emplace(handler.name);
    }
    for (const std::string& item : items) {
      if (item.starts_with('-') != subtracts) throw Failure("--handler cannot both add and remove handlers");
      const std::string name = item.substr(subtracts ? 1 : 0);
      if (std::ranges::count(file_handlers(), name, &FileHandler::name) == 0)
        throw Failure("there is no handler " + name);
      names_.erase(name);
      if (!subtracts) names_.insert(name);
    }
    if (names_.empty()) throw Failure("--handler removes every handler");
  }

  bool has(std::string_view handler) const { return names_.contains(handler); }

  std::vector<FileHandler> handlers_for(std::string_view path) const {
    std::vector<FileHandler> found;
    for (const FileHandler& handler : file_handlers()) {
      const bool matches = path.ends_with(handler.extension) && base_name(path) != handler.extension;
      if (has(handler.name) && (any_extension_ || matches)) found.push_back(handler);
    }
    return found;
  }

 private:
  std::set<std::string, std::less<>> names_;
  bool any_extension_;
};

void require_in_build_root(const std::vector<std::string>& paths) {
  const std::optional<std::string> root = environment("RPM_BUILD_ROOT");
  if (!root || real_path(*root) == "/") throw Failure("--brp needs RPM_BUILD_ROOT, which may not be /");
  for (const std::string& path : paths) {
    if (!is_inside(real_path(path), real_path(*root))) throw Failure(path + " is outside RPM_BUILD_ROOT");
  }
}

// "-j 4" and "-j=4" as well as "-j4", and "-j" alone for all cores.
unsigned take_jobs(const Arguments& arguments, std::vector<std::string>& paths) {
  std::string count = arguments.get(jobs_option).value_or("1");
  if (count.starts_with('=')) count.erase(0, 1);
  if (count.empty() && !paths.empty() && parse_number(paths[0]) && !status_if_exists(paths[0])) {
    count = paths[0];
    paths.erase(paths.begin());
  }
  const std::optional<u64> jobs = count.empty() ? 0 : parse_number(count);
  if (!jobs) throw UsageError("-j takes a number");
  return static_cast<unsigned>(std::min<u64>(*jobs, UINT16_MAX));
}

std::optional<i64> epoch_unless_negative() {
  const std::string text = environment("SOURCE_DATE_EPOCH").value_or("");
  if (!text.starts_with('-') || !parse_number(text.substr(1))) return epoch_from_environment();
  complain("warning: SOURCE_DATE_EPOCH is negative, and is ignored");
  return std::nullopt;
}

Policy policy_for(const Selection& selection) {
  Policy policy = make_policy(Profile::ship);
  if (selection.has(zero_mtime_handler)) policy.passes.emplace("pyc.zero-mtime");
  if (!selection.has("pyc")) policy.passes.erase("pyc.references");
  policy.epoch = epoch_unless_negative();
  policy.clamp = true;
  policy.format_filter = [selection](std::string_view format, std::string_view name) {
    return std::ranges::count(selection.handlers_for(name), format, &FileHandler::format) > 0;
  };
  return policy;
}

bool is_regular(const std::string& path) {
  return status_if_exists(path) && kind_of(link_status(path)) == FileKind::regular;
}

std::vector<std::string> regular_files(const std::vector<std::string>& paths) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    if (is_regular(path)) files.push_back(path);
    if (!status_if_exists(path + "/.")) continue;
    for (const TreeEntry& entry : list_tree(path)) {
      if (entry.kind == FileKind::regular) files.push_back(join_path(path, entry.name));
    }
  }
  return files;
}

// canon passes over a file that only has the name of a format, so this looks at each name that a handler takes.
Fault find_worst_fault(const std::vector<std::string>& paths, const Selection& selection,
                       const std::set<std::string>& corrupt, i64 epoch) {
  Fault worst = Fault::none;
  for (const std::string& file : regular_files(paths)) {
    for (const FileHandler& handler : selection.handlers_for(file)) {
      const Fault fault = handler.find_fault({read_file(file), corrupt.contains(file), epoch});
      if (fault != Fault::none && !corrupt.contains(file))
        complain(fmt::format("warning: {}: not a file that the {} handler supports", file, handler.name));
      worst = std::max(worst, fault);
    }
  }
  return worst;
}

void print_bytecode(const std::string& path) {
  const Blob content = read_file(path);
  require(pyc::has_magic(content.head(4), true), "not Python bytecode");
  const pyc::Module module = pyc::read(content.str());
  print(fmt::format("{}\n  magic: {}\n", printable(path), load<u16>(module.bytes, 0)));
  if (const std::optional<u64> at = module.time_offset) {
    print(fmt::format("  source time: {}\n  source size: {}\n", load<u32>(module.bytes, *at),
                      load<u32>(module.bytes, *at + 4)));
  }
  std::set<std::string_view> names;
  for (const u32 offset : module.file_names) names.insert(pyc::string_at(module, offset).first);
  for (const std::string_view name : names) print(fmt::format("  file name: {}\n", printable(name)));
  print(fmt::format("  numbered objects: {}\n  references: {}\n  sha256: {}\n", module.numbered.size(),
                    module.references.size(), sha256_hex(content)));
}

int normalize(const Arguments& arguments, const Selection& selection) {
  const bool check = arguments.has(check_option);
  std::vector<std::string> paths = arguments.operands;
  set_jobs(take_jobs(arguments, paths));
  if (arguments.has(brp_option)) require_in_build_root(paths);
  const Policy policy = policy_for(selection);
  Tally tally({.lenient = true, .brief = !arguments.has(verbose_flag)});
  std::set<std::string> corrupt;
  std::vector<std::string> sources;
  normalize_in_place(paths, policy, {check, false}, [&](const FileResult& result) {
    // add-det never opens a file that no handler takes, so such a file may be unreadable.
    if (selection.handlers_for(result.path).empty() && is_regular(result.path)) return;
    tally.add(result);
    if (result.is_bad()) corrupt.insert(result.path);
    if (result.changed && (check || arguments.has(verbose_flag))) print(change_line(result));
    if (result.format == "pyc" && result.changed && !check && selection.has(zero_mtime_handler)) {
      sources.push_back(pyc::source_of(result.path).name);
    }
  });
  for (const std::string& source : sources) {
    if (status_if_exists(source)) naming_failures(source, [&] { set_time(source, {}); });
  }
  print("canon: " + tally.summary(check ? "would change" : "changed") + "\n");
  if (arguments.has(brp_option) && !check) return 0;
  if (tally.failed() > 0) return 1;
  const Fault fault = find_worst_fault(paths, selection, corrupt, policy.clock().epoch);
  return fault == Fault::error || (check && (fault == Fault::unsupported || tally.changed() > 0)) ? 1 : 0;
}

int run(const Arguments& arguments) {
  if (arguments.has(print_option) &&
      (arguments.has(brp_option) || arguments.has(check_option) || arguments.has(jobs_option)))
    throw UsageError("--print does not go with --brp, --check or -j");
  const std::vector<std::string> items = comma_separated(arguments, handler_option);
  if (std::ranges::count(items, "list") > 0) {
    for (const FileHandler& handler : file_handlers()) print(std::string(handler.name) + "\n");
    return 0;
  }
  const Selection selection(items, arguments.has(ignore_extension_option));
  if (!arguments.has(print_option)) return normalize(arguments, selection);
  for (const std::string& path : arguments.operands) {
    FileResult result;
    result.attempt([&] { print_bytecode(path); });
    if (!result.error.empty()) throw Failure(path + ": " + result.error);
  }
  return 0;
}

}  // namespace
}  // namespace add_det

Tool add_det_tool() {
  return {{"add-det", "add-determinism"},
          "[-v] [-j[N]] [--check] [--brp] [-p] [--ignore-extension] [--handler NAME,...|-NAME,...|list] PATH...",
          2,
          1,
          add_det::run,
          {add_det::jobs_option, add_det::check_option, add_det::brp_option, add_det::print_option,
           add_det::ignore_extension_option, add_det::handler_option, add_det::verbose_flag}};
}

}  // namespace canon::cli
