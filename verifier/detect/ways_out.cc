#include "verifier/detect/ways_out.h"

#include "formats/binary/elf/debug_links.h"
#include "normalizers/engine/engine.h"
#include "normalizers/engine/registry.h"
#include "support/text/path.h"
#include "support/text/regex.h"
#include "support/text/text.h"

namespace canon {
namespace {

// Trying a pass on a larger file would cost more than the verdict did.
constexpr u64 largest_trial = 8 * mib;

std::string quoted_for_shell(std::string_view word) {
  static const Regex plain(R"([\w./+:@%,=-]+)");
  return plain.matches(word) ? std::string(word) : "'" + replace_all(word, "'", R"('\'')") + "'";
}

// Two paths of one file, without the components at their end that they have in common.
WordChange build_directories(std::string_view a, std::string_view b) {
  while (base_name(a) == base_name(b) && directory_of(a).size() > 1 && directory_of(b).size() > 1) {
    a = directory_of(a);
    b = directory_of(b);
  }
  return {std::string(a), std::string(b)};
}

std::array<Node, 2> try_pass(const FilePair& files, Policy policy, std::string_view pass) {
  policy.passes.emplace(pass);
  policy.keep_nodes = false;
  const Place place{Location(std::string(files.name)), files.name};
  return {canonicalize(files.a, place, policy), canonicalize(files.b, place, policy)};
}

bool is_small(const FilePair& files) { return std::max(files.a.size(), files.b.size()) <= largest_trial; }

// Outside of DWARF, only trying shows whether the program itself reads the path.
std::string map_path_option(const Finding& finding, const Handler& handler, const FilePair& files, Policy policy) {
  if (!finding.debug_paths &&
      (finding.words.empty() || !is_small(files) || !is_one_of(handler.name, {"pyc", "macho", "pe"})))
    return "";
  const WordChange& paths = finding.debug_paths ? *finding.debug_paths : finding.words[0];
  const auto [a, b] = build_directories(paths.first, paths.second);
  std::string option;
  for (const std::string& directory : {a, b}) {
    if (!directory.starts_with('/')) continue;
    const std::string argument = contains(directory, "=") ? directory + "=." : directory;
    option += fmt::format("{}--map-path {}", option.empty() ? "" : " ", quoted_for_shell(argument));
    try {
      policy.path_map.add(argument);
    } catch (const Failure&) {
      return "";
    }
  }
  if (!is_small(files)) return option;
  const std::array<Node, 2> nodes = try_pass(files, policy, map_path_pass.name);
  if (!finding.debug_paths) return nodes[0].output == nodes[1].output ? option : "";
  const bool is_declined = std::ranges::any_of(nodes, [](const Node& node) {
    return node.refusal() != nullptr || std::ranges::count(node.notices, map_path_pass.name, &Notice::pass) > 0;
  });
  // dwz's shared file is declined here only because it is tried without the others.
  return is_declined && !elf::is_shared_debug_file(elf::Reader(files.a)) ? "" : option;
}

std::string date_option(const Handler& handler, const FilePair& files, const Policy& policy) {
  if (!is_one_of(handler.name, {"man", "html"}) || !is_small(files)) return "";
  const std::string_view pass = handler.passes[0].name;
  const std::array<Node, 2> nodes = try_pass(files, policy, pass);
  return nodes[0].output == nodes[1].output ? fmt::format("--enable {}", pass) : "";
}

}  // namespace

void offer_ways_out(Findings& findings, const FilePair& files, const Policy& policy) {
  const Handler* handler =
      since_form_2.contains(policy.form) ? find_handler(files.a, files.name, policy.form) : nullptr;
  if (handler == nullptr) return;
  std::map<std::string, std::string> options;  // by the rule, so that each is tried once
  for (Finding& finding : findings) {
    if (finding.cause != Cause::timestamp && finding.cause != Cause::build_path) continue;
    const auto [option, is_new] = options.try_emplace(finding.rule);
    if (is_new) {
      option->second = finding.cause == Cause::timestamp ? date_option(*handler, files, policy)
                                                         : map_path_option(finding, *handler, files, policy);
    }
    if (!option->second.empty()) finding.fix += "; or take it out after the build with " + option->second;
  }
}

}  // namespace canon
