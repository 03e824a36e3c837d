// A compiler puts each inline function and template instance in a COMDAT group, in every object that uses it. The
// linker keeps the first copy. One source does not make the copies alike: one may be compiled for AVX, without
// exceptions, or with another value of a macro.
//
// So each copy is written out in a form that does not depend on its object, and that text is digested. It has the bytes
// of the group's sections, their symbols, their unwind records, and their relocations. A relocation's target is:
//
//   a global symbol               its name
//   in a COMDAT group             the group's signature and the place in it; that group is compared in its own turn
//   a literal or a handler table  its content, since each object has it at another offset
//   other code or constants       the whole section, because code reaches its neighbours without relocations
//   a static variable             nothing: each object has its own, so the copies differ
#include "normalizers/archive/ar/comdat.h"

#include <map>
#include <set>

#include "support/digest.h"
#include "support/text/text.h"

namespace canon {
namespace {

struct Range {
  const elf::Section* section;
  u64 start;
  u64 end;
};

Range whole(const elf::Section& section) { return {&section, 0, section.header.sh_size}; }

bool has_flag(const elf::Section& section, u64 flag) { return (section.header.sh_flags & flag) != 0; }

// The loader writes to .data.rel.ro, but the program cannot.
bool is_variable(const elf::Section& section) {
  return has_flag(section, SHF_WRITE) && section.name != ".data.rel.ro" && !section.name.starts_with(".data.rel.ro.");
}

// A function's LSDA (language-specific data area) tells the unwinder where its cleanups and handlers are.
bool holds_lsdas(const elf::Section& section) { return section.name.starts_with(".gcc_except_table"); }

// The items in these sections have no symbols. Each one ends where the next one is referred to.
bool is_split_by_references(const elf::Section& section) { return holds_lsdas(section) || section.name == ".rodata"; }

std::string_view without_padding(std::string_view bytes) { return bytes.substr(0, bytes.find_last_not_of('\0') + 1); }

// Each field carries its length, so that two texts are equal only if all their fields are.
class Text {
 public:
  void add(u64 number) { bytes_.append(reinterpret_cast<const char*>(&number), sizeof number); }
  void add(std::string_view field) {
    add(field.size());
    bytes_ += field;
  }
  void add(const auto& first, const auto& second, const auto&... rest) {
    add(first);
    add(second, rest...);
  }
  std::string take_digest() { return digest(Hash::sha256, Blob(std::move(bytes_))); }

 private:
  std::string bytes_;
};

class CopyWriter {
 public:
  explicit CopyWriter(const ObjectFile& object)
      : object_(object), elf_(object.elf()), sections_(elf_.sections().size()), budget_(256 * elf_.file().size()) {
    for (const ComdatGroup& group : object.groups()) {
      u64 position = 0;
      for (const elf::Section* section : compared_sections(group)) info(section->index).position_in_group = position++;
    }
    for (const elf::Symbol& symbol : object.symbols()) {
      if (symbol.section != 0 && symbol.type() != STT_SECTION) info(symbol.section).symbols.push_back(&symbol);
    }
    for (const elf::Section& section : elf_.sections()) {
      if (section.name == ".eh_frame") read_eh_frame(section);
      if (section.name.starts_with(".ARM.exidx")) info(section.header.sh_link).unwind.push_back(whole(section));
    }
    object.for_each_relocation([&](const elf::Section& from, const GElf_Rela& relocation) {
      const elf::Symbol& symbol = object.target(relocation);
      if (!symbol.is_local() || symbol.section == 0 || !is_split_by_references(elf_.section(symbol.section))) return;
      if (const auto offset = exact_offset(from, relocation)) info(symbol.section).item_starts.insert(*offset);
    });
  }

  std::optional<std::string> digest_of(const ComdatGroup& group) {
    Text text;
    text.add(elf_.header().e_machine, elf_.header().e_flags, elf_.word_size());
    for (const elf::Section* section : compared_sections(group)) {
      if (!write_section(text, *section, 0)) return std::nullopt;
    }
    return text.take_digest();
  }

 private:
  struct SectionInfo {
    u64 position_in_group = 0;
    std::vector<const elf::Symbol*> symbols;
    std::vector<Range> unwind;
    std::set<u64> item_starts;
    bool visited = false;
    std::optional<std::string> digest;
  };

  static constexpr int max_depth = 64;

  SectionInfo& info(size_t section) { return sections_[elf_.section(section).index]; }

  // GCC lists a group's sections in any order, and puts an LSDA now in the group and now outside it.
  std::vector<const elf::Section*> compared_sections(const ComdatGroup& group) const {
    std::vector<const elf::Section*> sections;
    for (const u32 index : group.sections) {
      const elf::Section& section = elf_.section(index);
      if (has_flag(section, SHF_ALLOC) && !holds_lsdas(section)) sections.push_back(&section);
    }
    std::ranges::stable_sort(sections, {}, &elf::Section::name);
    return sections;
  }

  // .eh_frame is outside the groups. Each record is a length, then 0 in a CIE or the distance back to the CIE in an
  // FDE. An FDE goes on with the address of its function.
  void read_eh_frame(const elf::Section& section) {
    const std::string_view bytes = elf_.bytes(section);
    spend(bytes.size());
    const auto word = [&](u64 at) { return load<u32>(bytes, at, elf_.order()); };
    const auto body = [&](u64 record) {
      require(word(record) >= 4 && fits(record + 4, word(record), bytes.size()), ".eh_frame has a truncated record");
      return Range{&section, record + 8, record + 4 + word(record)};
    };
    for (u64 at = 0; at < bytes.size(); at += u64{4} + word(at)) {
      if (word(at) == 0 || word(at + 4) == 0) continue;
      const Range fde = body(at);
      for (const GElf_Rela& function : object_.relocations(section.index, fde.start, fde.start + 1)) {
        std::vector<Range>& unwind = info(object_.target(function).section).unwind;
        unwind.insert(unwind.end(), {body(at + 4 - word(at + 4)), fde});
      }
    }
  }

  // The offset in its section that a relocation points at. In code, the addend alone does not tell it.
  std::optional<u64> exact_offset(const elf::Section& from, const GElf_Rela& relocation) const {
    if (!object_.has_explicit_addends()) return std::nullopt;
    const u64 offset = object_.target(relocation).entry.st_value + static_cast<u64>(relocation.r_addend);
    if (from.name == ".eh_frame") return offset;
    if (elf_.header().e_machine != EM_X86_64) return std::nullopt;
    const u64 type = GELF_R_TYPE(relocation.r_info);
    if (type == R_X86_64_64 || type == R_X86_64_32) return offset;
    constexpr u8 lea = 0x8D;
    if (type == R_X86_64_PC32 && has_flag(from, SHF_EXECINSTR) && relocation.r_offset >= 2 &&
        load<u8>(elf_.bytes(from), relocation.r_offset - 2) == lea)
      return offset + 4;
    return std::nullopt;
  }

  // The string or constant at `offset` of a section whose items the linker pools.
  std::optional<Range> pooled_literal(const elf::Section& section, u64 offset) const {
    const std::string_view bytes = elf_.bytes(section);
    const u64 unit = section.header.sh_entsize;
    if (unit == 0 || offset >= bytes.size() || offset % unit != 0) return std::nullopt;
    Range literal{&section, offset, offset};
    if (has_flag(section, SHF_STRINGS)) {
      // A pointer into the middle of a string can reach its start.
      if (offset > 0 && !all_zero(bytes.substr(offset - unit, unit))) return std::nullopt;
      while (!all_zero(slice(bytes, literal.end, unit))) literal.end += unit;
    }
    literal.end += unit;
    return literal;
  }

  // An LSDA, or a string literal that GCC puts in .rodata when it does not optimize.
  std::optional<Range> unnamed_item(const elf::Section& section, u64 offset) {
    const std::string_view bytes = elf_.bytes(section);
    if (offset >= bytes.size()) return std::nullopt;
    const SectionInfo& facts = info(section.index);
    const auto next = facts.item_starts.upper_bound(offset);
    Range item{&section, offset, next == facts.item_starts.end() ? bytes.size() : std::min<u64>(*next, bytes.size())};
    if (holds_lsdas(section)) return item;
    spend(facts.symbols.size() + item.end - item.start);
    bool starts_item = offset == 0 || bytes[offset - 1] == '\0';
    for (const elf::Symbol* symbol : facts.symbols) {
      const GElf_Sym& entry = symbol->entry;
      if (entry.st_value > offset) item.end = std::min(item.end, entry.st_value);
      if (entry.st_value <= offset && offset - entry.st_value < entry.st_size) return std::nullopt;
      starts_item = starts_item || entry.st_value + entry.st_size == offset;
    }
    const std::string_view padded = bytes.substr(offset, item.end - offset);
    const std::string_view string = without_padding(padded);
    const bool is_string = string.size() >= 2 && string.size() < padded.size() && !contains(string, '\0');
    return starts_item && is_string ? std::optional(item) : std::nullopt;
  }

  // Each of these returns false when what it should write is tied to the object. `owner` is the section that is being
  // described, to which its unwind records refer back.

  bool write_section(Text& text, const elf::Section& section, int depth) {
    const GElf_Shdr& header = section.header;
    text.add("section", header.sh_type, header.sh_flags, header.sh_size, header.sh_addralign);
    std::vector<const elf::Symbol*> symbols = info(section.index).symbols;
    std::erase_if(symbols, [](const elf::Symbol* symbol) { return symbol->is_local(); });
    std::ranges::sort(symbols, {}, &elf::Symbol::name);
    for (const elf::Symbol* symbol : symbols) {
      const GElf_Sym& entry = symbol->entry;
      spend(symbol->name.size());
      text.add("symbol", symbol->name, entry.st_value, entry.st_size, entry.st_info, entry.st_other);
    }
    const auto write = [&](const Range& range) { return write_range(text, range, section, depth); };
    return write(whole(section)) && std::ranges::all_of(info(section.index).unwind, write);
  }

  bool write_range(Text& text, const Range& range, const elf::Section& owner, int depth) {
    if (depth > max_depth) return false;
    const elf::Section& section = *range.section;
    if (section.has_bytes()) {
      const std::string_view bytes = slice(elf_.bytes(section), range.start, range.end - range.start);
      spend(bytes.size());
      text.add("bytes", without_padding(bytes));
    }
    for (const GElf_Rela& relocation : object_.relocations(section.index, range.start, range.end)) {
      spend(sizeof relocation + object_.target(relocation).name.size());
      text.add("relocation", relocation.r_offset - range.start, GELF_R_TYPE(relocation.r_info));
      if (!write_target(text, section, relocation, owner, depth)) return false;
    }
    text.add("end");
    return true;
  }

  bool write_target(Text& text, const elf::Section& from, const GElf_Rela& relocation, const elf::Section& owner,
                    int depth) {
    const elf::Symbol& symbol = object_.target(relocation);
    const u64 value = symbol.entry.st_value;
    const auto addend = static_cast<u64>(relocation.r_addend);
    if (!symbol.is_local()) {
      text.add("global", symbol.name, addend, u64{!symbol.is_defined() && symbol.binding() == STB_WEAK});
      return true;
    }
    const elf::Section& section = elf_.section(symbol.section);
    text.add(symbol.type(), symbol.entry.st_other);
    if (symbol.section == 0) {
      text.add("absolute", value, addend);
      return symbol.entry.st_shndx == SHN_UNDEF || symbol.entry.st_shndx == SHN_ABS;
    }
    if (&section == &owner) {
      text.add("own section", value, addend);
      return true;
    }
    if (const auto group = object_.group_of(section.index); group && !holds_lsdas(section)) {
      const std::string_view signature = object_.groups()[*group].signature;
      spend(signature.size());
      text.add("group", signature, info(section.index).position_in_group, value, addend);
      return true;
    }
    if (is_variable(section)) return false;
    if (has_flag(section, SHF_MERGE)) {
      // A linker finds the literal by the addend for a section's symbol, and by the value for any other.
      const bool by_addend = symbol.type() == STT_SECTION;
      const bool is_known = !by_addend || object_.has_explicit_addends();
      if (const auto literal = is_known ? pooled_literal(section, by_addend ? value + addend : value) : std::nullopt) {
        text.add("literal", literal->end - literal->start, by_addend ? 0 : addend);
        return write_range(text, *literal, owner, depth + 1);
      }
    } else if (const auto offset = is_split_by_references(section) ? exact_offset(from, relocation) : std::nullopt) {
      if (const auto item = unnamed_item(section, *offset)) return write_range(text, *item, owner, depth + 1);
    }
    const std::optional<std::string>& content = section_digest(section, depth + 1);
    if (content) text.add("other section", *content, value, addend);
    return content.has_value();
  }

  // A section in a cycle of references meets itself before it has a digest, so it gets none.
  const std::optional<std::string>& section_digest(const elf::Section& section, int depth) {
    SectionInfo& facts = info(section.index);
    if (!std::exchange(facts.visited, true)) {
      Text text;
      if (write_section(text, section, depth)) facts.digest = text.take_digest();
    }
    return facts.digest;
  }

  // Sections and names can overlap, so a small crafted file could ask for any amount of work.
  void spend(u64 amount) {
    require(amount <= budget_, "the COMDAT groups refer to too much data");
    budget_ -= amount;
  }

  const ObjectFile& object_;
  const elf::Reader& elf_;
  std::vector<SectionInfo> sections_;
  u64 budget_;
};

// For each group, whether code or data outside it refers to it.
std::vector<bool> used_groups(const ObjectFile& object) {
  std::vector<bool> used(object.groups().size());
  object.for_each_relocation([&](const elf::Section& from, const GElf_Rela& relocation) {
    const elf::Symbol& symbol = object.target(relocation);
    const auto group = object.group_of(symbol.section);
    // Every function has an unwind record that refers to it.
    if (from.name == ".eh_frame" && symbol.type() != STT_OBJECT) return;
    if (group && group != object.group_of(from.index)) used[*group] = true;
  });
  return used;
}

}  // namespace

std::vector<ComdatCopy> describe_comdat_copies(const ObjectFile& object,
                                               const std::function<bool(std::string_view)>& is_wanted) {
  CopyWriter writer(object);
  const std::vector<bool> used = used_groups(object);
  std::vector<ComdatCopy> copies;
  for (size_t i = 0; i < object.groups().size(); ++i) {
    const ComdatGroup& group = object.groups()[i];
    if (is_wanted(group.signature)) copies.push_back({i, writer.digest_of(group), !used[i]});
  }
  return copies;
}

}  // namespace canon
