// A conda package is one .tar.bz2, or a ".conda": a zip of metadata.json, info-NAME.tar.zst and pkg-NAME.tar.zst. The
// two tar archives unpack into one directory, so canon takes their files for the parts of one container.
#include <sys/stat.h>

#include "formats/archive/libarchive.h"
#include "formats/archive/zip/zip.h"
#include "formats/codecs/stream.h"
#include "normalizers/archive/tar.h"
#include "normalizers/engine/registry.h"
#include "normalizers/shared/entries.h"
#include "normalizers/shared/umask.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon {
namespace {

constexpr PassInfo encoding_pass{"conda.encoding",
                                 "write a .conda file's zip and compress its tar archives canonically",
                                 Effect::preserves, since_form_2};

struct Tarball {
  std::string name;
  Stream stream;  // Its content is not kept up to date; the archive is.
  tar::Archive archive;
};

struct Conda {
  zip::Archive wrapper;
  std::vector<Tarball> tarballs;  // pkg, then info
};

bool is_tarball(std::string_view name, std::string_view prefix) {
  return name.starts_with(prefix) && name.ends_with(".tar.zst");
}

bool sniff(const Head& head) {
  if (!zip::has_magic(head.bytes) ||
      !(contains(head.bytes.substr(0, 64), "metadata.json") || has_extension(head.name, ".conda")))
    return false;
  const auto has_members = [&] {
    SizeBudget three_members(UINT64_MAX, 3);
    const std::vector<zip::Entry> entries = zip::read(head.file, three_members).entries;
    const auto has = [&](std::string_view prefix) {
      return std::ranges::any_of(entries, [&](const zip::Entry& entry) { return is_tarball(entry.name, prefix); });
    };
    return has("info-") && has("pkg-") && std::ranges::count(entries, "metadata.json", &zip::Entry::name) == 1;
  };
  return if_readable(has_members).value_or(false);
}

// conda.encoding replaces the zip's headers, which must not turn a package that installers refuse into one that works.
bool is_plain_file(const zip::Entry& entry) {
  constexpr u16 harmless_flags = 0x080E;  // the level, a data descriptor and UTF-8
  constexpr u32 dos_directory = 0x10;
  const auto is_plain = [](const zip::Header& header) {
    return (header.version_needed & 0xFFU) <= zip::latest_version && (header.flags & ~harmless_flags) == 0 &&
           header.find(zip::unicode_path_id) == nullptr;
  };
  const u64 type = (entry.external_attributes >> 16U) & S_IFMT;
  return is_plain(entry.local) && is_plain(entry.central) && (type == 0 || type == S_IFREG) &&
         (entry.external_attributes & dos_directory) == 0;
}

Conda read(const Blob& bytes, SizeBudget& budget) {
  Conda package{zip::read(bytes, budget), {}};
  if (!package.wrapper.prefix.empty() || !package.wrapper.trailer.empty())
    throw Unsupported("the file holds other data before or after its zip");
  if (const auto odd = std::ranges::find_if_not(package.wrapper.entries, is_plain_file);
      odd != package.wrapper.entries.end())
    throw Unsupported(odd->name + " has a zip header that an installer may refuse");
  for (const char* prefix : {"pkg-", "info-"}) {
    for (const zip::Entry& entry : package.wrapper.entries) {
      if (!is_tarball(entry.name, prefix)) continue;
      if (entry.method != zip::stored) throw Unsupported(entry.name + " is compressed a second time by the zip");
      if (crc32_of(entry.packed) != entry.crc) throw Malformed(fmt::format("the CRC of {} does not match", entry.name));
      Stream stream = unpack(entry.packed, Codec::zstd, budget);
      tar::Archive archive = tar::read(stream.content, budget);
      if (stream.has_fixed_layout || !stream.trailer.empty() || !archive.trailer.empty())
        throw Unsupported(entry.name + " holds more than a tar archive");
      package.tarballs.push_back({entry.name, std::move(stream), std::move(archive)});
    }
  }
  return package;
}

Blob write(const Conda& package) {
  zip::Archive wrapper = package.wrapper;
  for (const Tarball& tarball : package.tarballs) {
    Stream stream = tarball.stream;
    stream.content = tar::write(tarball.archive);
    const Blob packed = pack(stream);
    zip::Entry& entry = *std::ranges::find(wrapper.entries, tarball.name, &zip::Entry::name);
    entry.crc = crc32_of(packed);
    zip::pack(entry, packed, std::nullopt);
  }
  return zip::write(wrapper);
}

std::optional<Refusal> decline(const Conda& package, const Policy& /*policy*/) {
  for (const Tarball& tarball : package.tarballs) {
    if (std::optional<Refusal> unsupported = tar::find_unsupported(tarball.archive)) return unsupported;
  }
  return std::nullopt;
}

Parts parts(Conda& package, const Context& context) {
  Parts parts;
  for (Tarball& tarball : package.tarballs)
    std::ranges::move(tar::list_parts(tarball.archive, context, tar::time_pass), std::back_inserter(parts.list));
  return parts;
}

template <auto pass>
std::optional<Refusal> on_tarballs(Conda& package, const Context& context) {
  for (Tarball& tarball : package.tarballs) always<pass>(tarball.archive, context);
  return std::nullopt;
}

std::optional<Refusal> sort_files(Conda& package, const Context& context) {
  const std::optional<Refusal> files = tar::sort_entries(package.tarballs[0].archive, context.edits);
  const std::optional<Refusal> info = tar::sort_entries(package.tarballs[1].archive, context.edits);
  return files ? files : info;
}

// conda reads only the names and the data of the zip's members. They go in the order in which conda writes them.
void choose_encoding(Conda& package, const Context& context) {
  std::vector<zip::Entry> entries;
  Edits::Value old_headers;
  for (const std::string& name : {std::string("metadata.json"), package.tarballs[0].name, package.tarballs[1].name}) {
    const zip::Entry& old = *std::ranges::find(package.wrapper.entries, name, &zip::Entry::name);
    old_headers.add(old.central.dos_time);
    constexpr u8 version = 20;
    const zip::Header header{
        version, 0, zip::to_dos_time(context.clock.fix(zip::from_dos_time(old.central.dos_time))), {}, {}};
    entries.push_back({name, old.comment, header, header, zip::unix_system, version, old.method, 0,
                       (S_IFREG | 0644U) << 16U, old.crc, old.size, 0, old.packed});
  }
  context.edits.reencode("zip headers", old_headers);
  package.wrapper.entries = std::move(entries);
  package.wrapper.original_bytes = {};
  for (Tarball& tarball : package.tarballs) {
    tarball.stream.encoding.level = context.policy.level_or(default_level(Codec::zstd));
    tarball.stream.packed.reset();
  }
}

Description describe(const Conda& package, const Policy& /*policy*/) {
  Description description;
  for (const zip::Entry& entry : package.wrapper.entries) {
    if (entry.name == "metadata.json") description.fields.push_back(plain_field(entry.name, entry.packed.head(kib)));
  }
  std::vector<const tar::Entry*> entries;
  for (const Tarball& tarball : package.tarballs) {
    description.fields.push_back(plain_field("member name", tarball.name));
    for (const tar::Entry& entry : tarball.archive.entries) {
      entries.push_back(&entry);
      description.members.push_back(clean_path(entry.name));
    }
  }
  description.order_pass = tar::order_pass.name;
  description.member_fields = [entries = std::move(entries)](size_t i) {
    return tar::entry_fields(*entries[i], tar::own_passes);
  };
  return description;
}

void confirm_listings(const Conda& package, const Blob& written) {
  for (const Tarball& tarball : package.tarballs) tar::confirm_listing(tarball.archive, tar::write(tarball.archive));
  zip::confirm_listing(zip::read(written), written);
}

void confirm(const Conda& package, const Blob& input, const Blob& output) {
  libarchive::confirm_or_decline([&] { confirm_listings(package, output); },
                                 [&] { confirm_listings(read(input, SizeBudget::unlimited()), input); });
}

// The metadata comes first, so that a reader can stop early.
std::optional<Refusal> sort_info_first(tar::Archive& archive, const Context& context) {
  return tar::sort_entries(archive, context.edits,
                           {.rank = [](const tar::Entry& entry) { return entry.name.starts_with("info/") ? 0 : 1; }});
}

}  // namespace

Handler conda_handler() {
  return make_handler<Conda>({
      .name = "conda",
      .sniff = sniff,
      .read = read,
      .write = write,
      .passes = {{tar::time_pass, on_tarballs<tar::fix_times>},
                 {tar::owner_pass, on_tarballs<tar::reset_owners>},
                 {umask_pass, on_tarballs<tar::remove_umask>},
                 {tar::encoding_pass, on_tarballs<tar::canonicalize_headers>},
                 {tar::dialect_pass, on_tarballs<tar::use_posix_dialect>},
                 {tar::order_pass, sort_files},
                 {encoding_pass, always<choose_encoding>}},
      .describe = describe,
      .decline = decline,
      .parts = parts,
      .confirm = confirm,
      .forms = since_form_2,
  });
}

Flavor<tar::Archive> conda_tar_flavor() {
  return {
      .name = "conda",
      .matches =
          [](const tar::Archive& archive, const Origin& origin) {
            return origin.role.empty() && tar::find_entry(archive, "info/index.json") != nullptr;
          },
      .last_passes = {{tar::order_pass, sort_info_first}},
      .skips = {tar::order_pass},
      .forms = since_form_2,
  };
}

}  // namespace canon
