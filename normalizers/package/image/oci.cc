// An OCI layout keeps every file as blobs/ALGORITHM/DIGEST. A descriptor has a blob's media type, digest and size.
// index.json has descriptors of manifests, or of further indexes. A manifest has those of a config and of the layers.
#include "normalizers/engine/registry.h"
#include "normalizers/package/image/image.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon::image {
namespace {

using File = ListVisitor::File;

Blob walk_blob(const Blob& list, ListVisitor& visitor);

const ListFormat manifest_list{"oci-manifest", ListFormat::Kind::artifact, nullptr, walk_blob};

bool is_manifest_or_index(std::string_view type) {
  return is_one_of(type, {"application/vnd.oci.image.manifest.v1+json", "application/vnd.oci.image.index.v1+json",
                          "application/vnd.docker.distribution.manifest.v2+json",
                          "application/vnd.docker.distribution.manifest.list.v2+json"});
}

bool is_config(std::string_view type) {
  return is_one_of(type,
                   {"application/vnd.oci.image.config.v1+json", "application/vnd.docker.container.image.v1+json"});
}

// The annotations of eStargz, zstd:chunked and Nydus hold offsets into the layer, for lazy pulling.
bool is_plain_layer(const json::Value& descriptor) {
  return is_one_of(descriptor["mediaType"].text,
                   {"application/vnd.oci.image.layer.v1.tar", "application/vnd.oci.image.layer.v1.tar+gzip",
                    "application/vnd.oci.image.layer.v1.tar+zstd", "application/vnd.docker.image.rootfs.diff.tar",
                    "application/vnd.docker.image.rootfs.diff.tar.gzip",
                    "application/vnd.docker.image.rootfs.diff.tar.zstd"}) &&
         !descriptor.has("urls") &&
         std::ranges::none_of(descriptor["annotations"].items, [](const json::Value& annotation) {
           return contains(annotation.key, "stargz") || contains(annotation.key, "zstd-chunked") ||
                  contains(annotation.key, "nydus");
         });
}

// These are the marks of BuildKit's attestations, and of the signatures of cosign and Notation.
bool signs_or_attests(const json::Value& descriptor) {
  const json::Value& annotations = descriptor["annotations"];
  const std::string types = descriptor["mediaType"].text + descriptor["artifactType"].text + annotations["kind"].text;
  return annotations.has("vnd.docker.reference.digest") ||
         contains(annotations["org.opencontainers.image.ref.name"].text, "sha256-") ||
         std::ranges::any_of(std::array{"cosign", "sigstore", "notary", "in-toto", "dsse"},
                             [&](const char* word) { return contains(types, word); });
}

class Walker {
 public:
  Walker(const Blob& list, ListVisitor& visitor, std::string_view top)
      : text_(list, visitor), visitor_(visitor), top_(top) {}

  Blob run() {
    const json::Value document = json::parse(text_.text());
    require(document.has("schemaVersion"), "the JSON has no schemaVersion");
    if (document.has("subject")) refuse_signed();
    std::map<std::string, size_t> seen;
    for (const json::Value& descriptor : document["manifests"].items) {
      const json::Value& platform = descriptor["platform"];
      const std::string name =
          platform["os"].text + "/" + platform["architecture"].text + "/" + platform["variant"].text;
      const bool is_known = is_manifest_or_index(descriptor["mediaType"].text);
      walk_descriptor(descriptor, {.is_required = true,
                                   .stays = !is_known,
                                   .format = is_known ? &manifest_list : nullptr,
                                   .role = json_role,
                                   .label = fmt::format("{} {} {}", visitor_.listing().label, name, seen[name]++)});
    }
    if (document.has("config")) walk_manifest(document);
    return finish(text_, visitor_);
  }

 private:
  void refuse_signed() {
    visitor_.refuse("the image has a signature or an attestation, which a rewrite would make invalid");
  }

  File walk_descriptor(const json::Value& descriptor, Listing listing) {
    if (signs_or_attests(descriptor)) refuse_signed();
    // A descriptor may hold a copy of a small blob, such as the empty config of an artifact.
    if (descriptor.has("data")) listing.stays = true;
    const std::string path = join_path(top_, "blobs/" + replace_all(descriptor["digest"].text, ":", "/"));
    require(!has_component(descriptor["digest"].text, ".."), "a digest holds a path");
    const File file = visitor_.file(path, std::move(listing));
    walk_digest(file, descriptor["digest"], text_);
    text_.fact(file, size_fact, descriptor["size"].written);
    return file;
  }

  // Registries also hold charts, modules and the like. Their blobs stay as they are.
  void walk_manifest(const json::Value& manifest) {
    const std::string& label = visitor_.listing().label;
    const bool is_image = is_config(manifest["config"]["mediaType"].text);
    bool has_all_layers = true;
    std::vector<File> layers;
    for (const json::Value& descriptor : manifest["layers"].items) {
      Listing listing = layer_listing(visitor_, label, layers.size());
      listing.stays = listing.stays || !is_image || !is_plain_layer(descriptor);
      listing.is_required = !descriptor.has("urls");
      has_all_layers = has_all_layers && listing.is_required && !contains(descriptor["mediaType"].text, "encrypted");
      layers.push_back(walk_descriptor(descriptor, std::move(listing)));
    }
    visitor_.stack(layers);
    walk_descriptor(manifest["config"], {.is_required = true,
                                         .stays = !is_image,
                                         .format = is_image ? &config_list : nullptr,
                                         .lacks_files = !has_all_layers,
                                         .role = json_role,
                                         .label = label + " config"});
  }

  ListText text_;
  ListVisitor& visitor_;
  std::string_view top_;
};

Blob walk_blob(const Blob& list, ListVisitor& visitor) {
  return Walker(list, visitor, directory_of(directory_of(visitor.directory()))).run();
}

// Tools leave old manifests behind until they are told to collect garbage.
Blob walk_index(const Blob& list, ListVisitor& visitor) {
  for (const size_t entry : visitor.tree().entries_below(join_path(visitor.directory(), "blobs")))
    visitor.disregard(entry);
  return Walker(list, visitor, visitor.directory()).run();
}

bool is_index(const Tree& tree, size_t entry, std::string_view name) {
  return name == "index.json" && tree.find(join_path(directory_of(tree.name(entry)), "oci-layout"));
}

}  // namespace
}  // namespace canon::image

const canon::ListFormat canon::oci_index_list{
    "oci-index", ListFormat::Kind::artifact, image::is_index, image::walk_index, false, image::json_role};
