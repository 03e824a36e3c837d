#include "formats/binary/elf/reader.h"

#include <sys/mman.h>

#include <algorithm>
#include <climits>
#include <utility>

namespace canon::elf {
namespace {

constexpr u64 page = 4 * kib;
constexpr u64 small_file = 256 * kib;

template <class T>
T* checked(T* result) {
  if (result == nullptr) throw Malformed(std::string("corrupt ELF: ") + elf_errmsg(-1));
  return result;
}

}  // namespace

bool has_magic(std::string_view head) { return head.starts_with(ELFMAG); }

unsigned type_of(std::string_view head) {
  if (!has_magic(head) || head.size() < EI_NIDENT + 2) return ET_NONE;
  return load<u16>(head, EI_NIDENT, head[EI_DATA] == ELFDATA2MSB ? big : little);
}

void Reader::Unmap::operator()(char* address) const { ::munmap(address, size); }

Reader::Reader(Blob bytes, bool writable) : file_(std::move(bytes)) {
  [[maybe_unused]] static const unsigned version = elf_version(EV_CURRENT);
  require(has_magic(file_.head(SELFMAG)), "not an ELF file");
  if (!writable && file_.size() <= small_file) file_ = file_.loaded();
  if (!writable && file_.in_memory()) {
    image_ = file_.view().data();
  } else {
    void* address =
        ::mmap(nullptr, file_.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (address == MAP_FAILED) throw std::bad_alloc();
    mapping_ = {static_cast<char*>(address), {file_.size()}};
    image_ = mapping_.get();
    filled_.resize(file_.size() / page + 1);
  }
  read_headers();
}

void Reader::read_headers() {
  const std::string_view start = bytes(0, std::min<u64>(sizeof(Elf64_Ehdr), file_.size()));
  const bool wide = start.size() > EI_CLASS && load<u8>(start, EI_CLASS) == ELFCLASS64;
  require_range(0, wide ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr), file_.size(), "the file header");
  const std::endian order = load<u8>(start, EI_DATA) == ELFDATA2MSB ? big : little;
  const size_t word = wide ? 8 : 4;
  const u64 section_size = wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
  const u64 segment_size = wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);

  // libelf reads the section table as it opens the file, and takes a truncated one for none.
  const u64 table = load_word(start, wide ? offsetof(Elf64_Ehdr, e_shoff) : offsetof(Elf32_Ehdr, e_shoff), word, order);
  u64 count = load<u16>(start, wide ? offsetof(Elf64_Ehdr, e_shnum) : offsetof(Elf32_Ehdr, e_shnum), order);
  require(table != 0 || count == 0, "the ELF header counts sections, but gives no section table");
  if (table != 0) {
    require_range(table, section_size, file_.size(), "the section table");
    if (count == 0)
      count = load_word(bytes(table, section_size),
                        wide ? offsetof(Elf64_Shdr, sh_size) : offsetof(Elf32_Shdr, sh_size), word, order);
    bytes(table, std::min(count, file_.size()) * section_size, "the section table");
  }
  handle_.reset(checked(elf_memory(const_cast<char*>(image_), file_.size())));  // Reading does not write to it.
  checked(gelf_getehdr(handle(), &header_));
  require((count == 0 || header_.e_shentsize == section_size) &&
              (header_.e_phnum == 0 || header_.e_phentsize == segment_size),
          "the ELF header gives wrong sizes for section or program headers");

  sections_.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    Section& section = sections_.emplace_back();
    section.index = i;
    checked(gelf_getshdr(checked(elf_getscn(handle(), i)), &section.header));
    if (section.has_bytes()) require_range(section.header.sh_offset, section.header.sh_size, file_.size(), "a section");
  }
  require(count == 0 || elf_getshdrstrndx(handle(), &section_names_index_) == 0,
          "the ELF section names cannot be found");
  if (section_names_index_ != SHN_UNDEF) {
    const std::string_view names = bytes(section(section_names_index_));
    for (Section& section : sections_) section.name = string_at(names, section.header.sh_name);
  }

  const u64 segment_count = header_.e_phnum == PN_XNUM ? section(0).header.sh_info : header_.e_phnum;
  if (segment_count > 0) bytes(header_.e_phoff, segment_count * segment_size, "the program header table");
  segments_.resize(segment_count);
  for (size_t i = 0; i < segment_count; ++i) checked(gelf_getphdr(handle(), static_cast<int>(i), &segments_[i]));
}

const Section& Reader::section(u64 index) const {
  require(index < sections_.size(), "a section index is out of range");
  return sections_[index];
}

const Section* Reader::find(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  return found == sections_.end() ? nullptr : &*found;
}

const Section* Reader::find_type(u32 type) const {
  const auto found = std::ranges::find(sections_, type, [](const Section& section) { return section.header.sh_type; });
  return found == sections_.end() ? nullptr : &*found;
}

const GElf_Phdr* Reader::segment(u32 type) const {
  const auto found = std::ranges::find(segments_, type, &GElf_Phdr::p_type);
  return found == segments_.end() ? nullptr : &*found;
}

Blob Reader::content(const Section& section) const {
  return section.has_bytes() ? file_.slice(section.header.sh_offset, section.header.sh_size) : Blob();
}

std::string_view Reader::bytes(const Section& section) const {
  return section.has_bytes() ? bytes(section.header.sh_offset, section.header.sh_size) : "";
}

std::string_view Reader::bytes(u64 offset, u64 size, std::string_view field) const {
  require_range(offset, size, file_.size(), field);
  for (u64 first = offset / page; mapping_ && first * page < offset + size; ++first) {
    u64 last = first;
    while (last * page < offset + size && !filled_[last]) filled_[last++] = true;
    if (last == first) continue;
    file_.read(first * page, {mapping_.get() + first * page, std::min(last * page, file_.size()) - first * page});
    first = last - 1;
  }
  return {image_ + offset, size};
}

std::optional<u64> Reader::offset_of(u64 address) const {
  for (const GElf_Phdr& segment : segments_) {
    if (segment.p_type == PT_LOAD && address >= segment.p_vaddr && address - segment.p_vaddr < segment.p_filesz) {
      return address - segment.p_vaddr + segment.p_offset;
    }
  }
  return std::nullopt;
}

Elf_Data* Reader::data(const Section& section) const {
  bytes(section);
  return checked(elf_getdata(elf_getscn(handle(), section.index), nullptr));
}

int Reader::entry_count(const Section& table, Elf_Type type) const {
  const size_t size = gelf_fsize(handle(), type, 1, EV_CURRENT);
  require(table.has_bytes() && table.header.sh_size % size == 0 && table.header.sh_size / size <= INT_MAX,
          "a table has a partial entry");
  return static_cast<int>(table.header.sh_size / size);
}

std::vector<Symbol> Reader::symbols(const Section& table) const {
  std::vector<Symbol> symbols(static_cast<size_t>(entry_count(table, ELF_T_SYM)));
  if (symbols.empty()) return symbols;
  const std::string_view names = bytes(section(table.header.sh_link));
  const Section* wide_indexes = find_type(SHT_SYMTAB_SHNDX);
  Elf_Data* extension =
      wide_indexes != nullptr && wide_indexes->header.sh_link == table.index ? data(*wide_indexes) : nullptr;
  Elf_Data* entries = data(table);
  int index = 0;
  for (Symbol& symbol : symbols) {
    checked(gelf_getsymshndx(entries, extension, index++, &symbol.entry, &symbol.section));
    symbol.name = string_at(names, symbol.entry.st_name);
    if (symbol.entry.st_shndx != SHN_XINDEX)
      symbol.section = symbol.entry.st_shndx < SHN_LORESERVE ? symbol.entry.st_shndx : 0;
  }
  return symbols;
}

std::vector<GElf_Rela> Reader::relocations(const Section& table) const {
  const bool addends = table.header.sh_type == SHT_RELA;
  std::vector<GElf_Rela> relocations(static_cast<size_t>(entry_count(table, addends ? ELF_T_RELA : ELF_T_REL)));
  Elf_Data* entries = relocations.empty() ? nullptr : data(table);
  int index = 0;
  for (GElf_Rela& relocation : relocations) {
    GElf_Rel plain{};
    if (addends) {
      checked(gelf_getrela(entries, index++, &relocation));
    } else {
      checked(gelf_getrel(entries, index++, &plain));
      relocation = {plain.r_offset, plain.r_info, 0};
    }
  }
  return relocations;
}

std::vector<GElf_Dyn> Reader::dynamic_entries() const {
  std::vector<GElf_Dyn> entries;
  const GElf_Phdr* dynamic = segment(PT_DYNAMIC);
  const Section* section = find(".dynamic");
  if (dynamic == nullptr || dynamic->p_filesz == 0 || (section != nullptr && !section->has_bytes())) return entries;
  const std::string_view table = bytes(dynamic->p_offset, dynamic->p_filesz, "the dynamic segment");
  const size_t word = word_size();
  for (u64 at = 0; fits(at, 2 * word, table.size()); at += 2 * word) {
    const auto tag = static_cast<Elf64_Sxword>(load_word(table, at, word, order()));
    if (tag == DT_NULL) break;
    entries.push_back({tag, {load_word(table, at + word, word, order())}});
  }
  return entries;
}

std::vector<Note> Reader::notes() const {
  std::vector<Note> notes;
  for (const Section& section : sections_) {
    if (section.header.sh_type != SHT_NOTE || section.header.sh_size == 0) continue;
    Elf_Data* entries = data(section);
    const std::string_view raw = bytes(section);
    GElf_Nhdr note{};
    size_t owner = 0;
    size_t value = 0;
    for (size_t at = 0; (at = gelf_getnote(entries, at, &note, &owner, &value)) != 0;) {
      notes.push_back({until_nul(slice(raw, owner, note.n_namesz)), note.n_type, slice(raw, value, note.n_descsz),
                       section.header.sh_offset + value});
    }
  }
  return notes;
}

std::optional<Note> Reader::build_id() const {
  for (const Note& note : notes()) {
    if (note.owner == "GNU" && note.type == NT_GNU_BUILD_ID) return note;
  }
  return std::nullopt;
}

// Both tables are lists of records, each with a list of names; every record gives the distance to the next.
std::vector<VersionName> Reader::version_names() const {
  std::vector<VersionName> names;
  for (const Section& table : sections_) {
    const bool defines = table.header.sh_type == SHT_GNU_verdef;
    if ((!defines && table.header.sh_type != SHT_GNU_verneed) || table.header.sh_size == 0) continue;
    const std::string_view raw = bytes(table);
    const std::string_view strings = bytes(section(table.header.sh_link));
    const auto word = [&](u64 at) {
      return load<u32>(slice(raw, at, 4, "a record of the symbol versions"), 0, order());
    };
    const size_t most = names.size() + raw.size() / 4;
    const auto add = [&](u64 at, std::string_view library, u16 number) {
      require(names.size() < most, "the ELF symbol version table overlaps itself");
      names.push_back({table.header.sh_offset + at, string_at(strings, word(at)), library, number});
      return names.back().name;
    };
    const auto each = [&](u64 at, u64 next_field, const auto& visit) {
      for (bool more = true; more; at += word(at + next_field)) {
        word(at + next_field);  // This checks that the whole record lies in the section.
        visit(at);
        more = word(at + next_field) != 0;
      }
    };
    if (defines) {
      each(0, offsetof(GElf_Verdef, vd_next), [&](u64 record) {
        u16 number = load<u16>(raw, record + offsetof(GElf_Verdef, vd_ndx), order());
        each(record + word(record + offsetof(GElf_Verdef, vd_aux)), offsetof(GElf_Verdaux, vda_next),
             [&](u64 at) { add(at, "", std::exchange(number, 0)); });
      });
      continue;
    }
    each(0, offsetof(GElf_Verneed, vn_next), [&](u64 record) {
      const std::string_view library = add(record + offsetof(GElf_Verneed, vn_file), "", 0);
      each(record + word(record + offsetof(GElf_Verneed, vn_aux)), offsetof(GElf_Vernaux, vna_next), [&](u64 at) {
        add(at + offsetof(GElf_Vernaux, vna_name), library,
            load<u16>(raw, at + offsetof(GElf_Vernaux, vna_other), order()));
      });
    });
  }
  return names;
}

}  // namespace canon::elf
