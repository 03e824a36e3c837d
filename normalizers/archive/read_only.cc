// Containers whose members canon can read but not write. They count as their bytes. canon looks into them only to
// explain a difference, and to find lists of digests.
#include <sys/stat.h>

#include "formats/archive/libarchive.h"
#include "formats/archive/squashfs/squashfs.h"
#include "formats/codecs/stream.h"
#include "normalizers/engine/registry.h"
#include "normalizers/shared/entries.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon {
namespace {

using Entries = std::vector<libarchive::Entry>;
using libarchive::Kind;

template <Kind kind>
Entries read(const Blob& bytes, SizeBudget& budget) {
  Entries entries;
  libarchive::read(bytes, kind, &budget, [&](libarchive::Entry entry) {
    entry.name = kind == Kind::lz4 || kind == Kind::lzip ? "" : clean_path(entry.name.value_or("?"));
    entries.push_back(std::move(entry));
  });
  return entries;
}

Entries read_lzma(const Blob& bytes, SizeBudget& budget) {
  return {{"", "", std::nullopt, S_IFREG, 0, unpack(bytes, Codec::lzma, budget).content}};
}

Entries read_squashfs(const Blob& bytes, SizeBudget& budget) {
  return squashfs::list(squashfs::read(bytes, budget), &budget);
}

// CPack's installer is a shell script with a compressed tar behind it.
Entries read_cpack(const Blob& bytes, SizeBudget& /*budget*/) {
  const std::string head = bytes.head(mib);
  const size_t size = head.find("\n\x1F\x8B") + 1;
  require(size > 0, "the CPack installer has no archive behind its script");
  return {{"installer.sh", "", std::nullopt, S_IFREG, 0, bytes.slice(0, size)},
          {"files.tar.gz", "", std::nullopt, S_IFREG, 0, bytes.from(size)}};
}

Parts parts(Entries& entries, const Context& /*context*/) {
  Parts parts;
  for (libarchive::Entry& entry : entries)
    parts.list.push_back({*entry.name, &entry.content, Part::Use::normalize, entry.time, {}, false, entry.link});
  parts.rename = [](const Renames&) {};
  return parts;
}

Description describe(const Entries& entries, const Policy& /*policy*/) {
  Description description;
  for (const libarchive::Entry& entry : entries) description.members.push_back(*entry.name);
  description.member_fields = [&entries](size_t i) {
    const libarchive::Entry& entry = entries[i];
    Field time = time_field("time", entry.time, "");
    time.derived = true;  // No pass removes the times, so a report shows them only when nothing else differs.
    return std::vector{type_field(entry.mode, ""), mode_field(entry.mode), time, plain_field("target", entry.link)};
  };
  return description;
}

Handler read_only_handler(std::string_view name, bool (*sniff)(const Head&),
                          Entries (*read)(const Blob&, SizeBudget&)) {
  return make_handler<Entries>({.name = name,
                                .sniff = sniff,
                                .read = read,
                                .write = nullptr,
                                .passes = {},
                                .describe = describe,
                                .parts = parts});
}

template <Kind kind>
Handler libarchive_handler(std::string_view name) {
  return read_only_handler(
      name, [](const Head& head) { return libarchive::foreign_kind(head.file) == kind; }, read<kind>);
}

}  // namespace

Handler seven_zip_handler() { return libarchive_handler<Kind::seven_zip>("7z"); }
Handler cab_handler() { return libarchive_handler<Kind::cab>("cab"); }
Handler iso_files_handler() { return libarchive_handler<Kind::iso>("iso"); }
Handler lz4_handler() { return libarchive_handler<Kind::lz4>("lz4"); }
Handler lzip_handler() { return libarchive_handler<Kind::lzip>("lzip"); }

Handler squashfs_files_handler() {
  return read_only_handler("squashfs", [](const Head& head) { return squashfs::has_magic(head.bytes); }, read_squashfs);
}

Handler cpack_handler() {
  return read_only_handler(
      "cpack", [](const Head& head) { return head.bytes.starts_with("#!") && contains(head.bytes, "\ncpack_usage()"); },
      read_cpack);
}

// This format has no magic number.
Handler lzma_handler() {
  return read_only_handler("lzma", [](const Head& head) { return has_extension(head.name, ".lzma"); }, read_lzma);
}

}  // namespace canon
