#include "formats/archive/ar.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/bytes/spool.h"
#include "support/text/text.h"

namespace canon::ar {
namespace {

constexpr std::string_view magic = "!<arch>\n";
constexpr std::string_view thin_magic = "!<thin>\n";
constexpr std::string_view header_end = "`\n";
constexpr u64 header_size = 60;
constexpr u64 longest_short_name = 15;
constexpr u64 longest_name = 4096;

Header read_header(const Blob& bytes, u64 at) {
  require(fits(at, header_size, bytes.size()), "truncated in a member's header");
  const std::string text = bytes.read(at, header_size, "a member header");
  require(text.ends_with(header_end), "a member's header is corrupt");
  Cursor cursor(text);
  const auto field = [&](size_t width) {
    const std::string_view value = cursor.take(width);
    return std::string(value.substr(0, value.find_last_not_of(' ') + 1));
  };
  return {field(16), field(12), field(6), field(6), field(8), field(10)};
}

std::string write_header(const Header& header, std::optional<u64> size) {
  std::string bytes = std::string(header_size - header_end.size(), ' ').append(header_end);
  size_t at = 0;
  const auto put = [&](std::string_view value, size_t width) {
    if (value.size() > width) throw Unsupported("a member would be too large for an ar header");
    bytes.replace(at, value.size(), value);
    at += width;
  };
  put(header.name, 16);
  put(header.time, 12);
  put(header.user, 6);
  put(header.group, 6);
  put(header.mode, 8);
  put(!size || parse_number(trim(header.size)) == size ? header.size : std::to_string(*size), 10);
  return bytes;
}

Role role_of(std::string_view name) {
  if (name == "//") return Role::names;
  return is_one_of(name, {"/", "/SYM64/"}) || name.starts_with("/<") ? Role::index : Role::file;
}

Member read_member(const Blob& bytes, u64& at, bool thin) {
  Member member;
  member.header = read_header(bytes, at);
  member.role = role_of(member.header.name);
  const std::optional<u64> stated_size = parse_number(trim(member.header.size));
  require(stated_size.has_value(), "a member's size is not a number");
  const u64 size = thin && member.role == Role::file ? 0 : stated_size.value_or(0);
  require(fits(at + header_size, size, bytes.size()), "truncated in a member");
  member.data = bytes.slice(at + header_size, size, "a member's data");
  at += header_size + size;
  if (size % 2 != 0) member.padding = at < bytes.size() ? std::optional(bytes.read(at++, 1)[0]) : std::nullopt;
  return member;
}

std::string resolve_name(const Member& member, std::string_view table) {
  const std::string_view name = member.header.name;
  if (member.role != Role::file) return std::string(name);
  if (name.starts_with("#1/") && name.size() > 3) {
    const std::optional<u64> size = parse_number(name.substr(3));
    require(size && *size <= longest_name, "a member's name is corrupt");
    return std::string(until_nul(member.data.read(0, size.value_or(0), "a member's long name")));
  }
  std::string_view resolved = name;
  if (name.starts_with('/')) {
    const u64 offset = parse_number(name.substr(1, name.find(':') - 1)).value_or(table.size());
    require(offset < table.size(), "a member's name lies outside the name table");
    resolved = table.substr(offset, longest_name);
    const size_t end = resolved.find_first_of(std::string_view("\n\0", 2));
    require(end != std::string_view::npos, "a member's name does not end");
    resolved = resolved.substr(0, end);
  }
  if (resolved.ends_with('/')) resolved.remove_suffix(1);
  return std::string(resolved);
}

Flavor flavor_of(const std::vector<Member>& members) {
  if (members.empty()) return Flavor::gnu;
  if (members[0].name == "__.PKGDEF") return Flavor::go;
  if (std::ranges::count(members, Role::index, &Member::role) > 1) return Flavor::msvc;
  const bool gnu_names = std::ranges::all_of(members, [](const Member& member) {
    const std::string& name = member.header.name;
    return (name.starts_with('/') || name.ends_with('/')) && !member.name.starts_with("__.SYMDEF");
  });
  return gnu_names ? Flavor::gnu : Flavor::bsd;
}

Index read_index(const Member& member, const std::vector<u64>& offsets) {
  Index index;
  index.width = member.name == "/" ? 4 : 8;
  index.storage = member.data.loaded();
  const std::string_view bytes = index.storage.view();
  const u64 count = load_word(bytes, 0, index.width, big);
  require(count < bytes.size() / index.width, "the archive index is truncated");
  u64 name_at = (count + 1) * index.width;
  index.entries.reserve(count);
  for (u64 i = 1; i <= count; ++i) {
    const u64 offset = load_word(bytes, i * index.width, index.width, big);
    const auto found = std::ranges::lower_bound(offsets, offset);
    require(found != offsets.end() && *found == offset, "the archive index points at no member: truncated or corrupt");
    index.entries.push_back({string_at(bytes, name_at), static_cast<u32>(found - offsets.begin())});
    name_at += index.entries.back().symbol.size() + 1;
  }
  index.tail = bytes.substr(name_at);
  return index;
}

u64 index_size(const Index& index) {
  u64 size = index.width + index.tail.size();
  for (const IndexEntry& entry : index.entries) size += index.width + entry.symbol.size() + 1;
  return size;
}

Blob write_index(const Index& index, const std::vector<Member>& members) {
  std::vector<u64> offsets(std::ranges::max(members, {}, &Member::id).id + size_t{1});
  const u64 size = index_size(index);
  u64 at = magic.size();
  for (const Member& member : members) {
    offsets[member.id] = at;
    at += header_size + round_up(&member == members.data() ? size : member.data.size(), 2);
  }
  std::string bytes;
  bytes.reserve(size);
  append_word(bytes, index.width, index.entries.size(), big);
  for (const IndexEntry& entry : index.entries) {
    const u64 offset = offsets.at(entry.member_id);
    if (index.width == 4 && offset > UINT32_MAX) throw Unsupported("a member would lie beyond a 32-bit index");
    append_word(bytes, index.width, offset, big);
  }
  for (const IndexEntry& entry : index.entries) bytes.append(entry.symbol) += '\0';
  return Blob(bytes.append(index.tail));
}

// Whether the members' names account for every byte of the table.
bool holds_only_names(const Member& table, const std::vector<Member>& members) {
  std::vector<std::string_view> used;
  used.reserve(members.size());
  for (const Member& member : members) used.emplace_back(member.name);
  std::ranges::sort(used);
  const std::string text = table.data.str();
  return std::ranges::all_of(split(text, '\n'), [&](std::string_view line) {
    return line.empty() || (line.ends_with('/') && std::ranges::binary_search(used, line.substr(0, line.size() - 1)));
  });
}

void rebuild_names(std::vector<Member>& members) {
  for (const Member& member : members) {
    if (member.role == Role::names && !holds_only_names(member, members)) return;
    if (member.name.empty() || contains(member.name, "\n")) return;
  }
  const u32 unused_id = members.empty() ? 0 : std::ranges::max(members, {}, &Member::id).id + 1;
  std::erase_if(members, [](const Member& member) { return member.role == Role::names; });
  std::string table;
  for (Member& member : members) {
    if (member.role != Role::file) continue;
    const bool is_long = member.name.size() > longest_short_name || contains(member.name, "/");
    member.header.name = is_long ? fmt::format("/{}", table.size()) : member.name + "/";
    if (is_long) table += member.name + "/\n";
  }
  if (table.empty()) return;
  table.append(table.size() % 2, '\n');
  members.insert(std::ranges::find(members, Role::file, &Member::role),
                 {{"//", "", "", "", "", ""}, "//", Role::names, unused_id, Blob(table)});
}

}  // namespace

bool has_magic(std::string_view head) { return head.starts_with(magic) || head.starts_with(thin_magic); }

Archive read(const Blob& bytes, SizeBudget& budget) {
  require(has_magic(bytes.head(magic.size())), "not an ar archive");
  const bool thin = bytes.head(thin_magic.size()) == thin_magic;
  Archive archive;
  archive.members = budget.collect_members<Member>(bytes.size() / header_size, [&](const auto& visit) {
    for (u64 at = magic.size(); at < bytes.size();) visit(read_member(bytes, at, thin));
  });
  // Readers disagree on which of two tables a name refers to.
  if (std::ranges::count(archive.members, Role::names, &Member::role) > 1)
    throw Unsupported("the archive has more than one table of long names");
  std::vector<u64> offsets;
  std::string table;
  u64 at = magic.size();
  for (Member& member : archive.members) {
    member.id = static_cast<u32>(offsets.size());
    offsets.push_back(std::exchange(at, at + header_size + round_up(member.data.size(), 2)));
    if (member.role == Role::names) table = member.data.str();
    member.name = resolve_name(member, table);
  }
  archive.flavor = thin ? Flavor::thin : flavor_of(archive.members);
  if (archive.flavor != Flavor::gnu) return archive;
  for (const Member& member : archive.members) {
    if (member.role != Role::index) continue;
    require(member.id == 0 && !member.name.starts_with("/<"), "the archive index is not the first member");
    archive.index = read_index(member, offsets);
    for (const IndexEntry& entry : archive.index->entries) {
      require(archive.members[entry.member_id].role == Role::file, "the archive index points at a table");
    }
  }
  return archive;
}

Blob write(const Archive& archive) {
  const bool thin = archive.flavor == Flavor::thin;
  BlobBuilder out;
  out.append(thin ? thin_magic : magic);
  for (const Member& member : archive.members) {
    const Blob data =
        archive.index && member.role == Role::index ? write_index(*archive.index, archive.members) : member.data;
    out.append(
        write_header(member.header, thin && member.role == Role::file ? std::nullopt : std::optional(data.size())));
    out.append(data);
    const bool padded = member.padding || &member != &archive.members.back();
    if (data.size() % 2 != 0 && padded) out.append(std::string(1, member.padding.value_or('\n')));
  }
  return out.finish();
}

void rebuild_tables(Archive& archive) {
  rebuild_names(archive.members);
  for (Member& member : archive.members) {
    member.header.size.clear();
    member.padding = member.padding.value_or('\n');
  }
  if (archive.index && all_zero(archive.index->tail)) {
    Index& index = *archive.index;
    index.tail.clear();
    index.tail.assign(padding_to(index_size(index), index.width == 4 ? 2 : 8), '\0');
  }
}

}  // namespace canon::ar
