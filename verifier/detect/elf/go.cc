// Go's build info, as `go version -m` prints it. Since Go 1.18, the section .go.buildinfo has a header of 32 bytes and
// two strings, each behind its length as a varint: the version of Go, and lines about modules and settings.
#include "verifier/detect/detect.h"
#include "verifier/detect/elf/rules.h"
#include "verifier/detect/elf/sets.h"
#include "verifier/scan/scanner.h"

namespace canon {
namespace {

struct BuildInfo {
  std::string_view version;
  std::string_view lines;
};

std::string_view take_string(Cursor& cursor) {
  u64 size = 0;
  for (unsigned shift = 0; shift < 35; shift += 7) {
    const u8 byte = cursor.next<u8>();
    size |= u64{byte & 0x7FU} << shift;
    if (byte < 0x80) break;
  }
  return cursor.take(size);
}

std::optional<BuildInfo> read_build_info(const elf::Reader& file) {
  constexpr u8 inline_strings = 2;
  const elf::Section* section = file.find(".go.buildinfo");
  if (section == nullptr || !section->has_bytes()) return std::nullopt;
  Cursor cursor(file.bytes(*section), "Go's build info");
  const std::string_view header = cursor.take(32);
  if (!header.starts_with("\xFF Go buildinf:") || (load<u8>(header, 15) & inline_strings) == 0) return std::nullopt;
  const std::string_view version = take_string(cursor);
  return BuildInfo{version, take_string(cursor)};
}

// The scanners account for the dates, paths and commits in these lines when the section is compared as data.
Words lines_of(const BuildInfo& info, std::initializer_list<std::string_view> kinds) {
  Words found;
  for (std::string_view line : split(info.lines, '\n')) {
    const std::string_view kind = take_until(line, '\t');
    if (!is_one_of(kind, kinds)) continue;
    found.insert(kind == "build" ? masked(line, scan(line, Medium::binary))
                                 : replace_all(line.substr(0, line.find("\th1:")), "\t", " "));
  }
  return found;
}

Finding about_go(std::string_view rule, Cause cause, std::string summary) {
  Finding finding(rule, cause, std::move(summary));
  finding.tool = "Go";
  finding.reach = Reach::file;
  return finding;
}

}  // namespace

Findings find_go_settings(const ElfPair& pair) {
  const std::optional<BuildInfo> a = read_build_info(pair.a.file);
  const std::optional<BuildInfo> b = read_build_info(pair.b.file);
  if (!a || !b) return {};
  Findings findings = if_differing(about_go("go.version", Cause::toolchain, "another version of Go made it"),
                                   {std::string(a->version)}, {std::string(b->version)});
  append(findings, if_differing(about_go("go.modules", Cause::dependencies, "other Go modules are linked in"),
                                lines_of(*a, {"dep", "=>"}), lines_of(*b, {"dep", "=>"})));
  if (a->version != b->version) return findings;  // Versions differ in what they record.
  Words x = lines_of(*a, {"build"});
  Words y = lines_of(*b, {"build"});
  const auto is_about_vcs = [](const std::string& line) { return line.starts_with("vcs"); };
  if (std::ranges::any_of(x, is_about_vcs) != std::ranges::any_of(y, is_about_vcs)) {
    findings.push_back(
        about_go("go.vcs", Cause::vcs_state, "only one of the two was built in a checkout, and records its state"));
    std::erase_if(x, is_about_vcs);
    std::erase_if(y, is_about_vcs);
  }
  append(findings,
         if_differing(about_go("go.settings", Cause::toolchain, "it was built with other settings"), x, y, " "));
  return findings;
}

}  // namespace canon
