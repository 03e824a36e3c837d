#include "formats/binary/pe.h"

#include <algorithm>
#include <array>

namespace canon::pe {
namespace {

constexpr u64 header_pointer = 0x3C;
constexpr u64 coff_size = 20;
constexpr u64 section_size = 40;
constexpr u64 symbol_size = 18;
constexpr std::string_view import_magic{"\0\0\xFF\xFF", 4};  // also of objects with many sections

bool is_known_machine(u16 machine) {
  constexpr auto machines = std::to_array<u16>({0x14C, 0x8664, 0xAA64, 0xA641, 0x1C0, 0x1C4});
  return std::ranges::count(machines, machine) > 0;
}

// The string table follows the symbols, and starts with its own size.
std::optional<u64> end_of_symbols(std::string_view coff, const Blob& bytes) {
  const u64 strings = load<u32>(coff, 8) + symbol_size * load<u32>(coff, 12);
  if (load<u32>(coff, 8) == 0 || !fits(strings, 4, bytes.size())) return std::nullopt;
  return strings + std::max<u64>(load<u32>(bytes.read(strings, 4, "the string table"), 0), 4);
}

void read_sections(File& file, u64 coff_offset, std::string_view coff) {
  const u64 start = coff_offset + coff_size + load<u16>(coff, 16);
  const std::string table = file.bytes.read(start, section_size * load<u16>(coff, 2), "the section table");
  file.end = std::max(start + table.size(), end_of_symbols(coff, file.bytes).value_or(0));
  for (Cursor cursor(table); !cursor.done();) {
    const std::string_view row = cursor.take(section_size);
    const Section section{std::string(until_nul(row.substr(0, 8))), load<u32>(row, 12), load<u32>(row, 20),
                          load<u32>(row, 16)};
    if (section.offset == 0 || section.size == 0) continue;
    if (section.offset < start + table.size()) throw Unsupported("a section overlaps its headers");
    require_range(section.offset, section.size, file.bytes.size(), "a section");
    file.end = std::max(file.end, section.offset + section.size);
    file.sections.push_back(section);
  }
}

struct Table {
  u64 offset;
  u64 size;
};

// A packer may leave a table that exists only in memory.
std::optional<Table> find_table(const File& file, std::string_view entries, u64 index, u64 least_size) {
  if (!fits(8 * index, 8, entries.size())) return std::nullopt;
  const u64 address = load<u32>(entries, 8 * index);
  const u64 size = load<u32>(entries, 8 * index + 4);
  for (const Section& section : file.sections) {
    if (address != 0 && size >= least_size && fits(address - section.address, size, section.size)) {
      return Table{section.offset + address - section.address, size};
    }
  }
  return std::nullopt;
}

void read_debug_table(File& file, const Table& table) {
  constexpr u64 row_size = 28;
  constexpr u64 most_rows = 64;
  constexpr u32 reproducible_type = 16;
  constexpr u16 portable_pdb = 0x504D;  // Its "time" is part of the id that finds the PDB.
  if (table.size > most_rows * row_size) throw Unsupported("the PE debug table is unusually large");
  for (u64 at = table.offset; fits(at - table.offset, row_size, table.size); at += row_size) {
    const std::string row = file.bytes.read(at, row_size, "the debug directory");
    if (load<u32>(row, 12) == reproducible_type) file.times_are_hashes = true;
    if (load<u16>(row, 10) != portable_pdb) file.times.push_back(at + 4);
    constexpr u32 code_view_type = 2;
    constexpr u64 path_offset = 24;  // behind the magic, the GUID and the age
    const u64 offset = load<u32>(row, 24);
    const u64 size = load<u32>(row, 16);
    if (load<u32>(row, 12) == code_view_type && size > path_offset && size < 64 * kib &&
        fits(offset, size, file.bytes.size()) && file.bytes.read(offset, 4) == "RSDS")
      file.pdb_paths.emplace_back(offset + path_offset, size - path_offset);
    file.end = std::max(file.end, offset + size);
  }
}

void read_optional_header(File& file, u64 offset, std::string_view header) {
  constexpr u64 exports = 0;
  constexpr u64 certificates = 4;
  constexpr u64 debug = 6;
  constexpr u64 dotnet = 14;
  constexpr u32 strong_name_flag = 8;
  const auto magic = load<u16>(header, 0);
  if (magic != 0x10B && magic != 0x20B) throw Unsupported("the PE optional header is of an unknown kind");
  const u64 entries_at = magic == 0x10B ? 96 : 112;
  const u64 count = load<u32>(header, entries_at - 4);
  const std::string_view entries = header.substr(entries_at, 8 * count);
  file.checksum_offset = offset + 64;
  const std::optional<Table> debug_table = find_table(file, entries, debug, 1);
  if (const auto table = find_table(file, entries, exports, 8)) {
    if (debug_table && table->offset + 8 > debug_table->offset &&
        table->offset < debug_table->offset + debug_table->size) {
      throw Unsupported("the PE export and debug tables overlap");
    }
    file.times.push_back(table->offset + 4);
  }
  if (debug_table) read_debug_table(file, *debug_table);
  if (const auto table = find_table(file, entries, dotnet, 20)) {
    file.is_strong_named = (file.word(table->offset + 16) & strong_name_flag) != 0;
  }
  if (entries.size() >= 8 * (certificates + 1) && load<u32>(entries, 8 * certificates + 4) != 0) {
    file.certificate_entry = offset + entries_at + 8 * certificates;
  }
}

}  // namespace

void File::set_word(u64 offset, u64 value) {
  std::string field;
  append<u32>(field, value);
  if (word(offset) != value) bytes = bytes.patched(offset, std::move(field));
}

bool is_image(std::string_view head) {
  if (!head.starts_with("MZ") || head.size() < header_pointer + 4) return false;
  const u64 at = load<u32>(head, header_pointer);
  return at < head.size() && head.substr(at).starts_with({"PE\0\0", 4});
}

// An object has no magic, so its sizes have to add up.
bool is_object(std::string_view head, const Blob& bytes) {
  if (head.size() < coff_size) return false;
  if (head.starts_with(import_magic)) return load<u16>(head, 4) <= 2 && is_known_machine(load<u16>(head, 6));
  return is_known_machine(load<u16>(head, 0)) && load<u16>(head, 16) == 0 &&
         end_of_symbols(head, bytes) == bytes.size();
}

File read(const Blob& bytes) {
  File file;
  file.bytes = bytes;
  if (bytes.head(4) == import_magic) {
    file.times = {8};
    file.end = bytes.size();
    return file;
  }
  const u64 coff_offset = bytes.head(2) == "MZ" ? u64{4} + file.word(header_pointer) : 0;
  const std::string coff = bytes.read(coff_offset, coff_size, "the COFF header");
  file.times = {coff_offset + 4};
  read_sections(file, coff_offset, coff);
  if (coff_offset != 0) {
    read_optional_header(file, coff_offset + coff_size,
                         bytes.read(coff_offset + coff_size, load<u16>(coff, 16), "the optional header"));
  }
  return file;
}

// The 16-bit words added up with their carries folded in, plus the size.
u32 true_checksum(const File& file, u64 checksum_offset) {
  u64 sum = 0;
  unsigned shift = 0;
  file.bytes.patched(checksum_offset, std::string(4, '\0')).stream([&](std::string_view bytes) {
    for (const char byte : bytes) {
      sum += u64{static_cast<u8>(byte)} << shift;
      shift ^= 8U;
    }
  });
  while (sum > UINT16_MAX) sum = (sum & UINT16_MAX) + (sum >> 16U);
  return static_cast<u32>(sum + file.bytes.size());
}

}  // namespace canon::pe
