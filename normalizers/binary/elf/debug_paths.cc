// Replacing a path is not enough to make two builds equal. GCC orders its strings by their hashes, the linker lets them
// share tails, and all offsets follow from their lengths. So each string table is built anew, with every string once,
// in the order of first use. Strings that no entry needs are left out. Up to DWARF 4 a line table holds its paths
// itself, so it changes its size, and the offsets of later tables follow. DIEs never move.
#include "normalizers/binary/elf/debug_paths.h"

#include "formats/binary/dwarf/references.h"
#include "formats/binary/elf/debug_links.h"
#include "support/bytes/scratch.h"
#include "support/flat_map.h"
#include "support/os/memory.h"
#include "support/text/text.h"

namespace canon::elf {
namespace {

using dwarf::Reference;
using dwarf::Table;
using dwarf::Use;

std::string mapped(std::string_view text, Use use, const PathMap& map) {
  if (use == Use::other) return std::string(text);
  return use == Use::path ? map.apply(text) : map.apply_in_type_name(text);
}

// Strings that were tails of others need room of their own, but only a malicious table would grow this much.
void limit_growth(u64 size, u64 old_size) {
  if (size > 16 * old_size + mib || size > UINT32_MAX)
    throw Unsupported("the strings of the debug info would grow too much");
}

// libdw loads a copy of its own.
void make_room_for_libdw(Blob& file) {
  if (file.size() <= 16 * mib) return;
  try {
    file = spill(file);
  } catch (const Failure&) {
    return;  // Without a scratch file, the proof only takes more memory.
  }
  release_freed_memory();
}

class Rewriter {
 public:
  Rewriter(const Reader& file, const PathMap& map)
      : sections_(file),
        found_(dwarf::find_references(sections_)),
        map_(map),
        is_shared_(is_shared_debug_file(file)),
        has_entries_(has_dwarf(file)) {
    has_index_ = std::ranges::any_of(file.sections(), [](const Section& section) {
      return section.name == ".gdb_index" || dwarf_name(section) == "names" || contains(dwarf_name(section), "pub");
    });
    for (const auto& [table, name] : {std::pair(Table::str, "str"), {Table::line_str, "line_str"}})
      own_[table] = sections_.find(name);
  }

  std::string_view strings() const {
    return own_.at(Table::str) != nullptr ? own_.at(Table::str)->bytes : std::string_view();
  }

  void for_each_shared_string(const std::function<void(u64 offset, Use)>& visit) const {
    for (const Reference& reference : found_.offsets) {
      if (is_shared(reference)) visit(offset_of(reference), reference.use);
    }
  }

  bool is_concerned() const {
    const auto concerns = [&](std::string_view path) { return map_.concerns(path); };
    const auto has_path = [&](const Reference& reference) {
      return reference.use == Use::path && reference.table != Table::shared_str && concerns(text_of(reference));
    };
    const auto holds_path = [&](const auto& table) {
      return table.second != nullptr && std::ranges::any_of(split(table.second->bytes, '\0'), concerns);
    };
    // Only what refers to a string tells whether it is a path. For a shared file, that lies in other files.
    if ((is_shared_ || !has_entries_ || found_.offsets.empty()) && std::ranges::any_of(own_, holds_path)) return true;
    return std::ranges::any_of(found_.offsets, has_path) || std::ranges::any_of(found_.paths_in_units, concerns) ||
           std::ranges::any_of(found_.line_headers, [&](const dwarf::LineHeader& line) {
             return std::ranges::any_of(line.paths, concerns);
           });
  }

  Blob write(const SharedStrings* shared, std::optional<int> level) {
    if (found_.is_split) throw Unsupported("part of the debug info lies in .dwo files");
    for (const std::string_view path : found_.paths_in_units) {
      if (map_.apply(path) != path)
        throw Unsupported(
            fmt::format("the path {} is written out in a DWARF entry, which cannot change its size", path));
    }
    rebuild(Table::line_str);
    if (!is_shared_) rebuild(Table::str);
    if (shared != nullptr) follow(*shared);
    if (dwarf::Data* lines = sections_.find("line")) rewrite_line_headers(*lines);
    return sections_.write(level);
  }

 private:
  bool is_shared(const Reference& reference) const {
    return reference.table == (is_shared_ ? Table::str : Table::shared_str);
  }
  u64 offset_of(const Reference& reference) const {
    return sections_.offset_at(*reference.data, reference.at, reference.width);
  }
  void set(const Reference& reference, u64 offset) {
    sections_.set_offset(*reference.data, reference.at, reference.width, offset);
  }
  std::string_view text_of(const Reference& reference) const {
    require(own_.at(reference.table) != nullptr, "the debug info refers to a string table that the file lacks");
    return string_at(own_.at(reference.table)->bytes, offset_of(reference));
  }

  std::string new_text(std::string_view old, Use use) const {
    std::string text = mapped(old, use, map_);
    if (has_index_ && use == Use::name && text != old)
      throw Unsupported("the name of a lambda holds the path, and canon cannot update the file's index of names");
    return text;
  }

  // Gives each reference its new offset, and returns the new table's strings in order.
  std::deque<std::string_view> assign_offsets(Table table, std::set<std::string>& changed_texts) {
    constexpr float dense = 0.9F;  // These tables decide the peak of memory.
    std::deque<std::string_view> texts;
    u64 size = 0;
    FlatMap<std::string_view, u32> by_text;
    std::array<FlatMap<u64, u32>, 3> by_old_offset;  // for each use
    by_text.max_load_factor(dense);
    for (auto& offsets : by_old_offset) offsets.max_load_factor(dense);
    for (const Reference& reference : found_.offsets) {
      if (reference.table != table) continue;
      const auto [known, is_new] =
          by_old_offset.at(static_cast<size_t>(reference.use)).try_emplace(offset_of(reference));
      if (is_new) {
        std::string_view text = text_of(reference);
        if (std::string now = new_text(text, reference.use); now != text)
          text = *changed_texts.insert(std::move(now)).first;
        const auto [place, is_added] = by_text.try_emplace(text, static_cast<u32>(size));
        if (is_added) size += texts.emplace_back(text).size() + 1;
        limit_growth(size, own_[table]->bytes.size());
        known.value() = place->second;
      }
      set(reference, known->second);
    }
    return texts;
  }

  // Without entries, these are all that the file says about its source and its compiler.
  std::set<std::string> unused_texts(std::string_view table, const std::deque<std::string_view>& used) const {
    std::set<std::string> texts;
    for (const std::string_view text : split(table, '\0')) texts.insert(map_.apply(text));
    for (const std::string_view text : used) texts.erase(std::string(text));
    texts.erase("");
    return texts;
  }

  void rebuild(Table table) {
    std::set<std::string> changed_texts;  // The other texts lie in the old table.
    std::deque<std::string_view> texts = assign_offsets(table, changed_texts);
    std::set<std::string> unused;
    if (!has_entries_ && !is_shared_ && own_[table] != nullptr) unused = unused_texts(own_[table]->bytes, texts);
    texts.insert(texts.end(), unused.begin(), unused.end());
    size_t size = texts.size();
    for (const std::string_view text : texts) size += text.size();
    std::string bytes;
    bytes.reserve(size);
    for (const std::string_view text : texts) bytes.append(text).push_back('\0');
    if (own_[table] != nullptr) own_[table]->bytes = std::move(bytes);
  }

  void follow(const SharedStrings& shared) {
    for (const Reference& reference : found_.offsets) {
      if (!is_shared(reference)) continue;
      const auto found =
          shared.new_offsets.find(new_text(string_at(shared.old_table, offset_of(reference)), reference.use));
      if (found == shared.new_offsets.end()) throw Unsupported("dwz's shared file was rewritten without this file");
      set(reference, found->second);
    }
    if (is_shared_ && own_[Table::str] != nullptr) own_[Table::str]->bytes = shared.new_table;
  }

  void rewrite_line_headers(dwarf::Data& lines) {
    Splices splices;
    for (const dwarf::LineHeader& header : found_.line_headers) {
      u64 growth = 0;  // It wraps around when the header shrinks.
      for (const std::string_view path : header.paths) {
        std::string with = map_.apply(path);
        if (with == path) continue;
        growth += with.size() - path.size();
        splices.replace(static_cast<u64>(path.data() - lines.bytes.data()), path.size(), std::move(with));
      }
      for (const u64 at : {header.length_at, header.header_length_at})
        store_word(lines.bytes, at, header.width, sections_.offset_at(lines, at, header.width) + growth,
                   sections_.order());
    }
    sections_.splice(lines, splices);
    const auto move = splices.moves();
    for (const Reference& reference : found_.offsets) {
      if (reference.table == Table::line) set(reference, move(offset_of(reference)));
    }
  }

  dwarf::Sections sections_;
  dwarf::References found_;
  const PathMap& map_;
  bool is_shared_;
  bool has_entries_;
  bool has_index_ = false;  // of names, with their hashes or with copies of them
  std::map<Table, dwarf::Data*> own_;
};

}  // namespace

std::shared_ptr<const SharedStrings> plan_shared_strings(const Blob& shared_file, const std::vector<Blob>& users,
                                                         const PathMap& map) {
  const Reader file(shared_file);
  Rewriter own(file, map);
  auto plan = std::make_shared<SharedStrings>(SharedStrings{shared_file, std::string(own.strings()), {}, {}});
  std::set<std::pair<u64, Use>> uses;
  const auto note = [&](u64 offset, Use use) { uses.emplace(offset, use); };
  own.for_each_shared_string(note);
  bool is_concerned = own.is_concerned();
  for (const Blob& user : users) {
    const Reader reader(user);
    const Rewriter rewriter(reader, map);
    rewriter.for_each_shared_string(note);
    is_concerned = is_concerned || rewriter.is_concerned();
  }
  std::set<std::string> texts;
  u64 size = 0;
  for (const auto& [offset, use] : uses) {
    const std::string_view text = string_at(plan->old_table, offset);
    limit_growth(size += text.size(), plan->old_table.size());
    texts.insert(mapped(text, use, map));
  }
  if (!is_concerned) return nullptr;
  for (u64 at = 0; at < plan->old_table.size(); at += string_at(plan->old_table, at).size() + 1) {
    const auto use = uses.lower_bound({at, Use::other});
    if (use == uses.end() || use->first != at)
      throw Unsupported("some of its strings are for debug files that are not at hand");
  }
  for (const std::string& text : texts) {
    plan->new_offsets.emplace(text, plan->new_table.size());
    plan->new_table.append(text).push_back('\0');
  }
  return plan;
}

Blob with_mapped_paths(const Reader& file, const SharedStrings* shared, const FormOptions& options) {
  constexpr int usual_level = 6;
  if (shared != nullptr && is_shared_debug_file(file) && file.file() != shared->old_file)
    throw Unsupported("another shared debug file has the same build-id");
  Blob result;
  {  // The proof needs the memory.
    Rewriter rewriter(file, options.path_map);
    if (shared == nullptr && !rewriter.is_concerned()) return file.file();
    if (shared == nullptr && is_shared_debug_file(file))
      throw Unsupported(
          "dwz's shared file can change only together with all debug files that use it, and their programs");
    if (!is_shared_debug_file(file) && !has_dwarf(file) && !has_debug_info_without_entries(file))
      throw Unsupported("the DWARF entries are missing, so canon cannot tell which of the debug strings are paths");
    result = rewriter.write(shared, options.level_or(usual_level));
  }
  if (result == file.file()) return file.file();
  make_room_for_libdw(result);
  prove_same_debug_info(file.file(), result, shared, options.path_map);
  return result;
}

}  // namespace canon::elf
