// A conda package has its metadata in info/. paths.json has the digest and size of every other file, and index.json has
// the time of the build. Some files hold a placeholder for the installation's prefix, which the installer replaces.
#include "formats/document/json.h"
#include "normalizers/engine/registry.h"
#include "normalizers/linked/list_format.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon {
namespace {

constexpr PassInfo timestamp_pass{"conda.timestamp", "set the build time in a conda package's index to the epoch",
                                  Effect::preserves, since_form_2};
constexpr std::string_view index_role = "conda index";

// The installer finds the placeholder in a program as a C string, and moves what follows it. A pass could make another
// string share those bytes, so such a file stays as it is.
Blob walk_paths(const Blob& list, ListVisitor& visitor) {
  ListText text(list, visitor);
  const std::string_view top = directory_of(visitor.directory());
  visitor.file(join_path(visitor.directory(), "index.json"), {.role = index_role});
  const json::Value document = json::parse(text.text());
  for (const json::Value& row : document["paths"].items) {
    // A symlink's row describes its target, which may lie in another package.
    const bool is_file = row["path_type"].text == "hardlink";
    const ListVisitor::File file =
        visitor.file(join_path(top, row["_path"].text),
                     {.is_required = is_file, .may_be_false = !is_file, .stays = row.has("prefix_placeholder")});
    if (!row.has("sha256")) continue;
    text.hex_digest(file, Hash::sha256, row["sha256"].written);
    text.fact(file, size_fact, row["size_in_bytes"].written);
  }
  return text.finish();
}

// Old packages have only this list. A line is "PLACEHOLDER MODE PATH" or a path alone, and words may be quoted.
Blob walk_has_prefix(const Blob& list, ListVisitor& visitor) {
  const std::string text = list.str();
  for (std::string_view line : split(text, '\n')) {
    for (const std::string_view mode : {" text ", " binary "}) {
      if (contains(line, mode)) line.remove_prefix(line.find(mode) + mode.size());
    }
    visitor.file(join_path(directory_of(visitor.directory()), replace_all(trim(line), "\"", "")), {.stays = true});
  }
  return list;
}

bool claims(const Tree& tree, size_t entry, std::string_view name) {
  if (name != "paths.json" && name != "has_prefix") return false;
  const std::string_view directory = directory_of(tree.name(entry));
  return base_name(directory) == "info" && tree.find(join_path(directory, "index.json"));
}

Blob walk(const Blob& list, ListVisitor& visitor) {
  return base_name(visitor.path()) == "has_prefix" ? walk_has_prefix(list, visitor) : walk_paths(list, visitor);
}

// It counts milliseconds, except in the oldest packages. conda tells the two apart by their size.
void fix_timestamp(Blob& index, const Context& context) {
  constexpr u64 latest_second = 253402300799;
  context.edits.track(
      "timestamp", [&] { return Edits::Value(json::parse(index.view())["timestamp"].written); },
      [&] {
        TextEditor text(index);
        const std::string_view written = json::parse(text.text())["timestamp"].written;
        const std::optional<u64> time = parse_number(written);
        if (!time || !context.clock.replaces(static_cast<i64>(*time > latest_second ? *time / 1000 : *time))) return;
        const auto milliseconds = static_cast<u64>(context.clock.epoch) * 1000;
        text.replace(written, std::to_string(milliseconds > latest_second ? milliseconds : milliseconds / 1000));
        index = text.finish().loaded();
      });
}

}  // namespace

const ListFormat conda_list{"conda", ListFormat::Kind::artifact, claims, walk};

Handler conda_index_handler() {
  return make_handler<Blob>({
      .name = "conda-index",
      .sniff = [](const Head& head) { return head.role == index_role; },
      .read = [](const Blob& bytes, SizeBudget&) { return bytes.loaded(); },
      .write = [](const Blob& index) { return index; },
      .passes = {{timestamp_pass, always<fix_timestamp>}},
      .forms = since_form_2,
  });
}

}  // namespace canon
