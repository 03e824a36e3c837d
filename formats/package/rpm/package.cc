#include "formats/package/rpm/package.h"

#include <fmt/core.h>
#include <rpm/rpmfiles.h>
#include <sys/stat.h>

#include <unordered_map>

#include "support/hard_links.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon::rpm {
namespace {

constexpr u64 lead_size = 96;
constexpr u64 header_alignment = 8;
constexpr u64 xz_memory_limit = 100 * mib;  // rpm's, unless %_xz_memlimit is set

// rpm checks the length of every array but these, and some of its versions write them too long.
bool may_have_surplus(rpmTagVal tag) { return tag == RPMTAG_FILEDEPENDSX || tag == RPMTAG_FILEDEPENDSN; }

void check_file_arrays(const Package& package) {
  const Header& header = package.header;
  if (header.has(RPMTAG_OLDFILENAMES)) throw Unsupported("the rpm header has an old or unusual layout");
  const size_t count = header.strings(RPMTAG_BASENAMES).size();
  for (const rpmTagVal tag : file_tags()) {
    const size_t size = header.has(tag) ? header.tags.at(tag).size() : count;
    if (size < count || (size > count && !may_have_surplus(tag)))
      throw Malformed(tag_name(tag) + " does not match the number of files");
  }
  for (const rpmTagVal tag :
       {rpmTagVal{RPMTAG_DIRINDEXES}, rpmTagVal{RPMTAG_FILEMODES}, rpmTagVal{RPMTAG_FILEFLAGS}, package.sizes_tag()}) {
    if (header.numbers(tag).size() != count) throw Malformed("the rpm header lacks " + tag_name(tag));
  }
  for (const u64 index : header.numbers(RPMTAG_DIRINDEXES))
    require(index < header.strings(RPMTAG_DIRNAMES).size(), "a file's directory is not in its header");
}

// Without a name rpm assumes gzip, whose reader also takes plain data.
Codec payload_codec(const Header& header, std::string_view head) {
  if (!is_one_of(header.text(RPMTAG_PAYLOADFORMAT), {"", "cpio"}))
    throw Unsupported("the rpm payload is of the format " + header.text(RPMTAG_PAYLOADFORMAT));
  const std::string named = header.has(RPMTAG_PAYLOADCOMPRESSOR) ? header.text(RPMTAG_PAYLOADCOMPRESSOR) : "gzip";
  const Codec codec = named == "lzma" ? Codec::lzma : detect_codec(head);
  if (named != codec_name(codec) && (codec != Codec::none || !is_one_of(named, {"gzip", "none", "identity"})))
    throw Malformed(fmt::format("the rpm payload is truncated, or not compressed with {}", named));
  return codec;
}

void read_payload(Package& package, SizeBudget& budget) {
  const Header& header = package.header;
  const std::span<const u64> modes = header.numbers(RPMTAG_FILEMODES);
  const std::vector<size_t> data_owners = find_data_owners(header);
  cpio::Sequence sequence = cpio::read(package.stream.content, budget, [&](u64 file) {
    require(file < modes.size(), "the rpm payload has a file that the header lacks");
    const bool has_data = S_ISLNK(modes[file]) || (S_ISREG(modes[file]) && data_owners[file] == file);
    return has_data ? header.numbers(package.sizes_tag())[file] : 0;
  });
  if (sequence.archives.size() > 1 || !sequence.rest.empty())
    throw Unsupported("the rpm payload has data after its cpio trailer");
  package.payload = std::move(sequence.archives[0]);
  package.payload.lower_case = true;

  const std::vector<std::string> paths = file_paths(header);
  std::unordered_map<std::string_view, size_t> by_path(paths.size());
  for (size_t i = 0; i < paths.size(); ++i) by_path.emplace(paths[i], i);
  std::vector<bool> present(paths.size());
  for (cpio::Entry& entry : package.payload.entries) {
    if (entry.dialect != cpio::Dialect::stripped) {
      const auto found = by_path.find(clean_path(entry.name));
      if (found == by_path.end())
        throw Malformed(fmt::format("the rpm payload has {}, which the header lacks", entry.name));
      entry.index = found->second;
    }
    require(!present[entry.index], "the rpm payload has a file twice");
    present[entry.index] = true;
    if (S_ISREG(modes[entry.index]) && data_owners[entry.index] != entry.index && !entry.data.empty())
      throw Unsupported("the rpm payload stores a hard-linked file under another name than its last");
  }
  for (size_t i = 0; i < paths.size(); ++i) {
    if (!present[i] && !is_ghost(header, i)) throw Malformed("the rpm payload lacks " + paths[i]);
  }
}

}  // namespace

std::span<const rpmTagVal> file_tags() {
  constexpr rpmTagVal mime_index = 5115;
  static constexpr auto tags =
      std::to_array<rpmTagVal>({RPMTAG_BASENAMES,       RPMTAG_DIRINDEXES,   RPMTAG_FILESIZES,    RPMTAG_LONGFILESIZES,
                                RPMTAG_FILEMODES,       RPMTAG_FILERDEVS,    RPMTAG_FILEMTIMES,   RPMTAG_FILEDIGESTS,
                                RPMTAG_FILELINKTOS,     RPMTAG_FILEFLAGS,    RPMTAG_FILEUSERNAME, RPMTAG_FILEGROUPNAME,
                                RPMTAG_FILEVERIFYFLAGS, RPMTAG_FILEDEVICES,  RPMTAG_FILEINODES,   RPMTAG_FILELANGS,
                                RPMTAG_FILECOLORS,      RPMTAG_FILECLASS,    RPMTAG_FILEDEPENDSX, RPMTAG_FILEDEPENDSN,
                                RPMTAG_FILECAPS,        RPMTAG_FILECONTEXTS, mime_index});
  return tags;
}

bool has_surplus_elements(const Header& header) {
  return std::ranges::any_of(file_tags(), [&](rpmTagVal tag) {
    return header.has(tag) && header.tags.at(tag).size() > header.strings(RPMTAG_BASENAMES).size();
  });
}

std::vector<std::string> file_paths(const Header& header) {
  const std::span<const std::string> directories = header.strings(RPMTAG_DIRNAMES);
  const std::span<const u64> indexes = header.numbers(RPMTAG_DIRINDEXES);
  std::vector<std::string> paths;
  for (const std::string& name : header.strings(RPMTAG_BASENAMES))
    paths.push_back(clean_path(directories[indexes[paths.size()]] + name));
  return paths;
}

bool is_ghost(const Header& header, size_t file) {
  return (header.numbers(RPMTAG_FILEFLAGS)[file] & RPMFILE_GHOST) != 0;
}

std::vector<size_t> find_data_owners(const Header& header) {
  const std::span<const u64> modes = header.numbers(RPMTAG_FILEMODES);
  const std::span<const u64> inodes = header.numbers(RPMTAG_FILEINODES);
  const std::span<const u64> devices = header.numbers(RPMTAG_FILEDEVICES);
  const std::vector<size_t> first_names = find_first_names(modes.size(), [&](size_t i) {
    const bool can_link = i < inodes.size() && inodes[i] != 0 && S_ISREG(modes[i]) && !is_ghost(header, i);
    return can_link ? std::optional(std::pair(devices.empty() ? 0 : devices[i], inodes[i])) : std::nullopt;
  });
  std::vector<size_t> data_owners(modes.size());
  for (size_t i = 0; i < modes.size(); ++i) data_owners[first_names[i]] = i;
  for (size_t i = 0; i < modes.size(); ++i) data_owners[i] = data_owners[first_names[i]];
  return data_owners;
}

std::vector<cpio::Entry*> entries_by_file(Package& package) {
  std::vector<cpio::Entry*> entries(package.header.strings(RPMTAG_BASENAMES).size());
  for (cpio::Entry& entry : package.payload.entries) entries[entry.index] = &entry;
  return entries;
}

bool has_magic(std::string_view head) { return head.starts_with("\xED\xAB\xEE\xDB"); }

std::pair<Package, u64> read_headers(const Blob& bytes, SizeBudget& budget) {
  Package package;
  package.lead = bytes.read(0, lead_size, "the lead");
  if (package.lead[4] != 3 && package.lead[4] != 4) throw Unsupported("the rpm lead gives an unknown format version");
  package.signature = read_header(bytes.from(lead_size), RPMTAG_HEADERSIGNATURES);
  const u64 signature_end = lead_size + package.signature.original_bytes.size();
  if (!all_zero(bytes.read(signature_end, padding_to(signature_end, header_alignment),
                           "the padding of the signature header")))
    throw Unsupported("the padding after the rpm's signature header holds data");
  const u64 header_start = round_up(signature_end, header_alignment);
  package.header = read_header(bytes.from(header_start), RPMTAG_HEADERIMMUTABLE);
  budget.check_members(package.header.strings(RPMTAG_BASENAMES).size());
  check_file_arrays(package);
  return {std::move(package), header_start};
}

Package read(const Blob& bytes, SizeBudget& budget) {
  auto [package, header_start] = read_headers(bytes, budget);
  const Blob packed = bytes.from(header_start + package.header.original_bytes.size());
  package.stream = unpack(packed, payload_codec(package.header, packed.head(kib)), budget, xz_memory_limit);
  if (package.stream.has_fixed_layout || !package.stream.trailer.empty())
    throw Unsupported("the rpm has data besides its compressed payload");
  read_payload(package, budget);
  return std::move(package);
}

Blob write(const Package& package) {
  BlobBuilder out;
  out.append(package.lead);
  out.append(write(package.signature));
  out.pad_to(header_alignment);
  out.append(write(package.header));
  out.append(pack(package.stream));
  return out.finish();
}

}  // namespace canon::rpm
