#include "verifier/audit/contents.h"

#include "formats/binary/elf/packed_section.h"
#include "formats/binary/elf/reader.h"
#include "support/text/path.h"
#include "support/text/text.h"
#include "verifier/detect/detect.h"
#include "verifier/detect/text.h"
#include "verifier/tools/tools.h"

namespace canon {
namespace {

using namespace std::string_view_literals;

constexpr auto compressed_formats = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"Rar!\x1A\x07"sv, "RAR archives"},
    {"xar!\0"sv, "xar archives"},
    {"\x89LZO\0"sv, "lzop files"},
    {"\x1F\x9D"sv, ".Z files"},
    {"ITSF\3\0"sv, "compiled help files"},
    {"%PDF-"sv, "the compressed streams of a PDF"},
});

std::string why_unreadable(std::string_view name, std::string_view head) {
  std::string_view what = has_extension(name, ".br") ? "Brotli files" : "";
  for (const auto& [magic, format] : compressed_formats) {
    if (head.starts_with(magic)) what = format;
  }
  return what.empty() ? "" : fmt::format("canon does not unpack {}", what);
}

Findings search_elf(std::string_view name, const Blob& content, const TraceFinder& finder) {
  const elf::Reader file(content);
  Findings findings;
  u64 end = 0;
  for (const elf::Section& section : file.sections()) {
    if (!section.has_bytes()) continue;
    end = std::max(end, section.header.sh_offset + section.header.sh_size);
    const std::string_view debug_part = elf::dwarf_name(section);
    // Code, and the tables of DWARF, are most of a file and hold no strings.
    if (section.name == ".text" || !is_one_of(debug_part, {"", "str", "line_str", "line", "info", "str.dwo"})) continue;
    const Blob bytes = debug_part.empty() ? file.content(section) : elf::unpack_section(file, section);
    for (Finding& finding :
         finder.find(name, bytes, Medium::binary, debug_part.empty() ? section.name : "debug info")) {
      if (finding.rule == "text.path" && section.name == ".dynstr") {
        finding.fix = "give RUNPATH relative to $ORIGIN; in CMake, set CMAKE_BUILD_RPATH_USE_ORIGIN";
      } else if (finding.rule == "text.path" && !debug_part.empty()) {
        finding.fix = "compile with -ffile-prefix-map=$PWD=., or take it out after the build with --map-path";
      }
      findings.push_back(std::move(finding));
    }
  }
  append(findings, finder.find(name, content.from(end), Medium::binary));
  ValueFindings merged;
  merged.add(std::move(findings));
  return merged.take();
}

Findings search_encoded(std::string_view name, const Blob& content, const TraceFinder& finder) {
  const std::string head = content.head(64);
  if (elf::has_magic(head)) return search_elf(name, content, finder);
  if (has_extension(name, ".rdb")) return finder.find(name, unpack_r_database(content), Medium::binary);
  if (const std::optional<Blob> text = decode_utf16(content)) return finder.find(name, *text, Medium::text);
  return finder.find(name, content, is_text(content) ? Medium::text : Medium::binary);
}

}  // namespace

Searched search_file(std::string_view name, const Blob& content, const TraceFinder& finder) {
  Searched result{{}, why_unreadable(name, content.head(16))};
  std::optional<Findings> found = if_readable([&] { return search_encoded(name, content, finder); });
  result.findings = found ? std::move(*found) : finder.find(name, content, Medium::binary);
  if (!result.findings.empty()) name_tools(result.findings, name, content);
  return result;
}

}  // namespace canon
