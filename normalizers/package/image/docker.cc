// `docker save` writes manifest.json, which has the paths of each image's config and layers. The config's name is its
// digest. For old versions of Docker, each layer also has a directory ID/ with a copy of the config in ID/json, and the
// file "repositories" gives the ID of each image's top layer. These ids are hashes that cover the creation time.
#include "normalizers/engine/registry.h"
#include "normalizers/package/image/image.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon::image {
namespace {

bool is_archive_top(const Tree& tree, std::string_view directory) {
  const std::optional<size_t> entry = tree.find(join_path(directory, "manifest.json"));
  const std::string head = entry ? tree.open(*entry).value_or(TreeFile{}).content.head(kib) : "";
  return trim(head).starts_with('[') && contains(head, "\"Config\"") &&
         (contains(head, "\"Layers\"") || contains(head, "\"RepoTags\""));
}

// Most tools put a file's digest in its path, each in its own way. In a layer's path it may also be a legacy id.
void follow_digest_in_path(const std::string& path, bool may_be_an_id, ListVisitor& visitor) {
  for (const std::string_view token : hex_tokens_in(path)) {
    if (token.size() != 2 * digest_size(Hash::sha256)) continue;
    follow_hex(visitor, visitor.file(join_path(visitor.directory(), path), {.may_be_false = may_be_an_id}),
               Hash::sha256, token);
  }
}

Blob walk_manifest(const Blob& list, ListVisitor& visitor) {
  ListText text(list, visitor);
  const json::Value images = json::parse(text.text());
  size_t count = 0;
  for (const json::Value& image : images.items) {
    const std::string label = fmt::format("image {}", count++);
    std::vector<ListVisitor::File> layers;
    for (const json::Value& path : image["Layers"].items) {
      layers.push_back(
          visitor.file(join_path(visitor.directory(), path.text), layer_listing(visitor, label, layers.size())));
      follow_digest_in_path(path.text, true, visitor);
    }
    visitor.stack(layers);
    const std::string& path = image["Config"].text;
    visitor.file(join_path(visitor.directory(), path),
                 {.is_required = true, .format = &config_list, .role = json_role, .label = label + " config"});
    follow_digest_in_path(path, false, visitor);
    walk_other_descriptors(image["LayerSources"], text, visitor);
  }
  return finish(text, visitor);
}

Blob walk_legacy_layer(const Blob& list, ListVisitor& visitor) {
  const ListText text(list, visitor);
  const json::Value layer = json::parse(text.text());
  const std::string_view id = base_name(visitor.directory());
  if (layer.has("parent")) visitor.file(join_path(directory_of(visitor.directory()), layer["parent"].text + "/json"));
  const ListVisitor::File tar = visitor.file(join_path(visitor.directory(), "layer.tar"), {.is_required = true});
  const std::string followed = visitor.renamed(text.text());
  const auto seed = [&] { return std::string(followed); };
  return Blob(replace_all(followed, id, visitor.define_id(id, tar, seed)));
}

// A manifest's paths hold the ids too, so these two come after all of ID/json.
void name_legacy_layers(ListVisitor& visitor) {
  for (const size_t entry : visitor.tree().entries_below(visitor.directory())) {
    const std::string_view path = visitor.tree().name(entry);
    if (base_name(path) == "json" && directory_of(directory_of(path)) == visitor.directory()) visitor.file(path);
  }
}

Blob walk_top(const Blob& list, ListVisitor& visitor) {
  name_legacy_layers(visitor);
  if (base_name(visitor.path()) == "manifest.json") return walk_manifest(list, visitor);
  visitor.file(join_path(visitor.directory(), "manifest.json"));
  return Blob(visitor.renamed(list.str()));
}

}  // namespace
}  // namespace canon::image

constinit const canon::ListFormat canon::docker_archive_list{
    "docker-archive", ListFormat::Kind::artifact,
    [](const Tree& tree, size_t entry, std::string_view name) {
      return is_one_of(name, {"manifest.json", "repositories"}) &&
             image::is_archive_top(tree, directory_of(tree.name(entry)));
    },
    image::walk_top};

constinit const canon::ListFormat canon::docker_layer_list{
    "docker-layer",
    ListFormat::Kind::artifact,
    [](const Tree& tree, size_t entry, std::string_view name) {
      if (name != "json") return false;
      const std::string_view directory = directory_of(tree.name(entry));
      const std::string_view id = base_name(directory);
      return id.size() == 2 * digest_size(Hash::sha256) && std::ranges::all_of(id, is_hex_digit) &&
             image::is_archive_top(tree, directory_of(directory));
    },
    image::walk_legacy_layer,
    false,
    image::json_role};
