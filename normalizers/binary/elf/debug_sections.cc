// Two sections of a stripped file change in size for reasons that are noise. .gnu_debuglink names the debug file, which
// rpm names after the release. .gnu_debugdata is a small debug file, compressed with xz, that has the same build-id.
#include "formats/binary/elf/layout.h"
#include "formats/codecs/stream.h"
#include "normalizers/binary/elf/elf_passes.h"
#include "support/text/text.h"

namespace canon::elf {
namespace {

constexpr u64 empty_debuglink_size = 8;  // an empty name, padding and a CRC

// The stream in .gnu_debugdata, with `new_id` in place of the file's own. None when the section is not one xz stream of
// an ELF file. Such a section stays as it is.
std::optional<Stream> debugdata_with(const Reader& file, const Section& section, const std::string& new_id) {
  return if_readable([&] {
    // Symbol tables shrink to about a tenth. The limit keeps a small file from unpacking to a huge one.
    SizeBudget budget(16 * mib + 64 * section.header.sh_size);
    Stream stream = unpack(file.content(section), Codec::xz, budget);
    require(stream.frames == 1 && stream.trailer.empty(), ".gnu_debugdata holds more than one xz stream");
    const Reader inner(stream.content);
    if (const std::optional<Note> id = inner.build_id(); id && id->value == file.build_id().value_or(Note{}).value)
      stream.content = stream.content.patched(id->offset, new_id);
    return stream;
  });
}

const Section* find_unloaded(const Reader& file, std::string_view name) {
  const Section* section = file.find(name);
  const bool is_usable = section != nullptr && section->has_bytes() && section->header.sh_size > 0 &&
                         (section->header.sh_flags & SHF_ALLOC) == 0;
  return is_usable ? section : nullptr;
}

}  // namespace

Blob with_plain_debug_sections(const Reader& file) {
  std::map<size_t, Blob> contents;
  if (const Section* link = find_unloaded(file, ".gnu_debuglink"))
    contents[link->index] = Blob::zeros(empty_debuglink_size);
  if (const Section* data = find_unloaded(file, ".gnu_debugdata")) {
    const std::string zero_id(file.build_id().value_or(Note{}).value.size(), '\0');
    if (const std::optional<Stream> stream = debugdata_with(file, *data, zero_id))
      contents[data->index] = codecs::store_xz(stream->content, stream->encoding.check);
  }
  return contents.empty() ? file.file() : with_sections_replaced(file, contents).value_or(file.file());
}

Blob with_build_id(const Reader& file, const NewBuildId& new_id) {
  const Note old = *file.build_id();
  const std::string id = from_hex(new_id.id);
  Blob bytes = file.file().patched(old.offset, id);
  if (const std::optional<DebugLink> link = find_debug_link(file)) {
    const auto crc = new_id.debuglink_crcs.find(link->crc);
    std::string word;
    append<u32>(word, crc != new_id.debuglink_crcs.end() ? crc->second : 0, file.order());
    bytes = bytes.patched(link->crc_offset, std::move(word));
    // Debian names a debug file by the id without its first byte.
    if (new_id.renames_debuglink)
      bytes = bytes.patched(link->name_offset, replace_all(link->name, hex(old.value).substr(2), new_id.id.substr(2)));
  }
  const Section* data = find_unloaded(file, ".gnu_debugdata");
  std::optional<Stream> stream = data != nullptr ? debugdata_with(file, *data, id) : std::nullopt;
  if (!stream) return bytes;
  stream->packed.reset();
  const std::optional<Blob> resized = with_sections_replaced(Reader(bytes), {{data->index, pack(*stream)}});
  if (!resized) throw Unsupported("the section .gnu_debugdata repeats the build-id, and cannot change its size");
  return *resized;
}

}  // namespace canon::elf
