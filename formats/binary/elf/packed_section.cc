#include "formats/binary/elf/packed_section.h"

#include "formats/codecs/codecs.h"

namespace canon::elf {
namespace {

constexpr u32 zstd_type = 2;  // Older versions of elf.h lack ELFCOMPRESS_ZSTD.
constexpr std::string_view gnu_magic = "ZLIB";
constexpr u64 gnu_header_size = 12;

// A compression header is three words: the type, the size and the alignment.
std::string_view header_of(const Reader& file, const Section& section) {
  require(section.header.sh_size >= 3 * file.word_size(), "a compressed section is shorter than its header");
  return file.bytes(section.header.sh_offset, 3 * file.word_size());
}

bool has_header(const Section& section) { return (section.header.sh_flags & SHF_COMPRESSED) != 0; }

u64 header_word(const Reader& file, const Section& section, u64 index) {
  return load_word(header_of(file, section), index * file.word_size(), file.word_size(), file.order());
}

}  // namespace

std::string_view dwarf_name(const Section& section) {
  if (!section.name.starts_with(".debug_") && !section.name.starts_with(".zdebug_")) return "";
  return section.name.substr(section.name.find('_') + 1);
}

Packing packing_of(const Reader& file, const Section& section) {
  if (!has_header(section))
    return section.name.starts_with(".z") && file.content(section).head(4) == gnu_magic ? Packing::gnu : Packing::none;
  const auto type = load<u32>(header_of(file, section), 0, file.order());
  if (type != ELFCOMPRESS_ZLIB && type != zstd_type) throw Unsupported("a section is compressed in an unknown way");
  return type == zstd_type ? Packing::zstd : Packing::zlib;
}

u64 unpacked_size(const Reader& file, const Section& section) {
  const Packing packing = packing_of(file, section);
  if (packing == Packing::gnu) return load<u64>(file.content(section).read(4, 8, "a section's size"), 0, big);
  return packing == Packing::none ? file.content(section).size() : header_word(file, section, 1);
}

Blob unpack_section(const Reader& file, const Section& section) {
  const Packing packing = packing_of(file, section);
  if (packing == Packing::none) return file.content(section);
  const u64 size = unpacked_size(file, section);
  const Blob packed = file.content(section).from(packing == Packing::gnu ? gnu_header_size : 3 * file.word_size());
  SizeBudget budget(size);
  std::vector<Blob> frames;
  try {
    for (u64 at = 0; at < packed.size();) {
      const codecs::Decoded frame = packing == Packing::zstd ? codecs::decode_zstd(packed.from(at), budget)
                                                             : codecs::decode_zlib(packed.from(at), budget, size);
      frames.push_back(frame.content);
      at += frame.consumed;
    }
  } catch (const LimitExceeded&) {
    throw Malformed("a compressed section holds more than its header says");
  }
  Blob content = Blob::join(frames);
  require(content.size() == size, "a compressed section holds less than its header says");
  return content;
}

NewSection pack_section(const Reader& file, const Section& section, const Blob& content, Packing packing,
                        std::optional<int> level) {
  const u64 flags = section.header.sh_flags & ~u64{SHF_COMPRESSED};
  const u64 alignment = has_header(section) ? header_word(file, section, 2) : section.header.sh_addralign;
  if (packing == Packing::none) return {content, flags, alignment};
  std::string header;
  if (packing == Packing::gnu) {
    append<u64>(header = gnu_magic, content.size(), big);
    return {Blob::join({Blob(header), codecs::encode_zlib(content, level)}), flags, alignment};
  }
  append<u32>(header, packing == Packing::zstd ? zstd_type : ELFCOMPRESS_ZLIB, file.order());
  header.resize(file.word_size());
  for (const u64 word : {content.size(), alignment}) append_word(header, file.word_size(), word, file.order());
  Blob packed;
  if (packing == Packing::zlib) packed = codecs::encode_zlib(content, level);
  if (packing == Packing::zstd)
    packed = level ? codecs::encode_zstd(content, *level, false) : codecs::store_zstd(content);
  return {Blob::join({Blob(header), packed}), flags | SHF_COMPRESSED, file.word_size()};
}

}  // namespace canon::elf
