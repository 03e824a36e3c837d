// An Arch package is a tar archive that starts with its metadata. .PKGINFO and .BUILDINFO are "key = value" lines.
// .MTREE is a compressed listing with the mode, owner, mtime, size and digests of every other entry.
#include "normalizers/package/lists/arch.h"

#include "normalizers/engine/registry.h"
#include "normalizers/linked/list_format.h"
#include "normalizers/shared/text_spans.h"
#include "normalizers/shared/umask.h"
#include "support/text/path.h"
#include "support/text/regex.h"
#include "support/text/text.h"

namespace canon {
namespace {

constexpr PassInfo date_pass{"arch.builddate", "set the build date of an Arch package to the epoch", Effect::preserves,
                             since_form_2};
constexpr std::string_view info_role = "Arch metadata";

bool is_metadata(std::string_view name) {
  return is_one_of(name, {".BUILDINFO", ".CHANGELOG", ".INSTALL", ".MTREE", ".PKGINFO"});
}

std::string_view find_number(std::string_view text, std::string_view key) {
  for (std::string_view line : split(text, '\n')) {
    if (trim(take_until(line, '=')) == key && parse_number(trim(line))) return trim(line);
  }
  return {};
}

// "size" is the sum of the files' sizes, so it moves by as much as they do.
Blob walk_package_info(const Blob& list, ListVisitor& visitor) {
  ListText text(list, visitor);
  const Tree& tree = visitor.tree();
  const std::string_view written = find_number(text.text(), "size");
  u64 added = parse_number(written).value_or(0);
  u64 removed = 0;
  for (const size_t entry : tree.entries_below(visitor.directory())) {
    const bool counts = !is_metadata(base_name(tree.name(entry))) && tree.visited_name_of(entry) == entry &&
                        tree.link_target(entry).empty();
    const std::optional<TreeFile> file = counts ? tree.open(entry) : std::nullopt;
    if (!file) continue;
    removed += file->content.size();
    added += parse_number(visitor.fact(visitor.file(tree.name(entry)), size_fact, std::to_string(file->content.size())))
                 .value_or(0);
  }
  if (!written.empty() && added >= removed) text.replace(written, std::to_string(added - removed));
  return text.finish();
}

const ListFormat package_info_list{"arch-pkginfo", ListFormat::Kind::artifact, nullptr, walk_package_info};

// mtree writes a byte as a backslash and three octal digits.
std::string unescaped(std::string_view name) {
  std::string plain;
  for (size_t i = 0; i < name.size(); ++i) {
    const std::optional<u64> byte = name[i] == '\\' ? parse_number(name.substr(i + 1, 3), 8) : std::nullopt;
    plain += byte ? static_cast<char>(*byte) : name[i];
    i += byte ? 3U : 0U;
  }
  return plain;
}

void walk_keyword(ListVisitor::File file, std::string_view word, ListText& text, ListVisitor& visitor) {
  const std::string_view key = take_until(word, '=');
  if (key == "size") text.fact(file, size_fact, word);
  // pacman compares whole seconds.
  static const Regex time(R"(\d+(?:\.\d+)?)");
  if (key == "time" && time.matches(word))
    text.replace(word, visitor.fact(file, mtime_fact, word.substr(0, word.find('.'))) + ".0");
  if (const auto hash = key.ends_with("digest") ? hash_named(key.substr(0, key.size() - 6)) : std::nullopt)
    text.hex_digest(file, *hash, word);
}

Blob walk_mtree(const Blob& list, ListVisitor& visitor) {
  ListText text(list, visitor);
  require(text.text().starts_with("#mtree"), "the file does not start with #mtree");
  for (std::string_view line : split(text.text(), '\n')) {
    if (line.ends_with('\\') || (line.starts_with("/set") && contains(line, " time=")))
      throw Unsupported("the listing has an unusual layout");
    if (!line.starts_with("./")) continue;
    const std::string name = clean_path(unescaped(take_until(line, ' ')));
    const ListVisitor::File file = visitor.file(join_path(visitor.directory(), name),
                                                {.is_required = true,
                                                 .of_link_itself = true,
                                                 .format = name == ".PKGINFO" ? &package_info_list : nullptr,
                                                 .role = is_one_of(name, {".PKGINFO", ".BUILDINFO"}) ? info_role : ""});
    // The size of a link or a directory is not that of any content.
    const bool is_file = !contains(line, "type=") || contains(line, "type=file");
    for (const std::string_view word : split(line, ' ')) {
      if (is_file || word.starts_with("time=")) walk_keyword(file, word, text, visitor);
    }
  }
  return text.finish();
}

void fix_date(Blob& info, const Context& context) {
  context.edits.track(
      "builddate", [&] { return Edits::Value(find_number(info.view(), "builddate")); },
      [&] {
        TextEditor text(info);
        const std::string_view written = find_number(text.text(), "builddate");
        if (written.empty()) return;
        text.replace(written, std::to_string(context.clock.fix(static_cast<i64>(*parse_number(written)))));
        info = text.finish().loaded();
      });
}

// pacman stops looking for metadata at the first other entry.
std::optional<Refusal> sort_metadata_first(tar::Archive& archive, const Context& context) {
  return tar::sort_entries(archive, context.edits,
                           {.rank = [](const tar::Entry& entry) { return is_metadata(entry.name) ? 0 : 1; }});
}

}  // namespace

constinit const ListFormat arch_list{"arch-mtree", ListFormat::Kind::artifact,
                                     [](const Tree& tree, size_t entry, std::string_view name) {
                                       return name == ".MTREE" &&
                                              tree.find(join_path(directory_of(tree.name(entry)), ".PKGINFO"));
                                     },
                                     walk_mtree};

Handler arch_info_handler() {
  return make_handler<Blob>({
      .name = "arch-info",
      .sniff = [](const Head& head) { return head.role == info_role; },
      .read = [](const Blob& bytes, SizeBudget&) { return Blob(read_whole(bytes)); },
      .write = [](const Blob& info) { return info; },
      .passes = {{date_pass, always<fix_date>}},
      .forms = since_form_2,
  });
}

// .MTREE repeats the owners and modes, and pacman installs them as they are.
Flavor<tar::Archive> arch_package_flavor() {
  return {
      .name = "arch",
      .matches = is_arch_package,
      .last_passes = {{tar::order_pass, sort_metadata_first}},
      .skips = {tar::owner_pass, umask_pass, tar::order_pass},
      .forms = since_form_2,
  };
}

}  // namespace canon
