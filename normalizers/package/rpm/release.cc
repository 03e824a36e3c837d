// The release number, which a build service raises with each rebuild.
#include <fmt/core.h>

#include "normalizers/package/rpm/rpm_passes.h"
#include "support/text/regex.h"
#include "support/text/text.h"

namespace canon::rpm {
namespace {

// The tags of each kind of dependency: its names and its versions.
constexpr auto dependency_tags = std::to_array<std::pair<rpmTagVal, rpmTagVal>>({
    {RPMTAG_PROVIDENAME, RPMTAG_PROVIDEVERSION},
    {RPMTAG_REQUIRENAME, RPMTAG_REQUIREVERSION},
    {RPMTAG_CONFLICTNAME, RPMTAG_CONFLICTVERSION},
    {RPMTAG_OBSOLETENAME, RPMTAG_OBSOLETEVERSION},
    {RPMTAG_RECOMMENDNAME, RPMTAG_RECOMMENDVERSION},
    {RPMTAG_SUGGESTNAME, RPMTAG_SUGGESTVERSION},
    {RPMTAG_SUPPLEMENTNAME, RPMTAG_SUPPLEMENTVERSION},
    {RPMTAG_ENHANCENAME, RPMTAG_ENHANCEVERSION},
});

struct Source {
  std::string name;
  std::string version;
  std::string release;
};

const Regex& source_file_name() {
  static const Regex pattern(R"((.*)-([^-]*)-([^-]*)\.(?:no)?src\.rpm)");
  return pattern;
}

Source source_of(const Header& header) {
  const std::string file = header.text(RPMTAG_SOURCERPM);
  if (const auto match = source_file_name().match(file))
    return {std::string((*match)[1]), std::string((*match)[2]), std::string((*match)[3])};
  return {header.text(RPMTAG_NAME), header.text(RPMTAG_VERSION), header.text(RPMTAG_RELEASE)};
}

// The epoch does not matter.
bool is_version(const std::string& text, const std::string& version, const std::string& release) {
  const std::string wanted = version + "-" + release;
  return text == wanted || text.ends_with(":" + wanted);
}

// `text` ends in "-RELEASE".
void zero_release(std::string& text, const std::string& release) {
  text.replace(text.size() - release.size(), release.size(), "0");
}

}  // namespace

void forget_own_release(Package& package) {
  Header& header = package.header;
  const std::string version = header.text(RPMTAG_VERSION);
  const std::string release = header.text(RPMTAG_RELEASE);
  for (const auto& [names, versions] : dependency_tags) {
    for (std::string& text : header.strings(versions)) {
      if (is_version(text, version, release)) zero_release(text, release);
    }
  }
  for (std::string& name : header.strings(RPMTAG_SOURCERPM))
    name = replace_all(name, fmt::format("-{}-{}.", version, release), fmt::format("-{}-0.", version));
  std::ranges::fill(header.strings(RPMTAG_RELEASE), "0");
  constexpr size_t lead_name = 10;
  constexpr size_t lead_name_size = 66;
  package.lead.replace(lead_name, lead_name_size, lead_name_size, '\0');
}

// A package does not record the versions of the other subpackages, so those are known only by their names.
void forget_source_release(Package& package) {
  constexpr rpmTagVal source_nevr_tag = 5120;
  Header& header = package.header;
  const Source source = source_of(header);
  const std::string ending = "-" + source.release;
  for (const auto& [names_tag, versions_tag] : dependency_tags) {
    const std::span<const std::string> names = header.strings(names_tag);
    const std::span<std::string> versions = header.strings(versions_tag);
    for (size_t i = 0; i < std::min(names.size(), versions.size()); ++i) {
      const bool is_subpackage = names[i].starts_with(source.name + "-") && versions[i].ends_with(ending);
      if (is_subpackage || is_version(versions[i], source.version, source.release))
        zero_release(versions[i], source.release);
    }
  }
  for (std::string& text : header.strings(source_nevr_tag)) {
    if (text.ends_with(ending)) zero_release(text, source.release);
  }
  for (std::string& file : header.strings(RPMTAG_SOURCERPM)) {
    if (const auto match = source_file_name().match(file)) file.replace(file.rfind('-') + 1, (*match)[3].size(), "0");
  }
}

}  // namespace canon::rpm
