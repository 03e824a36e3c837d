// Users store these digests, so the layout of the hashed text is frozen. docs/reference/forms.md gives it.
#include "workspace/tree_digest.h"

#include <fmt/core.h>

#include <ranges>

#include "support/permute.h"
#include "support/text/path.h"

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

// Such a digest would be the same for any two builds.
bool excludes_every_file(const Directory& tree) {
  auto files = std::views::iota(size_t{0}, tree.size()) |
               std::views::filter([&](size_t entry) { return tree.entries()[entry].kind != FileKind::directory; });
  return !files.empty() && std::ranges::all_of(files, [&](size_t entry) { return tree.is_excluded(entry); });
}

}  // namespace

std::string tree_digest(const std::string& root, const Policy& policy, const ResultSink& report) {
  const Directory tree(root, Location(), Directory::Reach::whole_tree, policy);
  if (excludes_every_file(tree)) throw Failure("--exclude leaves no file to digest");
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
  tree.links().visit_all(hash);

  std::vector<std::pair<std::string, std::string>> records;
  for (size_t entry = 0; entry < tree.size(); ++entry) {
    if (tree.is_excluded(entry) || tree.only_follows_from_ids(entry)) continue;
    EntryMetadata metadata = tree.metadata_of(entry);
    metadata.link_target = tree.renamed(entry, metadata.link_target);
    metadata.hard_link_target = tree.renamed(tree.first_name_of(entry), metadata.hard_link_target);
    const std::string name = tree.renamed(entry, tree.name(entry));
    records.emplace_back(name, record_of(name, metadata, digests[entry]));
    if (!results[entry].notices.empty()) report(results[entry]);
  }
  // Two files that were named by different digests may have become one.
  permute(records, in_tree_order(records.size(), [&](size_t i) -> std::string_view { return records[i].first; }));
  records.erase(std::ranges::unique(records).begin(), records.end());
  std::string text = "canon tree\n";
  for (const auto& [name, record] : records) text += record;
  return sha256_hex(Blob(std::move(text)));
}

}  // namespace canon
