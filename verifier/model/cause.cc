#include "verifier/model/cause.h"

#include <algorithm>
#include <array>

namespace canon {
namespace {

struct Row {
  Cause cause;
  std::string_view name;
  std::string_view fix;
};

constexpr auto rows = std::to_array<Row>({
    {Cause::cpu_features, "cpu-features",
     "the build probably probes the builder's CPU; choose the instruction sets in its configuration"},
    {Cause::toolchain, "toolchain", "build with the same versions of the tools, and with the same flags"},
    {Cause::version, "version", "build the same version of the package"},
    {Cause::dependencies, "dependencies",
     "install the same build dependencies, and switch optional features on or off explicitly"},
    {Cause::missing_file, "missing-file",
     "look for a build step that depends on what is installed, or that failed quietly"},
    {Cause::content, "content", ""},
    {Cause::vcs_state, "vcs-state",
     "build from a clean checkout of the same commit, or keep its state out of the output"},
    {Cause::build_host, "build-host", "keep the builder's name, user and kernel version out of the output"},
    {Cause::environment, "environment", "set this value in the build's configuration, or keep it out of the output"},
    {Cause::build_path, "build-path", "build in the same directory, or keep it out of the output"},
    {Cause::timestamp, "timestamp", "take the date from SOURCE_DATE_EPOCH, or leave it out"},
    {Cause::timezone, "timezone", "build with TZ=UTC, or print the time in UTC"},
    {Cause::locale, "locale", "build with LC_ALL=C.UTF-8"},
    {Cause::random, "random", "give the generator a fixed seed or name, or derive the value from the content"},
    {Cause::address, "address", "print the object's name or value, and not its address"},
    {Cause::uninitialized, "uninitialized",
     "fill each buffer with zeros before it is written; valgrind finds the place in the tool that wrote it"},
    {Cause::renamed_file, "renamed-file", "derive the file's name from its content, or from a relative path"},
    {Cause::link_order, "link-order", "sort the objects that the linker gets, and what generated sources list"},
    {Cause::member_order, "member-order", "sort the list of files that goes into the archive"},
    {Cause::line_order, "line-order", "sort what the generator lists, with LC_ALL=C"},
    {Cause::item_order, "item-order", "sort the items before they are written"},
    {Cause::line_endings, "line-endings",
     "check out and write the file with LF, for example by eol=lf in .gitattributes"},
    {Cause::permissions, "permissions", "set modes and owners explicitly when installing"},
    {Cause::stale_digest, "stale-digest",
     "regenerate the checksums after the files are final; `canon normalize --repair` recomputes those inside a file"},
    {Cause::noise, "noise", "run `canon normalize` at the end of the build"},
});

const Row& row_of(Cause cause) { return *std::ranges::find(rows, cause, &Row::cause); }

}  // namespace

std::string_view cause_name(Cause cause) { return row_of(cause).name; }
std::string_view usual_fix(Cause cause) { return row_of(cause).fix; }

std::optional<Cause> cause_named(std::string_view name) {
  const auto* row = std::ranges::find(rows, name, &Row::name);
  return row == rows.end() ? std::nullopt : std::optional(row->cause);
}

}  // namespace canon
