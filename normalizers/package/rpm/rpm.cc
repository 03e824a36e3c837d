// rpm packages, binary and source, of the formats v4 and v6.
#include <sys/stat.h>

#include "formats/archive/libarchive.h"
#include "normalizers/engine/registry.h"
#include "normalizers/package/rpm/arrays.h"
#include "normalizers/package/rpm/facts.h"
#include "normalizers/package/rpm/rpm_passes.h"
#include "normalizers/shared/entries.h"
#include "normalizers/shared/entry_view.h"
#include "normalizers/shared/umask.h"
#include "support/text/regex.h"
#include "support/text/text.h"

namespace canon::rpm {
namespace {

constexpr u64 reserve_size = 4128;  // as rpmbuild leaves for signatures

Protections protections(const Rpm& package) {
  if (!package.header.has(RPMTAG_FILESIGNATURES) &&
      std::ranges::none_of(signature_tags, [&](rpmTagVal tag) { return package.signature.has(tag); }))
    return {};
  return {{.reason = "the package is signed", .can_be_dropped = true, .binds_compare = true}};
}

std::optional<Refusal> decline(const Rpm& package, const Policy& policy) {
  if (only_form_1.contains(policy.form) && has_surplus_elements(package.header))
    return Refusal{"form 1 does not cover a FILEDEPENDSX that is longer than the file list", {}};
  return find_rpm_fault(package);
}

std::optional<i64> changelog_date(const Rpm& package) {
  const std::optional<u64> time = package.header.number(RPMTAG_CHANGELOGTIME);
  return time && *time <= UINT32_MAX ? std::optional(static_cast<i64>(*time)) : std::nullopt;
}

// rpm installs files as the header describes them. The payload repeats their modes and owners, and has their data.
class Files final : public EntryView {
 public:
  explicit Files(Package& package)
      : package_(package), header_(package.header), paths_(file_paths(header_)), entries_(entries_by_file(package)) {}

  size_t size() const override { return paths_.size(); }
  std::string path(size_t file) const override { return paths_[file]; }
  u64 mode(size_t file) const override { return header_.numbers(RPMTAG_FILEMODES)[file]; }
  void set_mode(size_t file, u64 mode) override {
    u64& recorded = header_.numbers(RPMTAG_FILEMODES)[file];
    if (entries_[file] != nullptr && entries_[file]->mode == recorded) entries_[file]->mode = mode;
    recorded = mode;
  }
  std::optional<std::string> owner(size_t file) const override {
    const cpio::Entry* entry = entries_[file];
    return fmt::format("{}:{} {}:{}", text(RPMTAG_FILEUSERNAME, file), text(RPMTAG_FILEGROUPNAME, file),
                       entry != nullptr ? entry->uid : 0, entry != nullptr ? entry->gid : 0);
  }
  void give_to_root(size_t file) override {
    for (const rpmTagVal tag : {RPMTAG_FILEUSERNAME, RPMTAG_FILEGROUPNAME}) {
      if (!header_.strings(tag).empty()) header_.strings(tag)[file] = "root";
    }
    if (entries_[file] != nullptr) entries_[file]->uid = entries_[file]->gid = 0;
  }
  i64 mtime(size_t file) const override {
    const std::span<const u64> times = header_.numbers(RPMTAG_FILEMTIMES);
    return static_cast<i64>(times.empty() ? 0 : times[file]);
  }
  u64 payload_mtime(size_t file) const {
    return entries_[file] != nullptr && entries_[file]->dialect != cpio::Dialect::stripped ? entries_[file]->time : 0;
  }
  std::string link_target(size_t file) const override { return text(RPMTAG_FILELINKTOS, file); }
  Blob* content(size_t file) override {
    return entries_[file] != nullptr && S_ISREG(mode(file)) ? &entries_[file]->data : nullptr;
  }
  // A source package's files are what upstream released, and others know their digests.
  Part::Use use(size_t /*file*/) const override {
    return package_.is_source() ? Part::Use::covered_by_signature : Part::Use::normalize;
  }
  std::vector<size_t> data_owners() const override { return find_data_owners(header_); }

 private:
  std::string text(rpmTagVal tag, size_t file) const {
    return header_.strings(tag).empty() ? "" : header_.strings(tag)[file];
  }

  Package& package_;
  Header& header_;
  std::vector<std::string> paths_;
  std::vector<cpio::Entry*> entries_;
};

Parts parts(Rpm& package, const Context& context) {
  if (context.policy.enables(build_id_pass.name)) package.build_ids = read_build_ids(package);
  Files files(package);
  package.is_normalized.assign(files.size(), false);
  return {.list = list_parts(files, context, time_pass),
          .lists_build_ids = std::ranges::count(package.header.strings(RPMTAG_PROVIDENAME), provided_id) > 0,
          .mark_normalized = [&package](size_t file) { package.is_normalized[file] = true; },
          .rename = [&package](const Renames& renames) { rename_files(package, renames); },
          .find_id_obstacle = [&package] { return find_id_obstacle(package); },
          .labels_build_ids = true};
}

void erase_tags(Header& header, std::span<const rpmTagVal> tags, Edits& edits, const Edits::Field& field) {
  track_tags(header, tags, edits, field, [&] {
    for (const rpmTagVal tag : tags) header.tags.erase(tag);
  });
}

void drop_signatures(Package& package, Edits& edits) {
  erase_tags(package.signature, signature_tags, edits, {"signature", signature_remark});
  erase_tags(package.header, Tags{RPMTAG_FILESIGNATURES, RPMTAG_FILESIGNATURELENGTH}, edits,
             {"file signatures", signature_remark});
}

void drop_file_classes(Package& package, Edits& edits) {
  erase_tags(package.header, Tags{RPMTAG_CLASSDICT, RPMTAG_FILECLASS}, edits, "Classdict");
}

void drop_source_id(Package& package, Edits& edits) {
  erase_tags(package.header, Tags{source_id_tag}, edits, "Sourcepkgid");
}

void drop_rpm_version(Package& package, Edits& edits) {
  erase_tags(package.header, Tags{RPMTAG_RPMVERSION}, edits, "Rpmversion");
}

void fix_time(u64& time, const Clock& clock) { time = static_cast<u64>(clock.fix(static_cast<i64>(time))); }

void fix_build_time(Package& package, const Context& context) {
  track_tags(package.header, Tags{RPMTAG_BUILDTIME}, context.edits, "Buildtime", [&] {
    for (u64& time : package.header.numbers(RPMTAG_BUILDTIME)) fix_time(time, context.clock);
  });
}

void fix_file_times(Package& package, const Context& context) {
  const Files files(package);
  files.track(
      context.edits, "time", [&](size_t i) { return Edits::Value(files.mtime(i), files.payload_mtime(i)); },
      [&] {
        for (u64& time : package.header.numbers(RPMTAG_FILEMTIMES)) fix_time(time, context.clock);
        for (cpio::Entry& entry : package.payload.entries) fix_time(entry.time, context.clock);
      });
}

void fix_build_host(Package& package, Edits& edits) {
  track_tags(package.header, Tags{RPMTAG_BUILDHOST, RPMTAG_COOKIE}, edits, "Buildhost", [&] {
    for (std::string& host : package.header.strings(RPMTAG_BUILDHOST)) host = "reproducible";
    package.header.tags.erase(RPMTAG_COOKIE);
  });
}

void fix_build_path(Package& package, Edits& edits) {
  static const Regex top_directory(R"(/[^\s'"=:;]*/(BUILD|BUILDROOT|SOURCES|SPECS)\b)");
  static const Regex mapped_directory(R"((-f(?:file|debug|macro)-prefix-map=)/[^\s'"=]*=)");
  const Tags tags{RPMTAG_OPTFLAGS, spec_tag};
  track_tags(package.header, tags, edits, "build directory", [&] {
    for (const rpmTagVal tag : tags) {
      for (std::string& text : package.header.strings(tag)) {
        top_directory.replace_all(text, R"(/build/\1)");
        mapped_directory.replace_all(text, R"(\1/build=)");
      }
    }
  });
}

void reset_source_owners(Package& package, Edits& edits) {
  if (!package.is_source()) return;
  Files files(package);
  give_all_to_root(files, edits);
}

void remove_files_umask(Package& package, Edits& edits) {
  Files files(package);
  remove_umask(files, edits);
}

template <auto edit>
void edit_release(Package& package, Edits& edits) {
  track_tags(package.header, Tags{RPMTAG_RELEASE, RPMTAG_SOURCERPM}, edits, "Release", [&] { edit(package); });
}

template <auto edit>
std::optional<Refusal> edit_build_ids(Rpm& package, const Context& context) {
  std::optional<Refusal> refusal;
  context.edits.track("build-id", [&] { return named_build_ids(package); }, [&] { refusal = edit(package); });
  return refusal;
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
void fix_lead_os(Package& package, Edits& edits) {
  constexpr size_t lead_os = 76;
  edits.track(
      "lead", [&] { return Edits::Value(load<u16>(package.lead, lead_os)); },
      [&] { store<u16>(package.lead, lead_os, is_v6(package) ? 0 : 1, big); });
}

void choose_encoding(Package& package, const Context& context) {
  constexpr size_t lead_architecture = 8;
  context.edits.reencode("compression",
                         Edits::Value(describe_encoding(package.stream), package.header.text(RPMTAG_PAYLOADFLAGS)));
  context.edits.reencode("lead", Edits::Value(load<u16>(package.lead, lead_architecture)));
  store<u16>(package.lead, lead_architecture, 0);
  reset_reserve(package);
  package.signature.original_bytes = package.header.original_bytes = package.payload.original_bytes = {};
  Header& header = package.header;
  Encoding& encoding = package.stream.encoding;
  package.stream.packed.reset();
  if (context.policy.stores()) {
    encoding.codec = Codec::none;
    for (const rpmTagVal tag : {RPMTAG_PAYLOADCOMPRESSOR, RPMTAG_PAYLOADFLAGS}) header.tags.erase(tag);
    return drop_codec_requirement(header);
  }
  if (encoding.codec == Codec::none) return;
  const std::string flags = header.text(RPMTAG_PAYLOADFLAGS);  // such as "19T4": level 19, on four threads
  const std::optional<u64> own =
      parse_number(flags.substr(0, std::min<size_t>(flags.find_first_not_of("0123456789"), 2)));
  encoding.level = context.policy.level_or(own ? static_cast<int>(*own) : default_level(encoding.codec));
  for (std::string& text : header.strings(RPMTAG_PAYLOADFLAGS)) text = std::to_string(encoding.level.value_or(0));
}

void confirm_payload(const Package& package) { cpio::confirm_listing(package.payload, package.stream.content); }

// Unpacking the output again would cost too much, so the payload is checked as it went into the compressor.
void confirm(const Rpm& package, const Blob& input, const Blob& output) {
  libarchive::confirm_or_decline([&] { confirm_payload(package); },
                                 [&] { confirm_payload(rpm::read(input, SizeBudget::unlimited())); });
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
      .read = [](const Blob& bytes, SizeBudget& budget) { return Rpm{rpm::read(bytes, budget)}; },
      .write = [](const Rpm& package) { return rpm::write(package); },
      .passes = {{signature_pass, always<drop_signatures>},
                 {class_pass, always<refresh_file_classes>},
                 {no_class_pass, always<drop_file_classes>},
                 {build_id_pass.in(only_form_1), edit_build_ids<forget_build_id_links>},
                 {build_id_pass.in(since_form_2), edit_build_ids<label_build_ids>},
                 {build_time_pass, always<fix_build_time>},
                 {build_host_pass, always<fix_build_host>},
                 {build_path_pass, always<fix_build_path>},
                 {time_pass, always<fix_file_times>},
                 {source_id_pass, always<drop_source_id>},
                 {source_owner_pass, always<reset_source_owners>},
                 {version_pass, always<drop_rpm_version>},
                 {release_pass.in(since_form_2), always<edit_release<forget_source_release>>},
                 {release_pass, always<edit_release<forget_own_release>>},
                 {umask_pass, always<remove_files_umask>},
                 {encoding_pass.in(since_form_2), always<fix_lead_os>},
                 {encoding_pass, always<choose_encoding>}},
      .describe = [](const Rpm& package, const Policy& policy) { return describe(package, policy); },
      .protections = protections,
      .decline = decline,
      .own_date = changelog_date,
      .parts = parts,
      .derive = [](Rpm& package, DerivedValues& derived) { derive(package, derived); },
      .confirm = confirm,
      .facts = read_facts,
  });
}
