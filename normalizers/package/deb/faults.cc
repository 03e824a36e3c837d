// The rules are those of dpkg's src/deb/extract.c, lib/dpkg/ar.c and lib/dpkg/tarfn.c.
#include "normalizers/package/deb/faults.h"

#include <fmt/core.h>

#include <set>

#include "formats/archive/tar/header.h"
#include "normalizers/archive/tar.h"
#include "support/text/text.h"

namespace canon::deb {
namespace {

Refusal rejected(std::string_view what) { return {fmt::format("dpkg rejects {}", what), {}}; }

std::optional<Refusal> find_member_fault(const ar::Member& member) {
  const ar::Header& header = member.header;
  const bool is_plain = header.name == member.name || header.name == member.name + "/";
  if (!is_plain || contains(member.name, "/") || member.name.ends_with(' '))
    return rejected("the member name " + header.name);
  if (header.size.find_first_not_of(" 0123456789") != std::string::npos)
    return rejected(fmt::format("the size field of {}", member.name));
  if (!member.padding) return Refusal{"newer versions of dpkg reject a package of odd size", {}};
  return std::nullopt;
}

// Other readers of tar accept more than dpkg does, and so does canon's.
std::optional<Refusal> find_header_fault(std::string_view block, const tar::Entry& entry) {
  const auto is_blank = [&](size_t at, size_t size) {
    return block.substr(at, size).find_first_not_of(' ') == std::string_view::npos;
  };
  if (is_blank(108, 8) || is_blank(116, 8) || is_blank(124, 12) || is_blank(136, 12))
    return rejected("a blank uid, gid, size or time in the tar header of " + entry.name);

  constexpr size_t checksum_at = 148;
  constexpr size_t checksum_size = 8;
  u64 sum = 0;
  for (size_t i = 0; i < block.size(); ++i)
    sum += i - checksum_at < checksum_size ? u8{' '} : static_cast<u8>(block[i]);
  if (parse_number(trim(until_nul(block.substr(checksum_at, checksum_size))), 8) != sum)
    return rejected("the kind of checksum in the tar header of " + entry.name);
  return std::nullopt;
}

// An Entry holds only what its headers mean, so this reads them again.
std::optional<Refusal> find_framing_fault(const Blob& bytes) {
  for (u64 at = 0; fits(at, tar::block_size, bytes.size());) {
    const std::string block = bytes.read(at, tar::block_size);
    if (all_zero(block)) return std::nullopt;
    const tar::Entry header = tar::parse_header(block);
    if (header.type == tar::old_sparse) return rejected("the sparse file " + header.name);
    if (std::optional<Refusal> fault = find_header_fault(block, header)) return fault;
    at += tar::block_size + (header.type == tar::directory ? 0 : round_up(header.stated_size, tar::block_size));
  }
  return Refusal{"a tar archive in the package has no end marker", {}};
}

// dpkg ignores only the leading "./" and "/" of a name.
std::string_view dpkg_path(std::string_view name) {
  while (name.starts_with('/') || name.starts_with("./")) name.remove_prefix(name.find('/') + 1);
  return name;
}

std::optional<Refusal> find_link_fault(const tar::Archive& archive) {
  std::set<std::string_view> names;
  const std::vector<size_t> data_owners = tar::find_data_owners(archive);
  for (size_t i = 0; i < data_owners.size(); ++i) {
    const tar::Entry& entry = archive.entries[i];
    if (data_owners[i] != i && !names.contains(dpkg_path(entry.link)))
      return rejected(fmt::format("the hard link {}, which spells its target in another way", entry.name));
    names.insert(dpkg_path(entry.name));
  }
  return std::nullopt;
}

}  // namespace

std::optional<Refusal> find_dpkg_fault(const Package& package) {
  const auto* wrapper = std::get_if<ar::Archive>(&package.wrapper);
  if (wrapper == nullptr) return std::nullopt;  // dpkg does not read OpenWrt's kind.
  for (const ar::Member& member : wrapper->members) {
    if (std::optional<Refusal> fault = find_member_fault(member)) return fault;
  }
  if (const Codec codec = package.control.stream.encoding.codec; codec == Codec::bzip2 || codec == Codec::lzma)
    return rejected(fmt::format("control.tar{}", codec_extension(codec)));
  for (const Tarball* tarball : {&package.control, &package.data}) {
    if (std::ranges::any_of(tarball->archive.entries, &tar::Entry::had_pax_header)) return rejected("pax headers");
    if (std::optional<Refusal> fault = find_framing_fault(tarball->stream.content)) return fault;
  }
  return find_link_fault(package.data.archive);
}

}  // namespace canon::deb
