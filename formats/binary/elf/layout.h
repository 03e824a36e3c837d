// Sections that no segment maps lie at the end of a file, with the section table. They can grow, shrink and move.
#pragma once

#include <map>

#include "formats/binary/elf/reader.h"

namespace canon::elf {

// Gives sections, by index, new contents, and closes up all that follows the first of them. None when that would move
// a segment or lose a byte that is not zero. The file's sections must not overlap.
std::optional<Blob> with_sections_replaced(const Reader& file, const std::map<size_t, Blob>& contents);

struct NewSection {
  Blob content;
  u64 flags;
  u64 alignment;
};

// The same with new headers too. The padding in front of the first is laid out anew as well, and in an object file
// every section may move.
std::optional<Blob> with_sections_laid_out(const Reader& file, const std::map<size_t, NewSection>& sections);

}  // namespace canon::elf
