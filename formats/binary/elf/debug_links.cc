#include "formats/binary/elf/debug_links.h"

#include "formats/binary/elf/packed_section.h"
#include "support/text/text.h"

namespace canon::elf {
namespace {

// Notes do not count, since a file that holds only debug info has those too.
bool is_loaded(const Section& section) {
  return section.header.sh_type != SHT_NOTE && (section.header.sh_flags & SHF_ALLOC) != 0;
}

}  // namespace

std::optional<DebugLink> find_debug_link(const Reader& file) {
  const Section* section = file.find(".gnu_debuglink");
  if (section == nullptr || !section->has_bytes()) return std::nullopt;
  const std::string_view bytes = file.bytes(*section);
  const std::string_view name = until_nul(bytes);
  const u64 crc_at = round_up(name.size() + 1, 4);
  return DebugLink{name, section->header.sh_offset,
                   load<u32>(slice(bytes, crc_at, 4, "the CRC in .gnu_debuglink"), 0, file.order()),
                   section->header.sh_offset + crc_at};
}

bool has_dwarf(const Reader& file) {
  return std::ranges::any_of(file.sections(), [](const Section& section) {
    return is_one_of(section.name, {".debug_info", ".zdebug_info"}) && section.has_bytes() &&
           section.header.sh_size > 0;
  });
}

bool holds_debug_paths(const Section& section) { return is_one_of(dwarf_name(section), {"str", "line_str", "line"}); }

bool has_debug_info_without_entries(const Reader& file) {
  const auto is_other_info = [&](const Section& section) {
    return !is_one_of(dwarf_name(section), {"", "frame"}) && !holds_debug_paths(section) && section.header.sh_size > 0;
  };
  return std::ranges::any_of(file.sections(), is_loaded) && std::ranges::any_of(file.sections(), holds_debug_paths) &&
         std::ranges::none_of(file.sections(), is_other_info);
}

std::string unmatched_id(size_t size) {
  std::string id = "no debug file fits";
  id.resize(size, '.');
  return id;
}

bool is_debug_file(const Reader& file) {
  const auto is_code = [](const Section& section) { return (section.header.sh_flags & SHF_EXECINSTR) != 0; };
  const Section* dynamic = file.find(".dynamic");
  return (dynamic != nullptr && !dynamic->has_bytes()) ||
         std::ranges::any_of(file.sections(), [&](const Section& section) {
           return is_code(section) && !section.has_bytes() && section.name == ".text";
         });
}

bool is_shared_debug_file(const Reader& file) {
  const auto is_for_linking = [](const Section& section) {
    return section.header.sh_type == SHT_REL || section.header.sh_type == SHT_RELA || is_loaded(section);
  };
  return file.header().e_type == ET_REL && std::ranges::none_of(file.sections(), is_for_linking) && file.build_id();
}

Note shared_file_id(const Reader& file) {
  const Section* link = file.find(".gnu_debugaltlink");
  if (link == nullptr) return {};
  const std::string_view bytes = file.bytes(*link);
  const size_t start = std::min(until_nul(bytes).size() + 1, bytes.size());
  return {"", 0, bytes.substr(start), link->header.sh_offset + start};
}

}  // namespace canon::elf
