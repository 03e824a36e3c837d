#include "formats/binary/elf/layout.h"

#include <algorithm>

#include "formats/binary/elf/debug_links.h"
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

// A debug file may keep the program headers of its program, which then describe none of its own bytes.
u64 end_of_segments(const Reader& file) {
  const GElf_Ehdr& header = file.header();
  u64 end = std::max<u64>(header.e_ehsize, file.word_size() == 8 ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr));
  end = std::max(end, header.e_phoff + file.segments().size() * header.e_phentsize);
  if (is_debug_file(file)) return end;
  for (const GElf_Phdr& segment : file.segments()) {
    if (segment.p_filesz == 0) continue;
    end = std::max(
        end, fits(segment.p_offset, segment.p_filesz, UINT64_MAX) ? segment.p_offset + segment.p_filesz : UINT64_MAX);
  }
  return end;
}

bool is_loaded(const Reader& file, const Section& section) {
  return (section.header.sh_flags & SHF_ALLOC) != 0 && file.header().e_type != ET_REL;
}

// In the order of the file. An empty section comes before the piece that starts at its offset.
std::vector<Piece> pieces_from(const Reader& file, u64 start) {
  std::vector<Piece> pieces;
  for (const Section& section : file.sections()) {
    const GElf_Shdr& header = section.header;
    const u64 size = section.has_bytes() ? header.sh_size : 0;
    if (header.sh_offset < start || (size == 0 && is_loaded(file, section))) continue;
    // A linker copies an object's sections, so their alignment in the file does not matter.
    const u64 most = file.header().e_type == ET_REL ? largest_alignment : UINT64_MAX;
    pieces.push_back({header.sh_offset, size, std::clamp<u64>(header.sh_addralign, 1, most), &section});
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
        (piece.section != nullptr && is_loaded(file, *piece.section)) ||
        !file.file().slice(end, piece.offset - end).is_zero()) {
      return false;
    }
    end = piece.offset + piece.size;
  }
  return true;
}

u64 start_of(const Reader& file, const std::map<size_t, NewSection>& sections) {
  u64 start = file.file().size();
  for (const auto& [index, section] : sections) start = std::min(start, file.section(index).header.sh_offset);
  return start;
}

// A section header is a name, a type, and then words: flags, address, offset and size. Two links and the alignment
// follow.
std::optional<Blob> lay_out(const Reader& file, const std::map<size_t, NewSection>& sections, u64 start) {
  const std::vector<Piece> pieces = pieces_from(file, start);
  if (pieces.empty() || end_of_segments(file) > start || !can_move(file, pieces, start)) return std::nullopt;

  const GElf_Ehdr& header = file.header();
  const size_t word = file.word_size();
  std::string table(file.bytes(header.e_shoff, file.sections().size() * header.e_shentsize));
  u64 table_offset = header.e_shoff;
  BlobBuilder out;
  out.append(file.file().slice(0, start));
  for (const Piece& piece : pieces) {
    const auto replacement = piece.section != nullptr ? sections.find(piece.section->index) : sections.end();
    const bool is_new = replacement != sections.end();
    out.pad_to(is_new ? std::clamp<u64>(replacement->second.alignment, 1, largest_alignment) : piece.alignment);
    const auto set = [&](u64 field, u64 value) {
      store_word(table, piece.section->index * header.e_shentsize + field, word, value, file.order());
    };
    if (piece.section == nullptr) table_offset = out.size();
    if (piece.section != nullptr) set(8 + 2 * word, out.size());
    if (is_new) {
      set(8, replacement->second.flags);
      set(8 + 3 * word, replacement->second.content.size());
      set(16 + 4 * word, replacement->second.alignment);
    }
    out.append(is_new ? replacement->second.content : file.file().slice(piece.offset, piece.size));
  }
  out.append(file.file().from(pieces.back().offset + pieces.back().size));
  if (word == 4 && out.size() > UINT32_MAX) return std::nullopt;

  std::string table_field;
  append_word(table_field, word, table_offset, file.order());
  return out.finish()
      .patched(table_offset, std::move(table))
      .patched(word == 8 ? offsetof(Elf64_Ehdr, e_shoff) : offsetof(Elf32_Ehdr, e_shoff), std::move(table_field));
}

}  // namespace

std::optional<Blob> with_sections_replaced(const Reader& file, const std::map<size_t, Blob>& contents) {
  std::map<size_t, NewSection> sections;
  for (const auto& [index, content] : contents)
    sections[index] = {content, file.section(index).header.sh_flags, file.section(index).header.sh_addralign};
  return lay_out(file, sections, start_of(file, sections));
}

std::optional<Blob> with_sections_laid_out(const Reader& file, const std::map<size_t, NewSection>& sections) {
  const u64 first = start_of(file, sections);
  u64 start = end_of_segments(file);
  for (const Piece& piece : pieces_from(file, 0)) {
    if (piece.offset < first && piece.size > 0) start = std::max(start, piece.offset + piece.size);
  }
  return start <= first ? lay_out(file, sections, start) : std::nullopt;
}

}  // namespace canon::elf
