#include "verifier/causes/causes.h"

#include <fmt/core.h>

#include "formats/binary/elf/reader.h"
#include "normalizers/engine/registry.h"
#include "normalizers/shared/umask.h"
#include "support/text/text.h"
#include "verifier/causes/strings.h"

namespace canon {
namespace {

bool is_opt_in(std::string_view name) {
  const auto pass = std::ranges::find(all_passes(), name, &PassInfo::name);
  return pass != all_passes().end() && pass->effect == Effect::changes_behaviour;
}

bool is_umask_difference(const Field& a, const Field& b) {
  return a.pass == umask_pass.name &&
         UmaskRemover::could_explain(parse_number(a.value, 8).value_or(0), parse_number(b.value, 8).value_or(0));
}

}  // namespace

std::string usual_fix(Cause cause) {
  switch (cause) {
    case Cause::cpu_features:
      return "the build probably probes the builder's CPU; choose the instruction sets in its configuration";
    case Cause::toolchain: return "build with the same compiler version and flags";
    case Cause::dependencies:
      return "install the same build dependencies, and switch optional features on or off explicitly";
    case Cause::missing_file: return "look for a build step that depends on what is installed, or that failed quietly";
    case Cause::content: return "";
    case Cause::build_host: return "keep the builder's name, user and kernel version out of the output";
    case Cause::build_path:
      return "build in the same directory, or keep it out of the output (compilers take -ffile-prefix-map=$PWD=.)";
    case Cause::timestamp: return "take the date from SOURCE_DATE_EPOCH, or leave it out";
    case Cause::link_order: return "sort the list of objects that the linker gets";
    case Cause::member_order: return "sort the list of files that goes into the archive";
    case Cause::line_order: return "sort what the generator lists, with LC_ALL=C";
    case Cause::permissions: return "set modes and owners explicitly when installing";
    case Cause::stale_digest:
      return "regenerate the checksums after the files are final; `canon normalize --repair` recomputes those inside a "
             "file";
  }
  return "";
}

Finding explain_field(const FieldDifference& difference, const Notice* declined) {
  if (difference.a == nullptr || difference.b == nullptr) {
    return {Cause::missing_file, difference.a != nullptr ? "only in A" : "only in B", usual_fix(Cause::missing_file)};
  }
  const Field& a = *difference.a;
  const Field& b = *difference.b;
  Finding finding(a.cause, a.name + " differs", usual_fix(a.cause));
  const bool has_lines = contains(a.value, "\n") || contains(b.value, "\n");
  if (has_lines) {
    const auto as_lines = [](const std::string& value) {
      return Blob(value.empty() || value.ends_with('\n') ? value : value + "\n");
    };
    finding.evidence = explain_text(as_lines(a.value), as_lines(b.value)).evidence;
  } else {
    add_excerpts(finding, a.value, b.value);
  }
  if (const auto variable = a.cause == Cause::content ? explain_variable_text({{a.value, b.value}}) : std::nullopt) {
    finding.cause = variable->cause;
    finding.fix = variable->fix;
    finding.key = a.name;
  }
  if (a.cause == Cause::timestamp) finding.key = a.name;
  if (is_umask_difference(a, b))
    finding.fix = fmt::format("build with the same umask, or --enable {}", umask_pass.name);
  if (a.pass != umask_pass.name && is_opt_in(a.pass) && a.cause != Cause::member_order) {
    finding.fix += fmt::format("{}--enable {} takes it out", finding.fix.empty() ? "" : "; ", a.pass);
  }
  if (declined != nullptr) {
    finding.note(declined->reason);
    if (!declined->hint.empty()) finding.fix += fmt::format(" ({})", declined->hint);
  }
  return finding;
}

Finding explain_content(const Blob& a, const Blob& b, const std::function<std::vector<Region>()>& regions) {
  if (elf::has_magic(a.head(SELFMAG)) && elf::has_magic(b.head(SELFMAG))) {
    try {
      return explain_elf(a, b);
    } catch (const Malformed&) {
      return explain_bytes(a, b, {});
    }
  }
  if (is_text(a) && is_text(b)) return explain_text(a, b);
  if (std::optional<Finding> finding = explain_binary_strings(a, b)) return *finding;
  return explain_bytes(a, b, regions());
}

}  // namespace canon
