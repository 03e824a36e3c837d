#include "verifier/audit/inspect.h"

#include "cli/framework/options.h"
#include "cli/framework/output.h"
#include "support/text/json.h"

namespace canon::cli {
namespace {

constexpr Flag all_option{"verbose", 'v', "Also print digests, tables, sections and long values"};

Json to_json(const std::vector<Field>& fields) {
  Json list = Json::array();
  for (const Field& field : fields) {
    if (!field.value.empty())
      list.push_back({{"name", json_text(field.name)},
                      {"value", json_text(field.value)},
                      {"pass", field.pass},
                      {"derived", field.derived}});
  }
  return list;
}

Json to_json(const Inspected& file) {
  Json regions = Json::array();
  for (const Region& region : file.regions)
    regions.push_back({{"name", json_text(region.name)}, {"offset", region.offset}, {"size", region.size}});
  Json members = Json::array();
  for (const Inspected& member : file.members) members.push_back(to_json(member));
  return {{"name", json_text(file.name)},
          {"format", file.format},
          {"size", file.size ? Json(*file.size) : Json()},
          {"entry", to_json(file.entry)},
          {"fields", to_json(file.fields)},
          {"regions", std::move(regions)},
          {"notes", json_list(file.notes)},
          {"members", std::move(members)}};
}

void print_tree(const Inspected& file, const std::string& indent, bool verbose) {
  const auto is_shown = [&](const Field& field) { return !field.value.empty() && (verbose || !field.derived); };
  const auto value_of = [&](const Field& field) { return verbose ? field.value : shortened(field.value, 80); };
  const auto line = [&](const std::string& text) { print(indent + printable(text) + "\n"); };
  std::vector<std::string> facts;
  if (!file.format.empty()) facts.push_back(file.format);
  if (file.size) facts.push_back(human_size(*file.size));
  for (const Field& field : file.entry) {
    if (is_shown(field)) facts.push_back(fmt::format("{} {}", field.name, value_of(field)));
  }
  line(fmt::format("{}  ({})", file.name.empty() ? "[content]" : file.name, join(facts, ", ")));
  for (const std::string& note : file.notes) line("  ! " + note);
  for (const Field& field : file.fields) {
    if (is_shown(field)) line(fmt::format("  - {}: {}", field.name, value_of(field)));
  }
  for (const Region& region : verbose ? std::span(file.regions) : std::span<const Region>())
    line(fmt::format("  - {}: {} at offset {}", region.name, counted(region.size, "byte"), region.offset));
  for (const Inspected& member : file.members) print_tree(member, indent + "  ", verbose);
}

Status run(const Arguments& arguments) {
  const Inspected file = inspect(arguments.operands[0], comparing_policy(arguments));
  if (arguments.has(json_option)) {
    Json json{{"schema", 1}};
    json.update(to_json(file));
    print(to_text(json));
  } else {
    print_tree(file, "", arguments.has(all_option));
  }
  return Status::done;
}

}  // namespace

Command inspect_command() {
  std::vector<Option> options = limit_options();
  options.insert(options.begin(), {all_option, json_option});
  return {"inspect",
          "Print what canon sees in an artifact",
          {"FILE", 1, 1},
          "Each file gets a line, with its fields behind a - and any fault behind a !. Its members are indented.\n"
          "Example: canon inspect demo.deb",
          options,
          run};
}

}  // namespace canon::cli
