// A container image is a config and layers. The config is JSON, and has the digest of each uncompressed layer. A layer
// is a tar archive, compressed or not. OCI's layout and Docker's archive are two ways to list them.
#pragma once

#include "formats/document/json.h"
#include "normalizers/linked/list_format.h"

namespace canon::image {

inline constexpr std::string_view layer_role = "image layer";
inline constexpr std::string_view json_role = "image metadata";

extern const ListFormat config_list;

// What a manifest says about its layer with this number, counted from 0.
Listing layer_listing(const ListVisitor& visitor, const std::string& image_label, size_t number);

// `digest` is a JSON string such as "sha256:ab12...".
void walk_digest(ListVisitor::File file, const json::Value& digest, ListText& text);

// Follows every descriptor in `value` by its digest alone.
void walk_other_descriptors(const json::Value& value, ListText& text, ListVisitor& visitor);

// The edited text, in which annotations, paths and ids have followed too.
Blob finish(const ListText& text, ListVisitor& visitor);

}  // namespace canon::image
