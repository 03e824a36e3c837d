// Faults for which rpm refuses a package, and which the passes would remove. canon declines such a package, so that it
// never equals one that installs.
#include <fmt/core.h>
#include <rpm/rpmver.h>
#include <sys/stat.h>

#include "normalizers/package/rpm/rpm_passes.h"
#include "support/text/text.h"

namespace canon::rpm {
namespace {

Refusal rejected(std::string_view what) { return {fmt::format("rpm rejects {}", what), {}}; }

std::optional<Refusal> find_codec_fault(const Package& package) {
  const std::span<const std::string> names = package.header.strings(RPMTAG_PAYLOADCOMPRESSOR);
  if (names.size() > 1 || (!names.empty() && is_one_of(names[0], {"none", "identity"})))
    return Refusal{"newer versions of rpm reject the payload compressor " + join(names, " "), {}};
  // rpm reads on after the end of a gzip or zstd stream only.
  const Codec codec = package.stream.encoding.codec;
  if (package.stream.frames > 1 && codec != Codec::zstd && codec != Codec::gzip)
    return rejected(fmt::format("a payload of several {} streams", codec_name(codec)));
  return std::nullopt;
}

bool rpm_provides(std::string_view name, u64 sense, const std::string& version) {
  static const std::map<std::string_view, const char*> provided{{"rpmlib(PayloadIsBzip2)", "3.0.5-1"},
                                                                {"rpmlib(PayloadIsLzma)", "4.4.2-1"},
                                                                {"rpmlib(PayloadIsXz)", "5.2-1"},
                                                                {"rpmlib(PayloadIsZstd)", "5.4.18-1"}};
  if (!provided.contains(name)) return false;
  if (version.empty() || (sense & RPMSENSE_SENSEMASK) == 0) return true;
  using Version = std::unique_ptr<rpmver_s, decltype(&rpmverFree)>;
  const Version own(rpmverParse(provided.at(name)), rpmverFree);
  const Version wanted(rpmverParse(version.c_str()), rpmverFree);
  return own && wanted &&
         rpmverOverlap(own.get(), RPMSENSE_EQUAL, wanted.get(), static_cast<rpmsenseFlags>(sense)) != 0;
}

std::optional<Refusal> find_requirement_fault(const Header& header) {
  const std::span<const std::string> names = header.strings(RPMTAG_REQUIRENAME);
  const std::span<const u64> senses = header.numbers(RPMTAG_REQUIREFLAGS);
  const std::span<const std::string> versions = header.strings(RPMTAG_REQUIREVERSION);
  for (size_t i = 0; i < names.size(); ++i) {
    if (is_codec_requirement(names[i]) &&
        !rpm_provides(names[i], i < senses.size() ? senses[i] : 0, i < versions.size() ? versions[i] : "")) {
      return Refusal{fmt::format("the package requires {}, or a version of it, that rpm lacks", names[i]), {}};
    }
  }
  return std::nullopt;
}

std::string_view without_prefix(std::string_view text, std::string_view prefix) {
  return text.substr(text.starts_with(prefix) ? prefix.size() : 0);
}

// rpm finds an entry by its exact name, and takes its size from the header.
std::optional<Refusal> find_entry_fault(const Package& package, const cpio::Entry& entry) {
  const Header& header = package.header;
  const size_t file = entry.index;
  const std::string path =
      header.strings(RPMTAG_DIRNAMES)[header.numbers(RPMTAG_DIRINDEXES)[file]] + header.strings(RPMTAG_BASENAMES)[file];
  if (entry.dialect == cpio::Dialect::odc) return rejected("a payload in the odc format");
  if (entry.dialect != cpio::Dialect::stripped &&
      without_prefix(without_prefix(entry.name, "./"), "/") != without_prefix(path, "/")) {
    return rejected(fmt::format("the payload entry {}, which the header spells {}", entry.name, path));
  }
  const u64 mode = header.numbers(RPMTAG_FILEMODES)[file];
  const u64 size = S_ISLNK(mode) ? header.numbers(package.sizes_tag())[file] : 0;
  if (!S_ISREG(mode) && !is_ghost(header, file) && entry.data.size() != size)
    return rejected(fmt::format("the payload entry {}, which has the wrong size", path));
  return std::nullopt;
}

}  // namespace

std::optional<Refusal> find_rpm_fault(const Package& package) {
  if (std::optional<Refusal> fault = find_codec_fault(package)) return fault;
  for (const cpio::Entry& entry : package.payload.entries) {
    if (std::optional<Refusal> fault = find_entry_fault(package, entry)) return fault;
  }
  return find_requirement_fault(package.header);
}

}  // namespace canon::rpm
