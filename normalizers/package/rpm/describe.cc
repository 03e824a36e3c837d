// An rpm's tags, as a packager would name them.
#include <fmt/core.h>
#include <rpm/rpmds.h>

#include "normalizers/package/rpm/rpm_passes.h"
#include "normalizers/shared/entries.h"
#include "support/text/text.h"

namespace canon::rpm {
namespace {

struct Relation {
  const char* name;
  rpmTagVal names;
  rpmTagVal flags;
  rpmTagVal versions;
};

constexpr auto relations = std::to_array<Relation>({
    {"Requires", RPMTAG_REQUIRENAME, RPMTAG_REQUIREFLAGS, RPMTAG_REQUIREVERSION},
    {"Provides", RPMTAG_PROVIDENAME, RPMTAG_PROVIDEFLAGS, RPMTAG_PROVIDEVERSION},
    {"Conflicts", RPMTAG_CONFLICTNAME, RPMTAG_CONFLICTFLAGS, RPMTAG_CONFLICTVERSION},
    {"Obsoletes", RPMTAG_OBSOLETENAME, RPMTAG_OBSOLETEFLAGS, RPMTAG_OBSOLETEVERSION},
    {"Recommends", RPMTAG_RECOMMENDNAME, RPMTAG_RECOMMENDFLAGS, RPMTAG_RECOMMENDVERSION},
    {"Suggests", RPMTAG_SUGGESTNAME, RPMTAG_SUGGESTFLAGS, RPMTAG_SUGGESTVERSION},
    {"Supplements", RPMTAG_SUPPLEMENTNAME, RPMTAG_SUPPLEMENTFLAGS, RPMTAG_SUPPLEMENTVERSION},
    {"Enhances", RPMTAG_ENHANCENAME, RPMTAG_ENHANCEFLAGS, RPMTAG_ENHANCEVERSION},
});

std::string element(const Header& header, rpmTagVal tag, size_t index) {
  if (index < header.numbers(tag).size()) return std::to_string(header.numbers(tag)[index]);
  return index < header.strings(tag).size() ? header.strings(tag)[index] : "";
}

std::string text_of(const Value& value) {
  if (value.type == RPM_BIN_TYPE)
    return value.strings[0].size() > 64 ? fingerprint(Blob(value.strings[0])) : hex(value.strings[0]);
  std::vector<std::string> items = value.strings;
  for (const u64 number : value.numbers) items.push_back(std::to_string(number));
  return join(items, "\n");
}

// rpmlib() requirements follow from how the package was written.
Field relation_field(const Header& header, const Relation& relation) {
  std::vector<std::string> lines;
  const std::span<const u64> flags = header.numbers(relation.flags);
  size_t index = 0;
  for (const std::string& name : header.strings(relation.names)) {
    const u64 sense = index < flags.size() ? flags[index] : 0;
    const std::string version = element(header, relation.versions, index++);
    if (name.starts_with("rpmlib(")) continue;
    const auto sign = [&](u64 bit, const char* text) { return (sense & bit) != 0 ? text : ""; };
    lines.push_back(version.empty() ? name
                                    : fmt::format("{} {}{}{} {}", name, sign(RPMSENSE_LESS, "<"),
                                                  sign(RPMSENSE_GREATER, ">"), sign(RPMSENSE_EQUAL, "="), version));
  }
  return plain_field(relation.name, join(lines, "\n"), Cause::dependencies);
}

bool is_described_elsewhere(rpmTagVal tag) {
  constexpr rpmTagVal mime_dictionary = 5116;
  return tag == RPMTAG_DIRNAMES || tag == RPMTAG_DEPENDSDICT || tag == mime_dictionary || is_derived_tag(tag) ||
         std::ranges::count(file_tags(), tag) > 0 || std::ranges::any_of(relations, [&](const Relation& relation) {
           return tag == relation.names || tag == relation.flags || tag == relation.versions;
         });
}

Field tag_field(rpmTagVal tag, const Value& value, const Policy& policy) {
  const auto field = [&](Cause cause, const PassInfo& pass) {
    return plain_field(tag_name(tag), text_of(value), cause, pass.name);
  };
  switch (tag) {
    case RPMTAG_BUILDTIME:
      return time_field(tag_name(tag), static_cast<i64>(value.numbers.empty() ? 0 : value.numbers[0]),
                        build_time_pass.name);
    case RPMTAG_BUILDHOST:
    case RPMTAG_COOKIE: return field(Cause::build_host, build_host_pass);
    case RPMTAG_OPTFLAGS: return field(Cause::toolchain, build_path_pass);
    case spec_tag: return incidental_field("Spec", text_of(value), build_path_pass.name);
    case source_id_tag: return field(Cause::content, source_id_pass);
    case RPMTAG_EPOCH:
    case RPMTAG_VERSION: return plain_field(tag_name(tag), text_of(value), Cause::version);
    case RPMTAG_RELEASE: return field(Cause::version, release_pass);
    case RPMTAG_RPMVERSION: return field(Cause::toolchain, version_pass);
    case RPMTAG_PAYLOADFLAGS:
    case RPMTAG_PAYLOADCOMPRESSOR: return field(Cause::content, encoding_pass);
    case RPMTAG_CLASSDICT:
      return derived_field(tag_name(tag), text_of(value),
                           policy.enables(no_class_pass.name) ? no_class_pass.name : class_pass.name);
    default:
      return is_described_elsewhere(tag) ? derived_field(tag_name(tag), fingerprint(Blob(text_of(value))))
                                         : plain_field(tag_name(tag), text_of(value));
  }
}

void describe_signature(const Header& signature, std::vector<Field>& fields) {
  std::string signatures;
  for (const auto& [tag, value] : signature.tags) {
    if (std::ranges::count(signature_tags, tag) > 0) {
      signatures += text_of(value);
      continue;
    }
    const bool is_reserve = tag == reserve_tag || tag == v6_reserve_tag;
    fields.push_back(plain_field(fmt::format("signature tag {}", tag), text_of(value)));
    fields.back().derived = is_reserve || is_derived_signature_tag(tag);
  }
  fields.push_back(noise_field("signature", fingerprint(Blob(signatures)), signature_pass.name));
}

}  // namespace

void track_tags(const Header& header, std::span<const rpmTagVal> tags, Edits& edits, const Edits::Field& field,
                const Edits::Edit& edit) {
  const auto values = [&] {
    Edits::Value value;
    for (const rpmTagVal tag : tags) value.add(header.has(tag) ? "=" + text_of(header.tags.at(tag)) : "");
    return value;
  };
  edits.track(field, values, edit);
}

Description describe(const Package& package, const Policy& policy) {
  const Header& header = package.header;
  Description description;
  for (const Relation& relation : relations) description.fields.push_back(relation_field(header, relation));
  for (const auto& [tag, value] : header.tags) description.fields.push_back(tag_field(tag, value, policy));
  describe_signature(package.signature, description.fields);
  description.fields.push_back(derived_field("lead", hex(package.lead), encoding_pass.name));
  description.members = file_paths(header);
  description.member_fields = [&package, &header, paths = description.members,
                               data_owners = find_data_owners(header)](size_t i) {
    const u64 mode = header.numbers(RPMTAG_FILEMODES)[i];
    const auto value = [&](rpmTagVal tag) { return element(header, tag, i); };
    std::vector fields{
        type_field(mode, paths[i]),
        mode_field(mode),
        plain_field("owner", value(RPMTAG_FILEUSERNAME) + ":" + value(RPMTAG_FILEGROUPNAME), Cause::permissions,
                    package.is_source() ? source_owner_pass.name : ""),
        time_field("time", static_cast<i64>(parse_number(value(RPMTAG_FILEMTIMES)).value_or(0)), time_pass.name),
        plain_field("target", value(RPMTAG_FILELINKTOS)),
        plain_field("hard link target", data_owners[i] == i ? "" : paths[data_owners[i]]),
        plain_field("capabilities", value(RPMTAG_FILECAPS), Cause::permissions),
        plain_field("size of the ghost", is_ghost(header, i) ? value(package.sizes_tag()) : "")};
    for (const rpmTagVal tag : {RPMTAG_FILEFLAGS, RPMTAG_FILEVERIFYFLAGS, RPMTAG_FILELANGS, RPMTAG_FILERDEVS})
      fields.push_back(plain_field(tag_name(tag), value(tag)));
    return fields;
  };
  return description;
}

}  // namespace canon::rpm
