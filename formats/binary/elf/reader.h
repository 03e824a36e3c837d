// Reads ELF of every class and byte order through libelf, from a Blob.
//
// libelf wants the file in memory. It gets an address range of the file's size in which only the headers, and the
// sections that are asked for, are ever filled in. So a table of a huge library costs only its own size.
#pragma once

#include <gelf.h>

#include "support/bytes/blob.h"

namespace canon::elf {

struct Section {
  size_t index = 0;
  std::string_view name;
  GElf_Shdr header{};
  bool has_bytes() const { return header.sh_type != SHT_NOBITS && header.sh_type != SHT_NULL; }
};

struct Symbol {
  std::string_view name;
  GElf_Sym entry{};
  u32 section = 0;  // with an extended index resolved; 0 when it lies in none

  unsigned type() const { return GELF_ST_TYPE(entry.st_info); }
  unsigned binding() const { return GELF_ST_BIND(entry.st_info); }
  bool is_defined() const { return entry.st_shndx != SHN_UNDEF; }
  bool is_local() const { return binding() == STB_LOCAL; }
};

struct Note {
  std::string_view owner;
  u32 type;
  std::string_view value;
  u64 offset;  // of the value, in the file
};

// A name in .gnu.version_d or .gnu.version_r.
struct VersionName {
  u64 offset;  // of the word that holds the name's offset, in the file
  std::string_view name;
  std::string_view library;  // for a needed version
  u16 number;                // as in .gnu.version; 0 for a library's name or a parent version
};

bool has_magic(std::string_view head);
// ET_REL, ET_EXEC, ET_DYN and so on; ET_NONE when it is not ELF.
unsigned type_of(std::string_view head);

// Views stay valid while the Reader lives. Bad input throws Malformed. It serves one thread at a time.
class Reader {
 public:
  // `writable` gives libelf a private copy, which libdw needs to unpack compressed sections.
  explicit Reader(Blob bytes, bool writable = false);
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() = default;

  const Blob& file() const { return file_; }
  const GElf_Ehdr& header() const { return header_; }
  std::endian order() const { return header_.e_ident[EI_DATA] == ELFDATA2MSB ? big : little; }
  size_t word_size() const { return header_.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4; }
  const std::vector<Section>& sections() const { return sections_; }
  const std::vector<GElf_Phdr>& segments() const { return segments_; }
  size_t section_names_index() const { return section_names_index_; }
  Elf* handle() const { return handle_.get(); }

  const Section& section(u64 index) const;
  const Section* find(std::string_view name) const;
  const Section* find_type(u32 type) const;
  Blob content(const Section& section) const;
  std::string_view bytes(const Section& section) const;
  std::string_view bytes(u64 offset, u64 size, std::string_view field = unnamed_field) const;
  // Where the loader finds an address in the file.
  std::optional<u64> offset_of(u64 address) const;

  std::vector<Symbol> symbols(const Section& table) const;
  // REL entries get a zero addend.
  std::vector<GElf_Rela> relocations(const Section& table) const;
  // From the dynamic segment, as the loader reads it, up to DT_NULL.
  std::vector<GElf_Dyn> dynamic_entries() const;
  const GElf_Phdr* segment(u32 type) const;
  std::vector<Note> notes() const;
  std::optional<Note> build_id() const;
  std::vector<VersionName> version_names() const;

 private:
  Elf_Data* data(const Section& section) const;
  int entry_count(const Section& table, Elf_Type type) const;
  void read_headers();

  struct Unmap {
    size_t size;
    void operator()(char* address) const;
  };

  Blob file_;
  std::unique_ptr<char, Unmap> mapping_{nullptr, {0}};
  const char* image_ = nullptr;
  mutable std::vector<bool> filled_;  // for each page of the mapping
  std::unique_ptr<Elf, int (*)(Elf*)> handle_{nullptr, elf_end};
  GElf_Ehdr header_{};
  size_t section_names_index_ = 0;
  std::vector<Section> sections_;
  std::vector<GElf_Phdr> segments_;
};

}  // namespace canon::elf
