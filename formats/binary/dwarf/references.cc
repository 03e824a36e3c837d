#include "formats/binary/dwarf/references.h"

#include <dwarf.h>

#include "support/text/text.h"

namespace canon::dwarf {
namespace {

// Reads one unit, table or list of a section.
class Stream {
 public:
  Stream(Data& data, std::endian order) : data_(&data), bytes_(data.bytes), order_(order) {}

  Data& data() const { return *data_; }
  u64 at() const { return at_; }
  bool done() const { return at_ >= bytes_.size(); }
  void seek(u64 at) { at_ = at; }
  void skip(u64 size) {
    require_range(at_, size, bytes_.size(), "a field of the debug info");
    at_ += size;
  }
  u64 fixed(size_t size) {
    skip(size);
    return load_word(bytes_, at_ - size, size, order_);
  }
  u64 leb128() {
    u64 value = 0;
    for (unsigned shift = 0;; shift += 7) {
      const u64 byte = fixed(1);
      if (shift < 64) value |= (byte & 0x7FU) << shift;
      if (byte < 0x80) return value;
    }
  }
  std::string_view string() {
    const std::string_view text = string_at(bytes_, at_);
    at_ += text.size() + 1;
    return text;
  }
  // What the length in front of a unit covers. It also tells the width of the unit's offsets.
  Stream take_unit() {
    Stream unit = *this;
    u64 length = fixed(4);
    unit.width = length == UINT32_MAX ? 8 : 4;
    if (unit.width == 8) length = fixed(8);
    unit.at_ = at_;
    skip(length);
    unit.bytes_ = bytes_.substr(0, at_);
    return unit;
  }

  u8 width = 4;
  u8 address_size = 0;
  u64 version = 0;

 private:
  Data* data_;
  std::string_view bytes_;
  std::endian order_;
  u64 at_ = 0;
};

struct Attribute {
  u64 name;
  u64 form;
};

struct Abbreviation {
  u64 tag = 0;
  std::vector<Attribute> attributes;
};
using Abbreviations = std::unordered_map<u64, Abbreviation>;

void read_version(Stream& unit, u64 first, u64 last) {
  unit.version = unit.fixed(2);
  if (unit.version < first || unit.version > last)
    throw Unsupported(fmt::format("{} is of the unknown version {}", unit.data().section->name, unit.version));
}

u64 size_of_value(Stream& unit, u64 form) {
  switch (form) {
    case DW_FORM_data1:
    case DW_FORM_ref1:
    case DW_FORM_flag:
    case DW_FORM_addrx1: return 1;
    case DW_FORM_data2:
    case DW_FORM_ref2:
    case DW_FORM_addrx2: return 2;
    case DW_FORM_addrx3: return 3;
    case DW_FORM_data4:
    case DW_FORM_ref4:
    case DW_FORM_ref_sup4:
    case DW_FORM_addrx4: return 4;
    case DW_FORM_data8:
    case DW_FORM_ref8:
    case DW_FORM_ref_sig8:
    case DW_FORM_ref_sup8: return 8;
    case DW_FORM_data16: return 16;
    case DW_FORM_addr: return unit.address_size;
    case DW_FORM_ref_addr: return unit.version == 2 ? unit.address_size : unit.width;
    case DW_FORM_sec_offset:
    case DW_FORM_GNU_ref_alt: return unit.width;
    case DW_FORM_block1: return unit.fixed(1);
    case DW_FORM_block2: return unit.fixed(2);
    case DW_FORM_block4: return unit.fixed(4);
    case DW_FORM_block:
    case DW_FORM_exprloc: return unit.leb128();
    case DW_FORM_sdata:
    case DW_FORM_udata:
    case DW_FORM_ref_udata:
    case DW_FORM_addrx:
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
    case DW_FORM_GNU_addr_index: unit.leb128(); return 0;
    default: throw Unsupported(fmt::format("the debug info has the unknown form {:#x}", form));
  }
}

Use use_of(u64 tag, u64 attribute) {
  constexpr u64 llvm_include_path = 0x3E00;
  constexpr u64 llvm_sysroot = 0x3E02;
  if (attribute == DW_AT_comp_dir || attribute == llvm_include_path || attribute == llvm_sysroot) return Use::path;
  if (attribute != DW_AT_name) return Use::other;
  return tag == DW_TAG_compile_unit || tag == DW_TAG_partial_unit ? Use::path : Use::name;
}

class Finder {
 public:
  explicit Finder(Sections& sections) : sections_(sections) {}

  References run() {
    for (Data& data : sections_.all()) {
      if (data.name == "info" || data.name == "types") for_each_unit(data, &Finder::read_unit);
      if (data.name == "line") for_each_unit(data, &Finder::read_line_header);
      if (data.name == "names") for_each_unit(data, &Finder::read_name_index);
      for (Stream list(data, sections_.order()); data.name == "macro" && !list.done();) read_macros(list);
    }
    if (Data* offsets = sections_.find("str_offsets")) for_each_unit(*offsets, &Finder::read_string_offsets);
    return std::move(found_);
  }

 private:
  void for_each_unit(Data& data, void (Finder::*read)(Stream&)) {
    for (Stream all(data, sections_.order()); !all.done();) {
      if (Stream unit = all.take_unit(); !unit.done()) (this->*read)(unit);
    }
  }

  void add(Stream& stream, Table table, Use use = Use::other, u8 width = 0) {
    found_.offsets.push_back(
        {&stream.data(), static_cast<u32>(stream.at()), width != 0 ? width : stream.width, table, use});
    stream.skip(found_.offsets.back().width);
  }

  u64 read_offset(Stream& stream) const {
    stream.skip(stream.width);
    return sections_.offset_at(stream.data(), stream.at() - stream.width, stream.width);
  }

  void read_value(Stream& unit, u64 form, Use use, std::vector<std::string_view>& paths_in_place) {
    while (form == DW_FORM_indirect) form = unit.leb128();
    switch (form) {
      case DW_FORM_strp: return add(unit, Table::str, use);
      case DW_FORM_line_strp: return add(unit, Table::line_str, use);
      case DW_FORM_GNU_strp_alt: return add(unit, Table::shared_str, use);
      case DW_FORM_string:
        if (const std::string_view text = unit.string(); use == Use::path) paths_in_place.push_back(text);
        return;
      case DW_FORM_strx:
      case DW_FORM_GNU_str_index: indexes_.emplace_back(unit.leb128(), use); return;
      case DW_FORM_strx1:
      case DW_FORM_strx2:
      case DW_FORM_strx3:
      case DW_FORM_strx4: indexes_.emplace_back(unit.fixed(form - DW_FORM_strx1 + 1), use); return;
      default: unit.skip(size_of_value(unit, form));
    }
  }

  const Abbreviations& abbreviations_at(u64 offset) {
    constexpr size_t most_attributes = 1000;
    const auto [table, is_new] = abbreviations_.try_emplace(offset);
    if (!is_new) return table->second;
    Data* data = sections_.find("abbrev");
    require(data != nullptr, "the debug info has no .debug_abbrev");
    Stream stream(*data, sections_.order());
    stream.seek(offset);
    for (u64 code = 0; (code = stream.leb128()) != 0;) {
      Abbreviation abbreviation{stream.leb128(), {}};
      stream.skip(1);
      for (size_t count = 0;; ++count) {
        const Attribute attribute{stream.leb128(), stream.leb128()};
        if (attribute.name == 0 && attribute.form == 0) break;
        require(count < most_attributes, "a DWARF entry has more than 1000 attributes");
        if (attribute.form == DW_FORM_implicit_const) stream.leb128();
        if (attribute.form != DW_FORM_implicit_const && attribute.form != DW_FORM_flag_present)
          abbreviation.attributes.push_back(attribute);
      }
      table->second.try_emplace(code, std::move(abbreviation));
    }
    abbreviation_bytes_ += stream.at() - offset;
    require(abbreviation_bytes_ <= 2 * data->bytes.size(), "the tables in .debug_abbrev overlap");
    return table->second;
  }

  const Abbreviations& read_unit_header(Stream& unit) {
    constexpr u64 signature_size = 8;
    read_version(unit, 2, 5);
    u64 type = unit.data().name == "types" ? DW_UT_type : DW_UT_compile;
    if (unit.version == 5) {
      type = unit.fixed(1);
      unit.address_size = static_cast<u8>(unit.fixed(1));
    }
    const Abbreviations& abbreviations = abbreviations_at(read_offset(unit));
    if (unit.version < 5) unit.address_size = static_cast<u8>(unit.fixed(1));
    if (type != DW_UT_compile && type != DW_UT_partial) unit.skip(signature_size);
    if (type == DW_UT_type || type == DW_UT_split_type) unit.skip(unit.width);
    return abbreviations;
  }

  void read_unit(Stream& unit) {
    const Abbreviations& abbreviations = read_unit_header(unit);
    u64 index_base = 0;
    indexes_.clear();
    while (!unit.done()) {
      const u64 code = unit.leb128();
      if (code == 0) continue;
      const auto abbreviation = abbreviations.find(code);
      require(abbreviation != abbreviations.end(), "a DWARF entry has an abbreviation that .debug_abbrev lacks");
      for (const auto& [name, form] : abbreviation->second.attributes) {
        found_.is_split = found_.is_split || name == DW_AT_dwo_name || name == DW_AT_GNU_dwo_name;
        if (name == DW_AT_stmt_list) {
          require(form == DW_FORM_sec_offset || form == DW_FORM_data4 || form == DW_FORM_data8,
                  "DW_AT_stmt_list is no offset");
          add(unit, Table::line, Use::other, static_cast<u8>(size_of_value(unit, form)));
        } else if (name == DW_AT_str_offsets_base && form == DW_FORM_sec_offset) {
          index_base = read_offset(unit);
        } else {
          read_value(unit, form, use_of(abbreviation->second.tag, name), found_.paths_in_units);
        }
      }
    }
    require(indexes_.empty() || found_.is_split || sections_.find("str_offsets") != nullptr,
            "the debug info has no .debug_str_offsets");
    for (const auto& [index, use] : indexes_) {
      if (use != Use::other)
        uses_[index_base + index * unit.width] = std::max(uses_[index_base + index * unit.width], use);
    }
  }

  // DWARF 5 first says what each directory or file consists of.
  void read_line_entries(Stream& table, LineHeader& header) {
    std::vector<Attribute> formats(table.fixed(1));
    for (Attribute& format : formats) format = {table.leb128(), table.leb128()};
    for (u64 count = table.leb128(); count > 0; --count) {
      const u64 start = table.at();
      for (const auto& [content, form] : formats)
        read_value(table, form, content == DW_LNCT_path ? Use::path : Use::other, header.paths);
      require(table.at() > start, "a line table has an empty entry");
    }
  }

  void read_line_header(Stream& table) {
    LineHeader header{table.at() - table.width, 0, table.width, {}};
    read_version(table, 2, 5);
    if (table.version == 5) table.skip(2);  // the sizes of an address and a segment
    header.header_length_at = table.at();
    if (table.data().relocations.contains(header.length_at) || table.data().relocations.contains(table.at()))
      throw Unsupported("the length of a line table is left to the linker");
    const u64 length = table.fixed(table.width);
    const u64 start = table.at();
    table.skip(table.version >= 4 ? 5 : 4);
    table.skip(std::max<u64>(table.fixed(1), 1) - 1);  // the sizes of the standard opcodes
    for (const bool is_file : {false, true}) {
      if (table.version == 5) read_line_entries(table, header);
      for (std::string_view path; table.version < 5 && !(path = table.string()).empty();) {
        header.paths.push_back(path);
        for (int field = 0; is_file && field < 3; ++field) table.leb128();
      }
    }
    require(table.at() - start <= length, "a line table's header is longer than it says");
    found_.line_headers.push_back(std::move(header));
  }

  void read_macros(Stream& list) {
    read_version(list, 4, 5);
    const u64 flags = list.fixed(1);
    if (flags > 3) throw Unsupported(".debug_macro defines opcodes of its own");
    list.width = (flags & 1U) != 0 ? 8 : 4;
    if ((flags & 2U) != 0) add(list, Table::line);
    for (u64 opcode = 0; (opcode = list.fixed(1)) != 0;) {
      const bool is_import = opcode == DW_MACRO_import || opcode == DW_MACRO_import_sup;
      if (!is_import && opcode != DW_MACRO_end_file) list.leb128();  // the line
      switch (opcode) {
        case DW_MACRO_define:
        case DW_MACRO_undef: list.string(); break;
        case DW_MACRO_define_strp:
        case DW_MACRO_undef_strp: add(list, Table::str); break;
        case DW_MACRO_define_sup:
        case DW_MACRO_undef_sup: add(list, Table::shared_str); break;
        case DW_MACRO_start_file:
        case DW_MACRO_define_strx:
        case DW_MACRO_undef_strx: list.leb128(); break;
        case DW_MACRO_import:
        case DW_MACRO_import_sup: list.skip(list.width); break;
        case DW_MACRO_end_file: break;
        default: throw Unsupported(fmt::format(".debug_macro has the unknown opcode {:#x}", opcode));
      }
    }
  }

  void read_name_index(Stream& index) {
    read_version(index, 5, 5);
    index.skip(2);
    const u64 units = index.fixed(4) + index.fixed(4);
    const u64 foreign_units = index.fixed(4);
    const u64 buckets = index.fixed(4);
    const u64 names = index.fixed(4);
    index.skip(4);
    index.skip(round_up(index.fixed(4), 4));  // the augmentation
    index.skip(units * index.width + 8 * foreign_units + 4 * buckets + (buckets > 0 ? 4 * names : 0));
    for (u64 name = 0; name < names; ++name) add(index, Table::str);
  }

  void read_string_offsets(Stream& table) {
    read_version(table, 5, 5);
    table.skip(2);
    while (!table.done()) {
      const auto use = uses_.find(table.at());
      add(table, Table::str, use == uses_.end() ? Use::other : use->second);
    }
  }

  Sections& sections_;
  References found_;
  std::unordered_map<u64, Abbreviations> abbreviations_;
  u64 abbreviation_bytes_ = 0;
  std::vector<std::pair<u64, Use>> indexes_;  // of the unit's strings in .debug_str_offsets
  std::unordered_map<u64, Use> uses_;         // by the offset in that section
};

}  // namespace

References find_references(Sections& sections) { return Finder(sections).run(); }

}  // namespace canon::dwarf
