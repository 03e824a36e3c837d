// What both kinds of image share: the config, the dates in the JSON files, and the rules for a layer.
#include "normalizers/package/image/image.h"

#include "formats/package/whiteouts.h"
#include "normalizers/archive/tar.h"
#include "normalizers/engine/registry.h"
#include "normalizers/shared/text_spans.h"
#include "normalizers/shared/umask.h"
#include "support/text/calendar.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon::image {
namespace {

constexpr PassInfo created_pass{"image.created", "set the creation times in an image's config, history and annotations",
                                Effect::preserves, since_form_2};

Blob walk_config(const Blob& list, ListVisitor& visitor) {
  ListText text(list, visitor);
  const json::Value config = json::parse(text.text());
  for (const json::Value& digest : config["rootfs"]["diff_ids"].items)
    walk_digest(visitor.file_by_digest({.is_required = !visitor.listing().lacks_files}), digest, text);
  return text.finish();
}

// A label is left out, since the image's own programs and scripts may read it.
TextSpans find_dates(const json::Value& document) {
  TextSpans dates;
  const auto add = [&](const json::Value& date) {
    if (date.kind == json::Value::Kind::string && parse_iso_date(date.written)) dates.push_back(date.written);
  };
  const auto add_annotation = [&](const json::Value& holder) {
    add(holder["annotations"]["org.opencontainers.image.created"]);
  };
  add(document["created"]);
  for (const json::Value& step : document["history"].items) add(step["created"]);
  add_annotation(document);
  add_annotation(document["config"]);
  for (const char* descriptors : {"manifests", "layers"})
    std::ranges::for_each(document[descriptors].items, add_annotation);
  return dates;
}

void fix_dates(Blob& document, const Context& context) {
  const auto dates = [&] { return Edits::Value(join(find_dates(json::parse(document.view())), " ")); };
  context.edits.track("created", dates, [&] {
    const auto [year, month, day, hour, minute, second] = to_date(context.clock.epoch);
    TextEditor text(document);
    for (const std::string_view date : find_dates(json::parse(text.text()))) {
      if (context.clock.replaces(*parse_iso_date(date)))
        text.replace(date, fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}Z", year, month, day, hour, minute, second));
    }
    document = text.finish().loaded();
  });
}

// A whiteout hides a file of a lower layer. Some unpackers would also remove a file of this layer that came before it.
std::string whiteouts_first(const std::string& path) {
  const std::string_view name = base_name(path);
  if (!name.starts_with(whiteout_prefix)) return path;
  return join_path(directory_of(path), fmt::format("{}{}", name == opaque_whiteout ? "\1" : "\2", name));
}

// The tar archive alone does not show these two.
std::optional<Refusal> find_order_hazard(const tar::Archive& layer, const Context& context) {
  std::set<std::string, std::less<>> earlier;  // with the directories that they lie in
  for (const tar::Entry& entry : layer.entries) {
    const std::string path = clean_path(entry.name);
    const std::string_view name = base_name(path);
    if (name.starts_with(whiteout_prefix) &&
        earlier.contains(join_path(directory_of(path), name.substr(whiteout_prefix.size()))))
      return Refusal{fmt::format("the whiteout {} comes after the file that it names, so order may matter", path), {}};
    earlier.insert(path);
    for (std::string_view above = directory_of(path); !above.empty(); above = directory_of(above)) {
      if (earlier.emplace(above).second && context.is_symlink_in_lower_layer(above))
        return Refusal{fmt::format("{} is reached through a lower layer's symlink {}, so order matters", path, above),
                       {}};
    }
  }
  return std::nullopt;
}

std::optional<Refusal> sort_layer(tar::Archive& layer, const Context& context) {
  return tar::sort_entries(layer, context.edits,
                           {.sort_path = whiteouts_first, .hazard = find_order_hazard(layer, context)});
}

}  // namespace

const ListFormat config_list{"image-config", ListFormat::Kind::artifact, nullptr, walk_config};

Listing layer_listing(const ListVisitor& visitor, const std::string& image_label, size_t number) {
  return {.is_required = true,
          .payload_may_be_listed = true,
          .stays = number < visitor.policy().keep_layers,
          .role = layer_role,
          .label = fmt::format("{} layer {}", image_label, number)};
}

void walk_digest(ListVisitor::File file, const json::Value& digest, ListText& text) {
  std::string_view digits = digest.written;
  const std::optional<Hash> hash = hash_named(take_until(digits, ':'));
  if (!hash)
    throw Unsupported(
        fmt::format("'{}' is not a digest of an algorithm that canon knows", shortened(digest.text, 140)));
  text.hex_digest(file, *hash, digits);
}

void walk_other_descriptors(const json::Value& value, ListText& text, ListVisitor& visitor) {
  if (value.has("digest") && value.has("size")) {
    const ListVisitor::File file = visitor.file_by_digest();
    walk_digest(file, value["digest"], text);
    text.fact(file, size_fact, value["size"].written);
  }
  for (const json::Value& item : value.items) walk_other_descriptors(item, text, visitor);
}

Blob finish(const ListText& text, ListVisitor& visitor) { return Blob(visitor.renamed(text.finish().str())); }

}  // namespace canon::image

canon::Handler canon::image_metadata_handler() {
  return make_handler<Blob>({
      .name = "image-metadata",
      .sniff = [](const Head& head) { return head.role == image::json_role; },
      .read = [](const Blob& bytes, SizeBudget&) { return bytes.loaded(); },
      .write = [](const Blob& document) { return document; },
      .passes = {{image::created_pass, always<image::fix_dates>}},
      .forms = since_form_2,
  });
}

// A layer's owners and modes are those that the container sees, even when one user owns everything.
canon::Flavor<canon::tar::Archive> canon::image_layer_flavor() {
  return {
      .name = "image-layer",
      .matches = [](const tar::Archive&, const Origin& origin) { return origin.role == image::layer_role; },
      .last_passes = {{tar::order_pass, image::sort_layer}},
      .skips = {tar::owner_pass, umask_pass, tar::order_pass},
      .adjust_parts = [](tar::Archive&, const Context&, Parts& parts) { parts.is_overlay = true; },
      .forms = since_form_2,
  };
}
