// Has libdw read the debug info before and after --map-path. It shares no step with the rewriting, apart from unpacking
// the sections. Each side becomes a hash of all strings, line rows and macros, with paths mapped on both sides. The
// fields that held their offsets are then blanked, and all other bytes of the DIEs have to be equal.
#include <dwarf.h>

#include <cstring>

#include "formats/binary/dwarf/libdw.h"
#include "formats/binary/elf/debug_links.h"
#include "normalizers/binary/elf/debug_paths.h"
#include "normalizers/engine/edits.h"
#include "support/text/text.h"

namespace canon::elf {
namespace {

constexpr const char* unreadable_lines = "libdw cannot read a line table";

class Reading {
 public:
  Reading(const dwarf::Libdw& file, const PathMap& map, const std::string* shared_table)
      : file_(file), map_(map), shared_table_(shared_table) {}

  u64 hash() {
    Dwarf_Die unit{};
    int status = 0;
    for (Dwarf_CU* at = nullptr;
         (status = dwarf_get_units(file_.handle(), at, &at, nullptr, nullptr, &unit, nullptr)) == 0;)
      read_unit(unit);
    value_.add(status);
    if (has_debug_info_without_entries(file_.file())) read_lines_without_units();
    for (const Section& section : file_.file().sections()) {
      // libdw does not read the sections of a COMDAT group.
      if (is_one_of(dwarf_name(section), {"info", "types"}) && (section.header.sh_flags & SHF_GROUP) == 0)
        value_.add(file_.file().bytes(section));
    }
    return value_.hash();
  }

 private:
  void add_text(const char* text) {
    value_.add(text != nullptr);
    if (text == nullptr) return;
    const std::string_view old = text;
    if (!PathMap::may_change(old)) return value_.add(old);
    value_.add(map_.apply_in_type_name(map_.apply(old)));
  }

  // libdw cannot open a shared file that has only strings, so these are looked up here.
  void read_shared_string(const Dwarf_Attribute& attribute) {
    const auto offset = load<u32>({reinterpret_cast<const char*>(attribute.valp), 4}, 0, file_.file().order());
    if (shared_table_ == nullptr) return value_.add(offset);
    add_text(offset < shared_table_->size() ? shared_table_->c_str() + offset : nullptr);
  }

  // Returns whether the value is an offset that may have changed.
  bool read_value(Dwarf_Attribute& attribute) {
    const unsigned form = dwarf_whatform(&attribute);
    const bool is_offset = form == DW_FORM_strp || form == DW_FORM_line_strp;
    if (form == DW_FORM_GNU_strp_alt || form == DW_FORM_strp_sup) read_shared_string(attribute);
    if (is_offset || form == DW_FORM_string || form == DW_FORM_strx || (form >= DW_FORM_strx1 && form <= DW_FORM_strx4))
      add_text(dwarf_formstring(&attribute));
    return is_offset || dwarf_whatattr(&attribute) == DW_AT_stmt_list;
  }

  void read_dies(const Dwarf_Die& unit) {
    constexpr size_t deepest = 1000;
    const auto visit = [](Dwarf_Attribute* attribute, void* self) -> int {
      Reading& own = *static_cast<Reading*>(self);
      if (own.read_value(*attribute)) own.offsets_.push_back(attribute->valp);
      // This one is blanked at once, since libdw looks up the unit's directory for its line table.
      if (dwarf_whatform(attribute) == DW_FORM_GNU_strp_alt) std::memset(attribute->valp, UINT8_MAX, 4);
      return DWARF_CB_OK;
    };
    for (std::vector<Dwarf_Die> path{unit}; !path.empty();) {
      if (dwarf_getattrs(&path.back(), visit, this, 0) != 1 || path.size() > deepest)
        throw Unsupported("libdw cannot read a DWARF entry");
      if (Dwarf_Die child{}; dwarf_child(&path.back(), &child) == 0) {
        path.push_back(child);
        continue;
      }
      while (!path.empty() && (path.size() == 1 || dwarf_siblingof(&path.back(), &path.back()) != 0)) path.pop_back();
    }
  }

  void read_lines(Dwarf_Die& unit) {
    Dwarf_Word offset = 0;
    Dwarf_Attribute attribute{};
    if (dwarf_formudata(dwarf_attr(&unit, DW_AT_stmt_list, &attribute), &offset) != 0) return;
    const auto [table, is_new] = line_tables_.try_emplace(offset, line_tables_.size());
    value_.add(table->second);
    if (!is_new) return;
    Dwarf_Files* files = nullptr;
    Dwarf_Lines* lines = nullptr;
    size_t file_count = 0;
    size_t line_count = 0;
    if (dwarf_getsrcfiles(&unit, &files, &file_count) != 0 || dwarf_getsrclines(&unit, &lines, &line_count) != 0)
      throw Unsupported(unreadable_lines);
    add_line_table(files, file_count, lines, line_count);
  }

  void read_lines_without_units() {
    Dwarf_CU* unit = nullptr;
    Dwarf_Files* files = nullptr;
    Dwarf_Lines* lines = nullptr;
    size_t file_count = 0;
    size_t line_count = 0;
    int status = 0;
    for (Dwarf_Off at = 0;
         (status = dwarf_next_lines(file_.handle(), at, &at, &unit, &files, &file_count, &lines, &line_count)) == 0;)
      add_line_table(files, file_count, lines, line_count);
    if (status < 0) throw Unsupported(unreadable_lines);
  }

  void add_line_table(Dwarf_Files* files, size_t file_count, Dwarf_Lines* lines, size_t line_count) {
    for (size_t i = 0; i < file_count; ++i) {
      const char* name = dwarf_filesrc(files, i, nullptr, nullptr);
      value_.add(map_.from_relative_directory(map_.apply(name != nullptr ? name : "")));
    }
    for (size_t i = 0; i < line_count; ++i) {
      Dwarf_Line* row = dwarf_onesrcline(lines, i);
      Dwarf_Addr address = 0;
      int line = 0;
      int column = 0;
      size_t file = 0;
      dwarf_lineaddr(row, &address);
      dwarf_lineno(row, &line);
      dwarf_linecol(row, &column);
      dwarf_line_file(row, &files, &file);
      value_ = Edits::Value(value_.hash(), address, line, column, file);
    }
  }

  void read_macros(Dwarf_Die& unit) {
    const auto visit = [](Dwarf_Macro* macro, void* self) -> int {
      Reading& own = *static_cast<Reading*>(self);
      unsigned opcode = 0;
      dwarf_macro_opcode(macro, &opcode);
      own.value_.add(opcode);
      Dwarf_Attribute parameter{};
      for (size_t i = 0; dwarf_macro_param(macro, i, &parameter) == 0; ++i) {
        // libdw looks up a macro's string index without the unit's base.
        if (dwarf_whatform(&parameter) != DW_FORM_strx) own.read_value(parameter);
      }
      Dwarf_Word offset = 0;
      if (opcode == DW_MACRO_import && dwarf_macro_param1(macro, &offset) == 0 && own.imported_.insert(offset).second)
        own.imports_.push_back(offset);
      return DWARF_CB_OK;
    };
    if (dwarf_hasattr(&unit, DW_AT_macros) == 0 && dwarf_hasattr(&unit, DW_AT_GNU_macros) == 0) return;
    value_.add(dwarf_getmacros(&unit, visit, this, DWARF_GETMACROS_START));
    while (!imports_.empty()) {
      const Dwarf_Off offset = imports_.back();
      imports_.pop_back();
      value_.add(dwarf_getmacros_off(file_.handle(), offset, visit, this, DWARF_GETMACROS_START));
    }
  }

  void read_unit(Dwarf_Die& unit) {
    Dwarf_Die same{};
    u8 width = 0;
    if (dwarf_diecu(&unit, &same, nullptr, &width) == nullptr) throw Unsupported("libdw cannot read a unit");
    read_dies(unit);
    read_lines(unit);
    read_macros(unit);
    for (unsigned char* field : std::exchange(offsets_, {})) std::memset(field, 0, width);
  }

  const dwarf::Libdw& file_;
  const PathMap& map_;
  const std::string* shared_table_;  // null when the shared strings stay
  Edits::Value value_;
  std::vector<unsigned char*> offsets_;  // the unit's fields that are to be blanked
  std::map<u64, size_t> line_tables_;    // numbered in the order of first use
  std::set<u64> imported_;
  std::vector<u64> imports_;  // not read yet
};

}  // namespace

void prove_same_debug_info(const Blob& before, const Blob& after, const SharedStrings* shared, const PathMap& map) {
  const Reader old(before);
  const auto is_lines = [](const Section& section) {
    return dwarf_name(section) == "line" && section.header.sh_size > 0;
  };
  // libdw does not open a file that has only strings.
  if (has_debug_info_without_entries(old) && std::ranges::none_of(old.sections(), is_lines)) return;
  const bool is_shared = is_shared_debug_file(old);
  const auto hash = [&](const Blob& bytes, std::string SharedStrings::* table) -> u64 {
    const dwarf::Libdw file(bytes, {"info", "types", "abbrev", "str", "line_str", "str_offsets", "line", "macro"});
    if (file.handle() == nullptr && is_shared && !has_dwarf(file.file())) return 0;  // Its users prove its strings.
    if (file.handle() == nullptr) throw Unsupported("libdw cannot read the debug info");
    dwarf_setalt(file.handle(), file.handle());  // Otherwise libdw would search the disk for a shared file.
    return Reading(file, map, shared != nullptr ? &(shared->*table) : nullptr).hash();
  };
  if (hash(before, &SharedStrings::old_table) != hash(after, &SharedStrings::new_table))
    throw Unsupported("canon could not confirm that the debug info would keep its meaning, as libdw reads it");
}

}  // namespace canon::elf
