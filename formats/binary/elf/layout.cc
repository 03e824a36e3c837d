#include "formats/binary/elf/layout.h"

#include <algorithm>

#include "support/bytes/spool.h"

namespace canon::elf {
namespace {

// No tool needs a larger alignment for a section that is not loaded, and a larger one could make the padding huge.
constexpr u64 largest_alignment = 64;

// A section or the section table.
struct Piece {
  u64 offset;
  u64 size;
  u64 alignment;
  const Section* section;  // null for the table
};

bool is_past_segments(const Reader& file, u64 offset) {
  const GElf_Ehdr& header = file.header();
  return header.e_ehsize <= offset && offset >= sizeof(Elf64_Ehdr) &&
         fits(header.e_phoff, file.segments().size() * header.e_phentsize, offset) &&
         std::ranges::all_of(file.segments(), [&](const GElf_Phdr& segment) {
           return segment.p_filesz == 0 || fits(segment.p_offset, segment.p_filesz, offset);
         });
}

// In the order of the file. An empty section comes before the piece that starts at its offset.
std::vector<Piece> pieces_from(const Reader& file, u64 start) {
  std::vector<Piece> pieces;
  for (const Section& section : file.sections()) {
    const GElf_Shdr& header = section.header;
    const u64 size = section.has_bytes() ? header.sh_size : 0;
    if (header.sh_offset < start || (size == 0 && (header.sh_flags & SHF_ALLOC) != 0)) continue;
    pieces.push_back({header.sh_offset, size, std::max<u64>(header.sh_addralign, 1), &section});
  }
  const GElf_Ehdr& header = file.header();
  if (header.e_shoff >= start)
    pieces.push_back({header.e_shoff, file.sections().size() * header.e_shentsize, file.word_size(), nullptr});
  std::ranges::stable_sort(pieces, {}, [](const Piece& piece) { return std::pair(piece.offset, piece.size); });
  return pieces;
}

bool can_move(const Reader& file, const std::vector<Piece>& pieces, u64 start) {
  u64 end = start;
  for (const Piece& piece : pieces) {
    if (piece.offset < end || piece.offset > file.file().size() || piece.alignment > largest_alignment ||
        (piece.section != nullptr && (piece.section->header.sh_flags & SHF_ALLOC) != 0) ||
        !file.file().slice(end, piece.offset - end).is_zero()) {
      return false;
    }
    end = piece.offset + piece.size;
  }
  return true;
}

}  // namespace

std::optional<Blob> with_sections_replaced(const Reader& file, const std::map<size_t, Blob>& contents) {
  u64 start = file.file().size();
  for (const auto& [index, content] : contents) start = std::min(start, file.section(index).header.sh_offset);
  const std::vector<Piece> pieces = pieces_from(file, start);
  if (pieces.empty() || !is_past_segments(file, start) || !can_move(file, pieces, start)) return std::nullopt;

  const GElf_Ehdr& header = file.header();
  const size_t word = file.word_size();
  std::string table(file.bytes(header.e_shoff, file.sections().size() * header.e_shentsize));
  u64 table_offset = header.e_shoff;
  BlobBuilder out;
  out.append(file.file().slice(0, start));
  for (const Piece& piece : pieces) {
    out.pad_to(piece.alignment);
    Blob content = file.file().slice(piece.offset, piece.size);
    if (piece.section == nullptr) {
      table_offset = out.size();
    } else {
      const size_t index = piece.section->index;
      const u64 offset_field =
          index * header.e_shentsize + (word == 8 ? offsetof(Elf64_Shdr, sh_offset) : offsetof(Elf32_Shdr, sh_offset));
      store_word(table, offset_field, word, out.size(), file.order());
      if (contents.contains(index)) {
        content = contents.at(index);
        store_word(table, offset_field + word, word, content.size(), file.order());  // sh_size follows sh_offset.
      }
    }
    out.append(content);
  }
  out.append(file.file().from(pieces.back().offset + pieces.back().size));
  if (word == 4 && out.size() > UINT32_MAX) return std::nullopt;

  std::string table_field;
  append_word(table_field, word, table_offset, file.order());
  return out.finish()
      .patched(table_offset, std::move(table))
      .patched(word == 8 ? offsetof(Elf64_Ehdr, e_shoff) : offsetof(Elf32_Ehdr, e_shoff), std::move(table_field));
}

}  // namespace canon::elf
