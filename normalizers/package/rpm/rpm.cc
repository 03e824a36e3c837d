// rpm packages, binary and source, of the formats v4 and v6.
#include <sys/stat.h>

#include "normalizers/engine/registry.h"
#include "normalizers/package/rpm/arrays.h"
#include "normalizers/package/rpm/rpm_passes.h"
#include "normalizers/shared/entries.h"
#include "normalizers/shared/umask.h"
#include "support/text/regex.h"
#include "support/text/text.h"

namespace canon::rpm {
namespace {

constexpr u64 reserve_size = 4128;  // as rpmbuild leaves for signatures

bool is_signed(const Package& package) {
  return package.header.has(RPMTAG_FILESIGNATURES) ||
         std::ranges::any_of(signature_tags, [&](rpmTagVal tag) { return package.signature.has(tag); });
}

std::optional<Refusal> decline(const Rpm& package, const Policy& policy) {
  if (only_form_1.contains(policy.form) && has_surplus_elements(package.header))
    return Refusal{"form 1 does not cover a FILEDEPENDSX that is longer than the file list", {}};
  if (is_signed(package) && !policy.enables(signature_pass.name))
    return Refusal{"the package is signed", "--enable signature drops the signature"};
  return find_rpm_fault(package);
}

std::optional<i64> changelog_date(const Rpm& package) {
  const std::optional<u64> time = package.header.number(RPMTAG_CHANGELOGTIME);
  return time && *time <= UINT32_MAX ? std::optional(static_cast<i64>(*time)) : std::nullopt;
}

// A source package's files are what upstream released, and others know their digests.
Parts parts(Rpm& package, const Context& context) {
  if (context.policy.enables(build_id_pass.name)) package.build_ids = read_build_ids(package);
  const Header& header = package.header;
  const std::vector<cpio::Entry*> entries = entries_by_file(package);
  const std::span<const u64> times = header.numbers(RPMTAG_FILEMTIMES);
  const std::span<const std::string> targets = header.strings(RPMTAG_FILELINKTOS);
  Parts parts{{}, std::ranges::count(header.strings(RPMTAG_PROVIDENAME), "debuginfo(build-id)") > 0};
  for (std::string& path : file_paths(header)) {
    const size_t i = parts.list.size();
    const bool has_data = entries[i] != nullptr && S_ISREG(header.numbers(RPMTAG_FILEMODES)[i]);
    const auto time = static_cast<i64>(times.empty() ? 0 : times[i]);
    parts.list.push_back({std::move(path), has_data ? &entries[i]->data : nullptr,
                          package.is_source() ? Part::Use::covered_by_signature : Part::Use::normalize, time,
                          context.time_after(time_pass.name, time), false, i < targets.size() ? targets[i] : ""});
  }
  share_hard_links(parts.list, find_data_owners(header));
  return parts;
}

void drop_signatures(Package& package) {
  for (const rpmTagVal tag : signature_tags) package.signature.tags.erase(tag);
  for (const rpmTagVal tag : {RPMTAG_FILESIGNATURES, RPMTAG_FILESIGNATURELENGTH}) package.header.tags.erase(tag);
}

void fix_time(u64& time, const Clock& clock) { time = static_cast<u64>(clock.fix(static_cast<i64>(time))); }

void fix_build_time(Package& package, const Context& context) {
  for (u64& time : package.header.numbers(RPMTAG_BUILDTIME)) fix_time(time, context.clock);
}

void fix_file_times(Package& package, const Context& context) {
  for (u64& time : package.header.numbers(RPMTAG_FILEMTIMES)) fix_time(time, context.clock);
  for (cpio::Entry& entry : package.payload.entries) fix_time(entry.time, context.clock);
}

void fix_build_host(Package& package) {
  for (std::string& host : package.header.strings(RPMTAG_BUILDHOST)) host = "reproducible";
  package.header.tags.erase(RPMTAG_COOKIE);
}

void fix_build_path(Package& package) {
  static const Regex top_directory(R"(/[^\s'"=:;]*/(BUILD|BUILDROOT|SOURCES|SPECS)\b)");
  static const Regex mapped_directory(R"((-f(?:file|debug|macro)-prefix-map=)/[^\s'"=]*=)");
  for (const rpmTagVal tag : {rpmTagVal{RPMTAG_OPTFLAGS}, spec_tag}) {
    for (std::string& text : package.header.strings(tag)) {
      top_directory.replace_all(text, R"(/build/\1)");
      mapped_directory.replace_all(text, R"(\1/build=)");
    }
  }
}

void reset_source_owners(Package& package) {
  if (!package.is_source()) return;
  for (const rpmTagVal tag : {RPMTAG_FILEUSERNAME, RPMTAG_FILEGROUPNAME})
    std::ranges::fill(package.header.strings(tag), "root");
  for (cpio::Entry& entry : package.payload.entries) entry.uid = entry.gid = 0;
}

void remove_umask(Package& package) {
  UmaskRemover umask;
  const std::span<u64> modes = package.header.numbers(RPMTAG_FILEMODES);
  for (const u64 mode : modes) umask.observe(mode);
  for (u64& mode : modes) mode = umask.fix(mode);
  for (cpio::Entry& entry : package.payload.entries) entry.mode = umask.fix(entry.mode);
}

template <rpmTagVal... tags>
void drop_tags(Package& package) {
  (package.header.tags.erase(tags), ...);
}

bool is_v6(const Package& package) {
  constexpr rpmTagVal format_tag = 5114;
  return package.header.number(format_tag) >= 6U;
}

void reset_reserve(Package& package) {
  Value& reserve = package.signature.tags[is_v6(package) ? v6_reserve_tag : reserve_tag];
  if (reserve.numbers.empty() && std::ranges::all_of(reserve.strings, all_zero))
    reserve = {RPM_BIN_TYPE, {}, {std::string(reserve_size, '\0')}};
}

void drop_codec_requirement(Header& header) {
  const std::span<const std::string> names = header.strings(RPMTAG_REQUIRENAME);
  const size_t count = names.size();
  std::vector<size_t> kept;
  std::vector<u64> new_index;
  for (size_t i = 0; i < count; ++i) {
    new_index.push_back(kept.size());
    if (!is_codec_requirement(names[i])) kept.push_back(i);
  }
  for (const rpmTagVal tag : {RPMTAG_REQUIRENAME, RPMTAG_REQUIREFLAGS, RPMTAG_REQUIREVERSION}) {
    if (header.has(tag) && header.tags.at(tag).size() == count) select(header.tags.at(tag), kept);
  }
  renumber_dependencies(header, 'R', new_index);
}

// rpm 4 writes 1 there and rpm 6 writes 0, and neither reads it. Each format gets the number that it usually has, so
// that normalizing does not change the form 1 digest of most packages.
void fix_lead_os(Package& package) {
  constexpr size_t lead_os = 76;
  store<u16>(package.lead, lead_os, is_v6(package) ? 0 : 1, big);
}

void choose_encoding(Package& package, const Context& context) {
  constexpr size_t lead_architecture = 8;
  store<u16>(package.lead, lead_architecture, 0);
  reset_reserve(package);
  package.signature.original_bytes = package.header.original_bytes = package.payload.original_bytes = {};
  Header& header = package.header;
  Encoding& encoding = package.stream.encoding;
  package.stream.packed.reset();
  if (context.policy.stores()) {
    encoding.codec = Codec::none;
    drop_tags<RPMTAG_PAYLOADCOMPRESSOR, RPMTAG_PAYLOADFLAGS>(package);
    return drop_codec_requirement(header);
  }
  if (encoding.codec == Codec::none) return;
  const std::string flags = header.text(RPMTAG_PAYLOADFLAGS);  // such as "19T4": level 19, on four threads
  const std::optional<u64> own =
      parse_number(flags.substr(0, std::min<size_t>(flags.find_first_not_of("0123456789"), 2)));
  encoding.level = context.policy.level_or(own ? static_cast<int>(*own) : default_level(encoding.codec));
  for (std::string& text : header.strings(RPMTAG_PAYLOADFLAGS)) text = std::to_string(encoding.level.value_or(0));
}

// Unpacking the output again would cost too much, so the payload is checked as it went into the compressor.
void confirm(const Rpm& package, const Blob& /*input*/, const Blob& output) {
  cpio::confirm_listing(package.payload, package.stream.content);
  const Blob end = Blob::join({write(package.header), pack(package.stream)});
  if (output.size() < end.size() || output.from(output.size() - end.size()) != end)
    throw Bug("the result does not end with the header and the payload");
}

}  // namespace
}  // namespace canon::rpm

canon::Handler canon::rpm_handler() {
  using namespace rpm;
  return make_handler<Rpm>({
      .name = "rpm",
      .sniff = [](const Head& head) { return has_magic(head.bytes); },
      .read = [](const Blob& bytes, SizeBudget& budget) { return Rpm{rpm::read(bytes, budget), {}}; },
      .write = [](const Rpm& package) { return rpm::write(package); },
      .passes = {{signature_pass, always<drop_signatures>},
                 {class_pass, always<refresh_file_classes>},
                 {no_class_pass, always<drop_tags<RPMTAG_CLASSDICT, RPMTAG_FILECLASS>>},
                 {build_id_pass.in(only_form_1), forget_build_id_links},
                 {build_id_pass.in(since_form_2), label_build_ids},
                 {build_time_pass, always<fix_build_time>},
                 {build_host_pass, always<fix_build_host>},
                 {build_path_pass, always<fix_build_path>},
                 {time_pass, always<fix_file_times>},
                 {source_id_pass, always<drop_tags<source_id_tag>>},
                 {source_owner_pass, always<reset_source_owners>},
                 {version_pass, always<drop_tags<RPMTAG_RPMVERSION>>},
                 {release_pass.in(since_form_2), always<forget_source_release>},
                 {release_pass, always<forget_own_release>},
                 {umask_pass, always<remove_umask>},
                 {encoding_pass.in(since_form_2), always<fix_lead_os>},
                 {encoding_pass, always<choose_encoding>}},
      .describe = [](const Rpm& package, const Policy& policy) { return describe(package, policy); },
      .decline = decline,
      .own_date = changelog_date,
      .parts = parts,
      .derive = [](Rpm& package, DerivedValues& derived) { derive(package, derived); },
      .confirm = confirm,
  });
}
