#include "formats/package/deb.h"

#include <fmt/core.h>

#include "support/text/path.h"
#include "support/text/text.h"

namespace canon::deb {
namespace {

constexpr std::string_view control_stem = "control.tar";
constexpr std::string_view data_stem = "data.tar";

auto& members_of(ar::Archive& archive) { return archive.members; }
auto& members_of(tar::Archive& archive) { return archive.entries; }

auto& member_named(auto& archive, std::string_view stem) {
  auto& members = members_of(archive);
  const auto matches = [&](const auto& member) { return clean_path(member.name).starts_with(stem); };
  if (std::ranges::count_if(members, matches) != 1) throw Malformed(fmt::format("a deb needs exactly one {}", stem));
  return *std::ranges::find_if(members, matches);
}

Codec codec_named_by(std::string_view name, std::string_view stem) {
  for (const Codec codec : {Codec::none, Codec::gzip, Codec::xz, Codec::lzma, Codec::zstd, Codec::bzip2}) {
    if (name.substr(stem.size()) == codec_extension(codec)) return codec;
  }
  throw Unsupported(fmt::format("the compression of {} is unknown", name));
}

Tarball read_tarball(const auto& member, std::string_view stem, SizeBudget& budget) {
  const std::string name = clean_path(member.name);
  try {
    Stream stream = unpack(member.data, codec_named_by(name, stem), budget);
    if (stream.has_fixed_layout || stream.frames > 1 || !stream.trailer.empty()) {
      throw Unsupported(name + " holds more than one compressed stream");
    }
    tar::Archive archive = tar::read(stream.content, budget);
    return {std::move(stream), std::move(archive)};
  } catch (const Malformed& error) {
    throw Malformed(fmt::format("{}: {}", name, error.what()));
  }
}

std::variant<ar::Archive, tar::Archive> read_wrapper(const Blob& bytes, SizeBudget& budget) {
  if (ar::has_magic(bytes.head(tar::block_size))) return ar::read(bytes, budget);
  return tar::read(bytes, budget);
}

void rename(ar::Member& member, std::string_view from, std::string_view to) {
  member.header.name = replace_all(member.header.name, from, to);
}
void rename(tar::Entry& entry, std::string_view from, std::string_view to) {
  entry.name = replace_all(entry.name, from, to);
}

void write_tarball(auto& member, std::string_view stem, const Tarball& tarball) {
  Stream stream = tarball.stream;
  stream.content = tar::write(tarball.archive);
  member.data = pack(stream);
  rename(member, clean_path(member.name), std::string(stem).append(codec_extension(stream.encoding.codec)));
}

}  // namespace

bool has_magic(std::string_view head) {
  if (head.starts_with("!<arch>\ndebian-binary")) return true;
  return contains(tar::first_name(head), "debian-binary") && tar::has_magic(head) &&
         clean_path(tar::first_name(head)) == "debian-binary";
}

Package read(const Blob& bytes, SizeBudget& budget) {
  Package package{read_wrapper(bytes, budget), {}, {}};
  std::visit(
      [&](auto& wrapper) {
        if (!member_named(wrapper, "debian-binary").data.head(2).starts_with("2."))
          throw Unsupported("the deb's format version is not 2");
        package.control = read_tarball(member_named(wrapper, control_stem), control_stem, budget);
        package.data = read_tarball(member_named(wrapper, data_stem), data_stem, budget);
      },
      package.wrapper);
  require(control_file(package, "control") != nullptr, "the deb has no control file");
  return package;
}

Blob read_control_tar(const Blob& bytes) {
  return std::visit(
      [](auto wrapper) {
        SizeBudget budget(gib);
        return read_tarball(member_named(wrapper, control_stem), control_stem, budget).stream.content;
      },
      read_wrapper(bytes, SizeBudget::unlimited()));
}

Blob write(const Package& package) {
  return std::visit(
      [&](auto wrapper) {
        auto& control = member_named(wrapper, control_stem);
        auto& data = member_named(wrapper, data_stem);
        write_tarball(control, control_stem, package.control);
        write_tarball(data, data_stem, package.data);
        return write(wrapper);
      },
      package.wrapper);
}

const tar::Entry* control_file(const Package& package, std::string_view name) {
  const tar::Entry* last = nullptr;
  for (const tar::Entry& entry : package.control.archive.entries) {
    if (entry.type == tar::regular && clean_path(entry.name) == name) last = &entry;
  }
  return last;
}

tar::Entry* control_file(Package& package, std::string_view name) {
  return const_cast<tar::Entry*>(control_file(std::as_const(package), name));
}

std::optional<Checksum> parse_checksum(std::string_view line) {
  constexpr size_t digits = 32;
  if (line.ends_with('\n')) line.remove_suffix(1);
  const bool escaped = line.starts_with('\\');
  if (escaped) line.remove_prefix(1);
  if (line.size() < digits + 3 || line[digits] != ' ') return std::nullopt;
  const std::string_view name = line.substr(digits + (line[digits + 1] == ' ' || line[digits + 1] == '*' ? 2 : 1));
  std::string path;
  for (size_t i = 0; i < name.size(); ++i) {
    const bool is_escape = escaped && name[i] == '\\' && i + 1 < name.size();
    if (is_escape) ++i;
    path += is_escape && name[i] == 'n' ? '\n' : name[i];
  }
  return Checksum{line.substr(0, digits), clean_path(path)};
}

}  // namespace canon::deb
