// A wheel is a zip with its metadata in NAME.dist-info/. The RECORD there has the digest and size of each file.
#include <fmt/core.h>

#include <numeric>
#include <unordered_map>

#include "formats/package/wheel_record.h"
#include "normalizers/archive/zip/zip_passes.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon::zip {
namespace {

constexpr PassInfo record_pass{"wheel.record", "sort the rows of a wheel's RECORD"};

using wheel::parse_row;
using wheel::Row;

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
  if (!record || context.parts_are_signed) return;
  const std::string own_row = zip.archive.entries[*record].name + ",";
  edit_lines(zip.contents[*record].now, [&](std::vector<std::string>& lines) {
    std::vector<size_t> order(lines.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](size_t i) {
      const std::string_view line = lines[i];
      return std::tuple(line.empty(), line.starts_with(own_row), line);
    });
    context.edits.reorder("RECORD's rows", order, [&](size_t i) { return lines[i].substr(0, lines[i].find(',')); });
    permute(lines, order);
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

// Installers expect the metadata last, and RECORD at its end.
void rank_metadata(Zip& zip) {
  const std::optional<size_t> record = find_record(zip.archive);
  if (!record) return;
  const std::string_view metadata = directory_of(zip.archive.entries[*record].name);
  for (size_t i = 0; i < zip.contents.size(); ++i) {
    if (is_inside(clean_path(zip.archive.entries[i].name), metadata)) zip.contents[i].rank = i == *record ? 2 : 1;
  }
}

// RECORD is a derived value, not a file of its own.
void hide_record(Zip& zip, const Context& context, Parts& parts) {
  const size_t record = *find_record(zip.archive);
  parts.list[record].content = nullptr;
  zip.contents[record].is_normalized = !context.parts_are_signed;
  zip.contents[record].keeps_method = true;
}

void describe_record(const Zip& zip, Description& description) {
  if (const std::optional<size_t> record = find_record(zip.archive))
    description.fields.push_back(derived_field("RECORD", fingerprint(zip.contents[*record].now), record_pass.name));
}

}  // namespace
}  // namespace canon::zip

canon::Flavor<canon::zip::Zip> canon::wheel_flavor() {
  using namespace zip;
  return {
      .name = "wheel",
      .matches = [](const Zip& doc, const Origin&) { return find_record(doc.archive).has_value(); },
      .passes = {{record_pass, always<sort_record>}, {order_pass, always<rank_metadata>}},
      .adjust_parts = hide_record,
      .derive = derive_record,
      .describe = describe_record,
  };
}
