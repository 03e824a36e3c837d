#include "normalizers/linked/hidden_hashes.h"

#include "formats/archive/zip/zip.h"
#include "formats/binary/elf/debug_links.h"
#include "formats/document/digest_list.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon {
namespace {

bool holds_if_readable(const std::function<bool()>& question) { return if_readable(question).value_or(false); }

bool records_module_hashes(const Blob& jar) {
  constexpr std::string_view descriptor = "module-info.class";
  return holds_if_readable([&] {
    if (!zip::directory_mentions(jar, descriptor)) return false;
    return std::ranges::any_of(zip::read(jar).entries, [&](const zip::Entry& entry) {
      return base_name(entry.name) == descriptor && entry.can_unpack() && entry.size < 16 * mib &&
             contains(zip::unpack(entry).str(), "ModuleHashes");
    });
  });
}

// The class path is stored as C strings.
void add_jars(const Blob& archive, std::string_view name, ZipRecords& records) {
  constexpr std::string_view end{".jar\0", 5};
  constexpr size_t longest_name = 255;
  digest_list::for_each_window(archive, [&](const std::string& bytes) {
    for (size_t at = bytes.find(end); at != std::string::npos; at = bytes.find(end, at + 1)) {
      size_t start = at;
      while (start > 0 && at - start < longest_name && bytes[start - 1] >= ' ' && bytes[start - 1] != '/') --start;
      records.class_data_archives.emplace(bytes.substr(start, at + end.size() - 1 - start), name);
    }
  });
}

}  // namespace

ZipRecords find_zip_records(const Tree& tree) {
  ZipRecords records;
  for (size_t i = 0; i < tree.size(); ++i) {
    const std::string_view name = tree.name(i);
    if (base_name(name) == "go.sum" || has_extension(name, ".ziphash")) records.go_sum = name;
    const bool may_be_module =
        records.java_module.empty() && (has_extension(name, ".jar") || has_extension(name, ".jmod"));
    const std::optional<TreeFile> file = may_be_module || has_extension(name, ".jsa") ? tree.open(i) : std::nullopt;
    if (file && !may_be_module) add_jars(file->content, name, records);
    if (file && may_be_module && records_module_hashes(file->content)) records.java_module = name;
  }
  return records;
}

std::map<u32, std::string> find_debug_links(const Tree& tree) {
  std::map<u32, std::string> links;
  for (size_t i = 0; i < tree.size(); ++i) {
    const std::optional<TreeFile> file = tree.open(i);
    if (!file || file->content.head(4) != "\177ELF") continue;
    holds_if_readable([&] {
      const elf::Reader reader(file->content);
      if (const std::optional<elf::DebugLink> link = elf::find_debug_link(reader))
        links.emplace(link->crc, tree.name(i));
      return true;
    });
  }
  return links;
}

bool may_be_debug_file(const Blob& file) {
  return file.head(4) == "\177ELF" && holds_if_readable([&] {
           const elf::Reader reader(file);
           return std::ranges::any_of(reader.sections(), [](const elf::Section& section) {
             return is_one_of(section.name, {".symtab", ".debug_info", ".zdebug_info"});
           });
         });
}

}  // namespace canon
