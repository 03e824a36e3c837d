// A wheel's RECORD: one CSV row "path,sha256=digest,size" for each file.
#include <fmt/core.h>

#include <unordered_map>

#include "normalizers/archive/zip/zip_passes.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon::zip {
namespace {

struct Row {
  std::string path;
  std::string_view written_path;
  std::string_view digest;  // with its name in front
  std::string_view size;
};

// Only the path can hold a comma or a quote.
std::optional<Row> parse_row(std::string_view line) {
  const size_t second = line.rfind(',');
  const size_t first = second == std::string_view::npos ? second : line.substr(0, second).rfind(',');
  if (std::ranges::count(line, '"') % 2 != 0) throw Unsupported("a name in its RECORD spans lines");
  if (first == std::string_view::npos) return std::nullopt;
  const std::string_view path = line.substr(0, first);
  return Row{path.starts_with('"') ? replace_all(path.substr(1, path.size() - 2), "\"\"", "\"") : std::string(path),
             path, line.substr(first + 1, second - first - 1), line.substr(second + 1)};
}

// Lines are edited and moved without their endings, so the endings stay as the file had them.
void edit_lines(Blob& file, const std::function<void(std::vector<std::string>&)>& edit) {
  if (file.size() > 256 * mib) throw Unsupported("the wheel's RECORD is larger than 256 MiB");
  const std::string text = file.str();
  const std::string_view body = without_byte_order_mark(text);
  const std::vector<std::string_view> whole_lines = split_lines(body);
  std::vector<std::string> lines;
  lines.reserve(whole_lines.size());
  for (const std::string_view line : whole_lines) lines.emplace_back(without_line_ending(line));
  edit(lines);
  std::string edited = text.substr(0, text.size() - body.size());
  for (size_t i = 0; i < lines.size(); ++i) {
    edited.append(lines[i]).append(whole_lines[i].substr(without_line_ending(whole_lines[i]).size()));
  }
  if (edited != text) file = Blob(std::move(edited));
}

void derive_row(std::string& line, const Row& row, const Blob& content, DerivedValues& derived) {
  std::string_view recorded = row.digest;
  const std::string_view hash_name = take_until(recorded, '=');
  const std::optional<Hash> hash = hash_named(hash_name);
  if (!hash) throw Unsupported(fmt::format("the wheel's RECORD uses the unknown digest {}", hash_name));
  const std::string& digest = derived.digest_of(*hash, content);
  const std::string size = row.size.empty() ? "" : std::to_string(content.size());
  const bool matches = take_until(recorded, '=') == base64url(digest) || row.digest.ends_with("=" + hex(digest));
  if (derived.needs_update(matches && row.size == size, [&] { return "RECORD does not match " + row.path; })) {
    line = fmt::format("{},{}={},{}", row.written_path, hash_name, base64url(digest), size);
  }
}

}  // namespace

std::optional<size_t> find_record(const Archive& archive) {
  std::optional<size_t> record;
  for (size_t i = 0; i < archive.entries.size(); ++i) {
    const std::string_view name = archive.entries[i].name;
    if (!name.ends_with(".dist-info/RECORD") || contains(directory_of(name), "/")) continue;
    if (record || !archive.entries[i].can_unpack()) return std::nullopt;
    record = i;
  }
  if (!record) return std::nullopt;
  const std::string marker = join_path(directory_of(archive.entries[*record].name), "WHEEL");
  return std::ranges::count(archive.entries, marker, &Entry::name) > 0 ? record : std::nullopt;
}

void sort_record(Zip& zip, const Context& context) {
  const std::optional<size_t> record = find_record(zip.archive);
  if (!record || find_content_signature(zip.archive, context.policy)) return;
  const std::string own_row = zip.archive.entries[*record].name + ",";
  edit_lines(zip.contents[*record].now, [&](std::vector<std::string>& lines) {
    std::ranges::sort(lines, {},
                      [&](std::string_view line) { return std::tuple(line.empty(), line.starts_with(own_row), line); });
  });
}

void derive_record(Zip& zip, DerivedValues& derived) {
  const std::optional<size_t> record = find_record(zip.archive);
  if (!record) return;
  std::unordered_map<std::string_view, const Blob*> files;
  std::vector<Blob> contents;
  for (size_t i = 0; i < zip.contents.size(); ++i) {
    if (i == *record || !zip.archive.entries[i].can_unpack()) continue;
    files[zip.archive.entries[i].name] = &zip.contents[i].now;
    contents.push_back(zip.contents[i].now);
  }
  derived.prepare(Hash::sha256, contents);
  edit_lines(zip.contents[*record].now, [&](std::vector<std::string>& lines) {
    for (std::string& line : lines) {
      const std::optional<Row> row = parse_row(line);
      const auto file = row && !row->digest.empty() ? files.find(row->path) : files.end();
      if (row && file != files.end()) derive_row(line, *row, *file->second, derived);
    }
  });
}

}  // namespace canon::zip
