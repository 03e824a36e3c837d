// Two sections of a stripped file change in size for reasons that are noise. .gnu_debuglink names the debug file, which
// rpm names after the release. .gnu_debugdata is a small debug file, compressed with xz, that has the same build-id.
#include "formats/binary/elf/layout.h"
#include "formats/codecs/stream.h"
#include "normalizers/binary/elf/elf_passes.h"

namespace canon::elf {
namespace {

constexpr u64 empty_debuglink_size = 8;  // an empty name, padding and a CRC

// None when the section is not one xz stream of an ELF file. Such a section is compared as it is.
std::optional<Blob> plain_debugdata(const Reader& file, const Section& section) {
  return if_readable([&] {
    // Symbol tables shrink to about a tenth. The limit keeps a small file from unpacking to a huge one.
    SizeBudget budget(16 * mib + 64 * section.header.sh_size);
    const Stream stream = unpack(file.content(section), Codec::xz, budget);
    require(stream.frames == 1 && stream.trailer.empty(), ".gnu_debugdata holds more than one xz stream");
    const Reader inner(stream.content);
    const std::optional<Note> id = inner.build_id();
    const bool is_copy = id && id->value == file.build_id().value_or(Note{}).value;
    return codecs::store_xz(
        is_copy ? stream.content.patched(id->offset, std::string(id->value.size(), '\0')) : stream.content,
        stream.encoding.check);
  });
}

}  // namespace

Blob with_plain_debug_sections(const Reader& file) {
  const auto find = [&](std::string_view name) {
    const Section* section = file.find(name);
    const bool usable = section != nullptr && section->has_bytes() && section->header.sh_size > 0 &&
                        (section->header.sh_flags & SHF_ALLOC) == 0;
    return usable ? section : nullptr;
  };
  std::map<size_t, Blob> contents;
  if (const Section* link = find(".gnu_debuglink")) contents[link->index] = Blob::zeros(empty_debuglink_size);
  if (const Section* data = find(".gnu_debugdata")) {
    if (const std::optional<Blob> plain = plain_debugdata(file, *data)) contents[data->index] = *plain;
  }
  return contents.empty() ? file.file() : with_sections_replaced(file, contents).value_or(file.file());
}

}  // namespace canon::elf
