// Users store these digests, so the layout of the hashed text is frozen. docs/reference/forms.md gives it.
#include "workspace/tree_digest.h"

#include <fmt/core.h>

#include "support/os/parallel.h"

namespace canon {
namespace {

std::string record_of(std::string_view name, const EntryMetadata& metadata, const std::string& content_digest) {
  std::string record;
  const auto add = [&](std::string_view field) { record += fmt::format("{}:{},", field.size(), field); };
  add(name);
  add(fmt::format("{:o}", metadata.mode));
  add(metadata.owner);
  add(std::to_string(metadata.device));
  add(metadata.link_target);
  add(metadata.hard_link_target);
  add(content_digest);
  for (const auto& [attribute, value] : metadata.attributes) {
    add(attribute);
    add(value);
  }
  return record + "\n";
}

}  // namespace

std::string tree_digest(const std::string& root, const Policy& policy, const ResultSink& report) {
  const Directory tree(root, Location(), Directory::Reach::whole_tree, policy);
  std::vector<std::string> digests(tree.size());
  std::vector<FileResult> results(tree.size());
  const auto hash = [&](size_t entry) {
    if (tree.entries()[entry].kind != FileKind::regular) return;
    const std::string path = results[entry].path = tree.path(entry);
    // An excluded file matters only to the lists that hold its digest.
    if (tree.is_excluded(entry) && !tree.open(entry)) return;
    Node node = naming_failures(path, [&] { return tree.canonicalize(entry, read_file(path)); });
    digests[entry] = sha256_hex(node.output);
    for (Notice& notice : node.notices) notice.location = notice.location.moved_to(Location(path));
    results[entry].take_from(node);
  };
  parallel_for(tree.size(), hash);
  tree.links().update_lists(hash);

  std::string text = "canon tree\n";
  for (size_t entry = 0; entry < tree.size(); ++entry) {
    if (tree.is_excluded(entry)) continue;
    text += record_of(tree.name(entry), tree.metadata_of(entry), digests[entry]);
    if (!results[entry].notices.empty()) report(results[entry]);
  }
  return sha256_hex(Blob(std::move(text)));
}

}  // namespace canon
