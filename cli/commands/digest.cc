#include <fmt/core.h>
#include <sys/stat.h>

#include "cli/framework/options.h"
#include "cli/framework/output.h"
#include "formats/document/digest_list.h"
#include "support/os/parallel.h"
#include "support/text/json.h"
#include "support/text/path.h"
#include "support/text/text.h"
#include "workspace/tree_digest.h"

namespace canon::cli {
namespace {

constexpr Flag tree_option{"tree", 0, "Print one digest for each directory, of all that verify counts in it"};
constexpr Flag check_option{
    "check", 0, "Read lists of digests from the files given or from -, and check them in each form version"};

struct Digested {
  FileResult file;
  Location location;
  std::string digest;
};

Digested input_at(const Location& location, bool named, std::string error = {}) {
  Digested input{{}, location, ""};
  std::tie(input.file.path, input.file.named, input.file.error) = std::tuple(location.text(), named, std::move(error));
  return input;
}

std::vector<Digested> inputs_named(const Arguments& arguments, const Policy& policy) {
  std::vector<Digested> inputs;
  for (const std::string& path : arguments.operands) {
    FileResult listing;
    listing.attempt([&] {
      if (arguments.has(tree_option) || !is_directory(path)) return inputs.push_back(input_at(Location(path), true));
      const Directory tree(path, Directory::Reach::whole_tree, policy);
      for (size_t i = 0; i < tree.size(); ++i) {
        const TreeEntry& entry = tree.entries()[i];
        if ((entry.kind == FileKind::regular || !entry.error.empty()) && !tree.is_excluded(i))
          inputs.push_back(input_at(tree.location(i), false, entry.error));
      }
    });
    if (!listing.error.empty()) inputs.push_back(input_at(Location(path), true, listing.error));
  }
  return inputs;
}

// A file's digest does not depend on its neighbours, so that each line of a list can be checked alone.
Digested compute(Digested input, const Policy& policy, bool verbose) {
  FileResult& file = input.file;
  if (!file.error.empty()) return input;
  file.attempt([&] {
    if (file.named && is_directory(file.path)) {
      input.digest = tree_digest(file.path, policy, [&](const FileResult& inner) {
        file.notices.insert(file.notices.end(), inner.notices.begin(), inner.notices.end());
      });
      return;
    }
    Node node = canonicalize(read_file(file.path), {input.location, base_name(file.path)}, policy);
    input.digest = sha256_hex(node.output);
    file.take_from(node);
  });
  if (!verbose) std::erase_if(file.notices, [](const Notice& notice) { return notice.kind == Notice::Kind::declined; });
  return input;
}

// As in the output of sha256sum, a backslash in front marks a name with escapes.
std::string line_for(const Digested& result) {
  const std::string name = printable(replace_all(result.file.path, "\\", "\\\\"));
  return fmt::format("{}{}  {}\n", name == result.file.path ? "" : "\\", result.digest, name);
}

Status print_digests(const Arguments& arguments) {
  const Policy policy = comparing_policy(arguments);
  const std::vector<Digested> inputs = inputs_named(arguments, policy);
  Tally tally(arguments);
  Json list = Json::array();
  const auto work = [&](size_t i) { return compute(inputs[i], policy, arguments.has(verbose_option)); };
  parallel_in_order(inputs.size(), work, [&](const Digested& result) {
    tally.add(result.file);
    if (result.digest.empty()) return;
    if (arguments.has(json_option))
      list.push_back({{"path", json_text(result.file.path)}, {"sha256", result.digest}});
    else
      print(line_for(result));
  });
  for (const std::string& warning : arguments.has(quiet_option) ? std::vector<std::string>() : idle_excludes(policy))
    complain("warning: " + warning);
  if (arguments.has(json_option)) print(to_text({{"schema", 1}, {"form", policy.form}, {"files", list}}));
  return tally.status();
}

// A line that is passed over would be a file that is not checked, so every line has to parse.
std::vector<digest_list::Line> read_list(const std::string& path) {
  constexpr size_t sha256_digits = 64;
  if (path != "-" && S_ISFIFO(file_status(path).st_mode))
    throw Failure("this is a pipe; send the list to standard input, and give - as its name");
  const Blob file = path == "-" ? read_standard_input(gib + 1) : read_file(path);
  if (file.size() > gib) throw Failure("a list of digests may hold at most 1 GiB");
  const std::string text = file.str();
  std::vector<digest_list::Line> lines;
  size_t number = 0;
  for (std::string_view rest = without_byte_order_mark(text); !rest.empty();) {
    const std::string_view line = take_until(rest, '\n');
    ++number;
    if (trim(line).empty() || line.starts_with('#')) continue;
    const std::optional<digest_list::Line> parsed = digest_list::parse_line(line);
    if (!parsed || parsed->name.empty() || parsed->digest.size() != sha256_digits)
      throw Failure(fmt::format("line {} is not a SHA-256 digest followed by two spaces and a path, in UTF-8", number));
    lines.push_back(*parsed);
  }
  if (lines.empty()) throw Failure("the file lists no digests");
  return lines;
}

struct Checked {
  FileResult file;
  std::optional<int> form;  // the newest one that gives the stored digest
};

Checked check(const digest_list::Line& line, const std::vector<Policy>& policies) {
  Checked checked;
  for (const Policy& policy : policies) {
    Digested result = compute(input_at(Location(line.name), true), policy, false);
    checked.file = std::move(result.file);
    if (equal_ignoring_case(result.digest, line.digest)) checked.form = policy.form;
    if (checked.form || !checked.file.error.empty()) break;
  }
  return checked;
}

Status check_digests(const Arguments& arguments) {
  std::vector<Policy> policies;
  for (int form = current_form; form >= 1; --form) {
    Policy policy = comparing_policy(arguments, form);
    if (policy.form == form) policies.push_back(std::move(policy));
  }
  std::vector<digest_list::Line> lines;
  for (const std::string& path : arguments.operands)
    std::ranges::move(naming_failures(path, [&] { return read_list(path); }), std::back_inserter(lines));

  Tally tally({.lenient = true, .quiet = arguments.has(quiet_option)});
  Status status = Status::done;
  Json list = Json::array();
  const auto report = [&](const Checked& checked) {
    tally.add(checked.file);
    if (!checked.form) status = Status::different;
    if (arguments.has(json_option)) {
      Json entry{{"path", json_text(checked.file.path)}, {"form", checked.form ? Json(*checked.form) : Json()}};
      if (!checked.file.error.empty()) entry["error"] = json_text(checked.file.error);
      list.push_back(std::move(entry));
    } else if (!checked.form || !arguments.has(quiet_option)) {
      print(fmt::format("{}: {}\n", printable(checked.file.path),
                        checked.form ? fmt::format("OK (form {})", *checked.form) : "FAILED"));
    }
  };
  parallel_in_order(lines.size(), [&](size_t i) { return check(lines[i], policies); }, report);
  if (arguments.has(json_option)) print(to_text({{"schema", 1}, {"files", list}}));
  return std::max(status, tally.status());
}

Status run(const Arguments& arguments) {
  return arguments.has(check_option) ? check_digests(arguments) : print_digests(arguments);
}

}  // namespace

Command digest_command() {
  return {"digest",
          "Print the SHA-256 that each file has without its noise",
          {"PATH...", 1},
          "Two files of one name have the same digest exactly when verify finds them identical or equivalent,\n"
          "so two builders can compare without exchanging packages. Both need the same form and options.\n"
          "Example: canon digest dist/*.deb >digests.txt; canon digest --check digests.txt",
          with_shared_options({tree_option, check_option}),
          run};
}

}  // namespace canon::cli
