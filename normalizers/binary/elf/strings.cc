// Lays out .dynstr and .strtab again, and updates every offset into them.
#include "normalizers/binary/elf/elf_passes.h"

namespace canon::elf {
namespace {

struct Text {
  std::string_view text;
  std::optional<u64> field;  // where in the file its offset is kept; none for a string that nothing refers to
  size_t field_size = 4;
  bool is_search_path = false;
  u64 new_offset = 0;
};

// Longer strings come before their own tails.
bool by_reversed_text(const Text& a, const Text& b) {
  const auto [x, y] = std::mismatch(a.text.rbegin(), a.text.rend(), b.text.rbegin(), b.text.rend());
  if (x != a.text.rend() && y != b.text.rend()) return static_cast<u8>(*x) < static_cast<u8>(*y);
  return std::tuple(b.text.size(), b.field.has_value(), b.is_search_path) <
         std::tuple(a.text.size(), a.field.has_value(), a.is_search_path);
}

// Strings share their tails. chrpath and CMake overwrite a search path in place, so it shares none if there is room.
std::string lay_out(std::vector<Text>& texts, bool search_paths_apart) {
  std::string table(1, '\0');
  const Text* host = nullptr;
  for (Text& item : texts) {
    if (item.text.empty()) continue;
    const bool apart = search_paths_apart && item.is_search_path;
    if (!apart && item.field && host != nullptr && host->text.ends_with(item.text)) {
      item.new_offset = host->new_offset + host->text.size() - item.text.size();
      continue;
    }
    item.new_offset = table.size();
    table.append(item.text).push_back('\0');
    if (!apart) host = &item;
  }
  return table;
}

// A string that nothing refers to, such as a removed RPATH, is kept so that it still counts as a difference.
void add_unreferenced(std::string_view table, std::vector<Text>& texts) {
  std::vector<bool> referenced(table.size());
  for (const Text& item : texts) referenced[static_cast<size_t>(item.text.data() - table.data())] = true;
  for (size_t at = 0; at < table.size(); ++at) {
    const std::string_view text = string_at(table, at);
    if (!text.empty() && !referenced[at]) texts.push_back({text, std::nullopt});
    at += text.size();
  }
}

std::vector<Text> find_references(const Reader& file, const Section& symbols, std::string_view table) {
  std::vector<Text> texts;
  const size_t width = file.word_size() == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
  u64 field = symbols.header.sh_offset;
  for (const Symbol& symbol : file.symbols(symbols))
    texts.push_back({symbol.name, std::exchange(field, field + width)});
  if (symbols.header.sh_type != SHT_DYNSYM) return texts;
  for (const VersionName& name : file.version_names()) texts.push_back({name.name, name.offset});
  field = file.segment(PT_DYNAMIC)->p_offset + file.word_size();
  for (const GElf_Dyn& entry : file.dynamic_entries()) {
    if (is_string_tag(entry.d_tag)) {
      texts.push_back({string_at(table, entry.d_un.d_val), field, file.word_size(),
                       entry.d_tag == DT_RPATH || entry.d_tag == DT_RUNPATH});
    }
    field += 2 * file.word_size();
  }
  return texts;
}

// The sections that hold offsets into `strings`, if all of them are understood.
std::optional<std::vector<const Section*>> find_users(const Reader& file, const Section& symbols,
                                                      const Section& strings) {
  if (strings.index == file.section_names_index() || strings.header.sh_type != SHT_STRTAB) return std::nullopt;
  const bool dynamic = symbols.header.sh_type == SHT_DYNSYM;
  std::vector<const Section*> users;
  for (const Section& section : file.sections()) {
    const u32 type = section.header.sh_type;
    const bool expected =
        &section == &symbols || (dynamic && (type == SHT_DYNAMIC || type == SHT_GNU_verdef || type == SHT_GNU_verneed));
    if (expected != (section.header.sh_link == strings.index)) return std::nullopt;
    if (expected) users.push_back(&section);
  }
  return users;
}

Blob with_new_layout(const Reader& file, const Section& symbols, Blob output) {
  const Section& strings = file.section(symbols.header.sh_link);
  const std::string_view old = file.bytes(strings);
  const auto users = find_users(file, symbols, strings);
  if (!users || !old.starts_with('\0') || !old.ends_with('\0')) return output;
  std::vector<Text> texts = find_references(file, symbols, old);
  add_unreferenced(old, texts);
  std::ranges::sort(texts, by_reversed_text);
  std::string table = lay_out(texts, true);
  if (table.size() > old.size()) table = lay_out(texts, false);
  if (table.size() > old.size()) throw Bug("a string table has grown");
  table.resize(old.size());

  auto unwritten = std::ranges::count_if(texts, [](const Text& item) { return item.field.has_value(); });
  for (const Section* user : *users) {
    std::string raw(file.bytes(*user));
    for (const Text& item : texts) {
      if (!item.field || *item.field - user->header.sh_offset >= raw.size()) continue;
      store_word(raw, *item.field - user->header.sh_offset, item.field_size, item.new_offset, file.order());
      --unwritten;
    }
    if (raw != file.bytes(*user)) output = output.patched(user->header.sh_offset, std::move(raw));
  }
  require(unwritten == 0, "the ELF dynamic segment lies outside .dynamic");
  return table == old ? output : output.patched(strings.header.sh_offset, std::move(table));
}

}  // namespace

Blob with_sorted_strings(const Reader& file) {
  Blob output = file.file();
  for (const u32 type : {u32{SHT_DYNSYM}, u32{SHT_SYMTAB}}) {
    const Section* symbols = file.find_type(type);
    if (symbols != nullptr && symbols->header.sh_size > 0) output = with_new_layout(file, *symbols, output);
  }
  return output;
}

}  // namespace canon::elf
