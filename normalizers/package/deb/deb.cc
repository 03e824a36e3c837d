#include "formats/package/deb.h"

#include <fmt/core.h>

#include "formats/archive/libarchive.h"
#include "formats/package/deb822.h"
#include "normalizers/archive/tar.h"
#include "normalizers/engine/registry.h"
#include "normalizers/package/deb/build_ids.h"
#include "normalizers/package/deb/control.h"
#include "normalizers/package/deb/faults.h"
#include "normalizers/shared/umask.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon {
namespace {

constexpr PassInfo time_pass{"deb.mtime", "set the times of members and files to the epoch"};
constexpr PassInfo order_pass{"deb.order", "sort files and md5sums as dpkg-deb and debhelper do"};
constexpr PassInfo encoding_pass{"deb.encoding", "write headers and compress as dpkg-deb does"};
constexpr tar::PassNames tar_passes{time_pass.name, "", order_pass.name};
constexpr std::string_view control_directory = "DEBIAN";

struct Deb : deb::Package {
  std::optional<i64> size_margin;
  std::vector<std::string> build_ids;

  auto tarballs() { return std::array{&control, &data}; }
  auto tarballs() const { return std::array{&control, &data}; }
};

Deb read(const Blob& bytes, SizeBudget& budget) {
  Deb doc{deb::read(bytes, budget), {}, {}};
  doc.size_margin = deb::installed_size_margin(doc);
  return doc;
}

bool is_signature(const ar::Member& member) { return member.name.starts_with("_gpg"); }

Protections protections(const Deb& doc) {
  const auto* wrapper = std::get_if<ar::Archive>(&doc.wrapper);
  if (wrapper == nullptr || std::ranges::none_of(wrapper->members, is_signature)) return {};
  return {{.reason = "the package is signed", .can_be_dropped = true, .binds_compare = true}};
}

std::optional<Refusal> decline(const Deb& doc, const Policy& /*policy*/) {
  for (const deb::Tarball* tarball : doc.tarballs()) {
    if (std::optional<Refusal> unsupported = tar::find_unsupported(tarball->archive)) return unsupported;
  }
  return deb::find_dpkg_fault(doc);
}

Parts parts(Deb& doc, const Context& context) {
  if (context.policy.enables(build_id_pass.name)) doc.build_ids = deb::read_build_ids(doc);
  Parts parts{tar::list_parts(doc.data.archive, context, time_pass),
              deb822::find(deb::control_text(doc), "Build-Ids").has_value()};
  for (Part& part : tar::list_parts(doc.control.archive, context, time_pass)) {
    if (is_one_of(part.name, {"control", "md5sums"})) continue;  // These are described as fields.
    part.name = join_path(control_directory, part.name);
    parts.list.push_back(std::move(part));
  }
  parts.rename = [&doc](const Renames& renames) { deb::rename_files(doc, renames); };
  parts.find_id_obstacle = [&doc] { return deb::find_id_obstacle(doc); };
  parts.labels_build_ids = true;
  return parts;
}

void drop_signatures(Deb& doc, Edits& edits) {
  auto* wrapper = std::get_if<ar::Archive>(&doc.wrapper);
  if (wrapper == nullptr) return;
  const auto signatures = [&] {
    Edits::Value value;
    for (const ar::Member& member : wrapper->members) {
      if (is_signature(member)) value = Edits::Value(value.hash(), member.name, member.data);
    }
    return value;
  };
  edits.track({"signature", signature_remark}, signatures, [&] { std::erase_if(wrapper->members, is_signature); });
}

template <auto step>
std::optional<Refusal> with_build_ids(Deb& doc, const Context& context) {
  std::optional<Refusal> refusal;
  context.edits.track(
      "build-id", [&] { return deb::named_build_ids(doc); }, [&] { refusal = step(doc, doc.build_ids); });
  return refusal;
}

// Records one value for all members of the ar archive.
void edit_members(ar::Archive& wrapper, Edits& edits, const Edits::Field& field, const auto& value_of,
                  const auto& edit) {
  edits.track_each(
      field, wrapper.members.size(), [](size_t) { return std::string(); },
      [&](size_t i) { return value_of(wrapper.members[i].header); },
      [&] { std::ranges::for_each(wrapper.members, edit); });
}

void fix_times(Deb& doc, const Context& context) {
  for (deb::Tarball* tarball : doc.tarballs()) tar::fix_times(tarball->archive, context);
  if (auto* outer = std::get_if<tar::Archive>(&doc.wrapper)) return tar::fix_times(*outer, context);
  const auto time_of = [](const ar::Header& header) { return Edits::Value(header.time); };
  edit_members(std::get<ar::Archive>(doc.wrapper), context.edits, "time", time_of, [&](ar::Member& member) {
    member.header.time =
        std::to_string(context.clock.fix(static_cast<i64>(parse_number(member.header.time).value_or(0))));
  });
}

void remove_all_umasks(Deb& doc, Edits& edits) {
  for (deb::Tarball* tarball : doc.tarballs()) tar::remove_umask(tarball->archive, edits);
}

// dpkg-deb puts symlinks last, so that they are never followed while the package is unpacked.
std::optional<Refusal> sort_files(Deb& doc, const Context& context) {
  constexpr tar::SortRules as_dpkg_deb{[](const tar::Entry& entry) { return entry.type == tar::symlink ? 1 : 0; },
                                       true};
  deb::sort_md5sums(doc, context.edits);
  const std::optional<Refusal> control = tar::sort_entries(doc.control.archive, context.edits, as_dpkg_deb);
  const std::optional<Refusal> data = tar::sort_entries(doc.data.archive, context.edits, as_dpkg_deb);
  return data ? data : control;
}

void choose_encoding(Deb& doc, const Context& context) {
  auto* wrapper = std::get_if<ar::Archive>(&doc.wrapper);
  for (deb::Tarball* tarball : doc.tarballs()) {
    context.edits.reencode("compression", Edits::Value(describe_encoding(tarball->stream)));
    if (wrapper != nullptr) {
      tar::set_dialect(tarball->archive, context.edits, tar::Dialect::gnu);
    } else {
      tar::canonicalize_headers(tarball->archive, context.edits);
    }
    const Codec codec = context.policy.stores() ? Codec::none : tarball->stream.encoding.codec;
    tarball->stream = {};
    Encoding& encoding = tarball->stream.encoding = {codec, context.policy.level_or(default_level(codec))};
    encoding.zstd_size_if_small = true;
    // dh_builddeb passes -Sextreme for a udeb. Only the file's name tells a udeb from a deb.
    encoding.xz_extreme = has_extension(context.name, ".udeb");
  }
  if (wrapper == nullptr) {
    auto& outer = std::get<tar::Archive>(doc.wrapper);
    tar::reset_owners(outer, context.edits);
    for (tar::Entry& entry : outer.entries) entry.mode = entry.type == tar::regular ? 0644 : entry.mode;
    return tar::canonicalize_headers(outer, context.edits);
  }
  const auto header_of = [](const ar::Header& header) {
    return Edits::Value(header.name.ends_with('/'), header.user, header.group, header.mode);
  };
  edit_members(*wrapper, context.edits, "ar header", header_of, [](ar::Member& member) {
    const bool plain_name = member.header.name == member.name + "/";
    member.header = {plain_name ? member.name : member.header.name, member.header.time, "0", "0", "100644", ""};
    member.padding = member.padding.value_or('\n');
  });
}

void derive(Deb& doc, DerivedValues& derived) {
  deb::derive_md5sums(doc, derived);
  if (!derived.checking() && doc.size_margin) deb::update_installed_size(doc, *doc.size_margin);
}

Field control_field(const deb822::Field& source) {
  Field field = plain_field(std::string(source.name), std::string(source.value));
  const std::string name = lower(source.name);
  if (is_one_of(name, {"depends", "pre-depends", "recommends", "suggests", "enhances", "breaks", "conflicts",
                       "provides", "replaces", "built-using", "static-built-using"})) {
    field.cause = Cause::dependencies;
  }
  if (name == "version") field.cause = Cause::version;
  if (name == "build-ids") field.pass = build_id_pass.name;
  field.derived = is_one_of(name, {"installed-size", "build-ids"});
  return field;
}

void describe_wrapper(const ar::Archive& wrapper, std::vector<Field>& fields) {
  for (const ar::Member& member : wrapper.members) {
    const ar::Header& header = member.header;
    const std::string name = member.name.substr(0, member.name.find(".tar"));
    if (is_signature(member)) {
      fields.push_back(noise_field(name, fingerprint(member.data), signature_pass.name));
      continue;
    }
    fields.push_back(
        time_field("time of " + name, static_cast<i64>(parse_number(header.time).value_or(0)), time_pass.name));
    fields.push_back(noise_field("header of " + name, fmt::format("{}:{} {}", header.user, header.group, header.mode),
                                 encoding_pass.name));
    if (!is_one_of(name, {"control", "data"}))
      fields.push_back(plain_field("member " + member.name, fingerprint(member.data)));
  }
}

void describe_wrapper(const tar::Archive& wrapper, std::vector<Field>& fields) {
  for (const tar::Entry& entry : wrapper.entries) {
    const std::string name = clean_path(entry.name.substr(0, entry.name.find(".tar")));
    fields.push_back(time_field("time of " + name, entry.time, time_pass.name));
    if (!is_one_of(name, {"control", "data"})) fields.push_back(plain_field("member " + name, fingerprint(entry.data)));
  }
}

Description describe(const Deb& doc, const Policy& /*policy*/) {
  Description description;
  std::vector<Field>& fields = description.fields;
  const std::string control = deb::control_text(doc);
  for (const deb822::Field& field : deb822::parse(control)) fields.push_back(control_field(field));
  std::visit([&](const auto& wrapper) { describe_wrapper(wrapper, fields); }, doc.wrapper);
  const std::string md5sums = deb::control_text(doc, "md5sums");
  std::string listed;
  for (const std::string_view line : split_lines(md5sums))
    listed += deb::parse_checksum(line).value_or(deb::Checksum{}).path + '\n';
  fields.push_back(derived_field("the files in md5sums", fingerprint(Blob(listed)), order_pass.name));
  fields.push_back(derived_field("md5sums", fingerprint(Blob(md5sums))));
  fields.push_back(derived_field("control file", fingerprint(Blob(control))));

  std::vector<const tar::Entry*> entries;
  for (const deb::Tarball* tarball : doc.tarballs()) {
    const bool is_control = tarball == &doc.control;
    const std::string name = is_control ? "control.tar" : "data.tar";
    fields.push_back(noise_field("compression of " + name, describe_encoding(tarball->stream), encoding_pass.name));
    fields.push_back(plain_field("bytes after the end of " + name, fingerprint(tarball->archive.trailer)));
    for (const tar::Entry& entry : tarball->archive.entries) {
      entries.push_back(&entry);
      description.members.push_back(clean_path(join_path(is_control ? control_directory : "", entry.name)));
    }
  }
  description.order_pass = order_pass.name;
  description.member_fields = [entries = std::move(entries)](size_t i) {
    return tar::entry_fields(*entries[i], tar_passes);
  };
  return description;
}

// Unpacking the output's data again would cost too much, so it is checked as it went into the compressor.
void confirm_listings(const Deb& doc, const Blob& written) {
  for (const deb::Tarball* tarball : doc.tarballs())
    tar::confirm_listing(tarball->archive, tar::write(tarball->archive));
  if (std::holds_alternative<tar::Archive>(doc.wrapper)) tar::confirm_listing(tar::read(written), written);
}

void confirm(const Deb& doc, const Blob& input, const Blob& output) {
  if (deb::read_control_tar(output) != tar::write(doc.control.archive))
    throw Bug("control.tar does not unpack to what was packed");
  libarchive::confirm_or_decline([&] { confirm_listings(doc, output); },
                                 [&] { confirm_listings(read(input, SizeBudget::unlimited()), input); });
}

}  // namespace

Handler deb_handler() {
  return make_handler<Deb>({
      .name = "deb",
      .sniff = [](const Head& head) { return deb::has_magic(head.bytes); },
      .read = read,
      .write = [](const Deb& doc) { return deb::write(doc); },
      .passes = {{signature_pass, always<drop_signatures>},
                 {build_id_pass.in(only_form_1), with_build_ids<deb::forget_build_id_links>},
                 {build_id_pass.in(since_form_2), with_build_ids<deb::label_build_ids>},
                 {time_pass, always<fix_times>},
                 {umask_pass, always<remove_all_umasks>},
                 {order_pass, sort_files},
                 {encoding_pass, always<choose_encoding>}},
      .describe = describe,
      .protections = protections,
      .decline = decline,
      .own_date = [](const Deb& doc) { return deb::changelog_date(doc); },
      .parts = parts,
      .derive = derive,
      .confirm = confirm,
      .facts = deb::read_facts,
  });
}

}  // namespace canon
