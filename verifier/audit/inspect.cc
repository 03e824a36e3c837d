#include "verifier/audit/inspect.h"

#include "normalizers/engine/engine.h"
#include "normalizers/engine/registry.h"
#include "support/os/file.h"
#include "support/text/path.h"
#include "verifier/audit/open.h"

namespace canon {
namespace {

class Inspector {
 public:
  explicit Inspector(const Policy& policy) : policy_(policy), budget_(policy.budget()) {}

  Inspected visit(const Node& node, const Location& location, unsigned depth) {
    if (const Node opened = open_closed_container(node, location, policy_, depth); opened.handler != nullptr)
      return visit(opened, location, depth);
    Inspected result{node.name, std::string(node.format), node.input.size()};
    for (const Notice& notice : std::span(node.notices).first(node.own_notices)) result.notes.push_back(notice.reason);
    if (node.is_packed) result.notes.emplace_back("canon does not know its method of compression");
    if (node.document)
      add_members(node, location, depth, result);
    else if (node.handler == nullptr)
      read_plain_file(node, result);
    return result;
  }

 private:
  void add_members(const Node& node, const Location& location, unsigned depth, Inspected& result) {
    const Description description = node.document->describe(policy_);
    result.fields = description.fields;
    std::vector<std::string_view> part_names;
    part_names.reserve(node.parts.size());
    for (size_t i = 0; i < node.parts.size(); ++i) part_names.push_back(node.parts.name(i));
    for (const auto& [member, part] :
         pair_by_name({description.members.begin(), description.members.end()}, part_names)) {
      result.members.push_back(part == unpaired
                                   ? Inspected{description.members[member]}
                                   : visit(*node.parts.at(part), location.member(part_names[part]), depth + 1));
      if (member != unpaired) result.members.back().entry = description.member_fields(member);
    }
  }

  // Without a pass to run, the engine does not read a file that holds no others.
  void read_plain_file(const Node& node, Inspected& result) {
    budget_.spend(node.input.size());
    const Handler* handler = find_handler(node.input, node.name, policy_.form);
    if (handler == nullptr || node.is_packed) return;
    result.format = handler->name;
    try {
      const std::unique_ptr<Document> document =
          handler->read(node.input.loaded_if_small(), {policy_, node.name}, budget_);
      result.format = document->format();
      const Description description = document->describe(policy_);
      result.fields = description.fields;
      result.regions = description.regions;
    } catch (const Malformed& error) {
      result.notes.emplace_back(error.what());
    } catch (const Unsupported& error) {
      result.notes.emplace_back(error.what());
    }
  }

  const Policy& policy_;
  SizeBudget budget_;
};

}  // namespace

Inspected inspect(const std::string& path, Policy policy) {
  policy.passes.clear();
  policy.keep_nodes = policy.discards_output = true;
  return naming_failures(path, [&] {
    const Location location(path);
    Inspected result =
        Inspector(policy).visit(canonicalize(read_file(path), {location, base_name(path)}, policy), location, 0);
    result.name = path;
    return result;
  });
}

}  // namespace canon
