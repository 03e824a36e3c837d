#include "normalizers/archive/tar.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <unordered_map>

#include "formats/archive/libarchive.h"
#include "formats/archive/tar/header.h"
#include "normalizers/engine/registry.h"
#include "normalizers/shared/build_id_paths.h"
#include "normalizers/shared/entries.h"
#include "normalizers/shared/trailer.h"
#include "normalizers/shared/umask.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon::tar {
namespace {

bool is_time_record(const Record& record) {
  return is_one_of(record.key, {"mtime", "atime", "ctime", "LIBARCHIVE.creationtime"});
}
bool is_inode_record(const Record& record) { return is_one_of(record.key, {"SCHILY.dev", "SCHILY.ino"}); }
bool is_global(const Entry& entry) { return entry.type == global_header; }
std::string path_of(const Entry& entry) { return is_global(entry) ? "pax_global_header" : clean_path(entry.name); }

Edits::Value with_records(Edits::Value value, const Entry& entry, bool (*counts)(const Record&)) {
  for (const Record& record : entry.records) {
    if (counts(record)) value = Edits::Value(value.hash(), record.key, record.value);
  }
  return value;
}

bool is_directory_typed_as_file(const Entry& entry) {
  return entry.type == regular && !entry.is_v7_directory && entry.name.ends_with('/');
}

bool names_a_directory(std::string_view path) { return path.ends_with('/') || path.ends_with("/."); }

// Sorting writes the target of a hard link anew. That must not mend a target that tar programs fail to find.
bool names_its_target(const Entry& link, const Entry& target) {
  return !names_a_directory(link.link) && link.link.starts_with('/') == target.name.starts_with('/');
}

std::optional<Refusal> find_link_hazard(const Archive& archive, const std::vector<size_t>& data_owners,
                                        bool repeats_names) {
  for (size_t i = 0; i < data_owners.size(); ++i) {
    const Entry& link = archive.entries[i];
    if (link.type != hard_link) continue;
    const Entry& target = archive.entries[data_owners[i]];
    const bool alike =
        link.mode == target.mode && link.owner == target.owner && link.slack.empty() && target.slack.empty();
    const auto because = [&](std::string_view reason) {
      return Refusal{fmt::format("the hard link {} {}, so order may matter", clean_path(link.name), reason), {}};
    };
    if (repeats_names) return because("is in an archive where a name occurs twice");
    if (target.type != regular || target.sparse || !names_its_target(link, target))
      return because("does not name an earlier regular file that is stored whole");
    if (!alike) return because("has another header than the file that it names");
  }
  return std::nullopt;
}

std::vector<SortKey> sort_keys_of(const Archive& archive, const SortRules& rules) {
  std::vector<SortKey> sort_keys;
  sort_keys.reserve(archive.entries.size());
  for (const Entry& entry : archive.entries) {
    const int rank = rules.rank != nullptr ? rules.rank(entry) : 0;
    sort_keys.push_back({rules.sort_path != nullptr ? rules.sort_path(path_of(entry)) : path_of(entry),
                         full_mode(entry), is_global(entry) ? INT_MIN : rank});
  }
  return sort_keys;
}

std::optional<Refusal> find_order_hazard(const Archive& archive, const Ordering& ordering,
                                         const std::vector<size_t>& data_owners) {
  if (!std::ranges::is_partitioned(archive.entries, is_global))
    return Refusal{"a global header applies to some entries only", {}};
  return ordering.hazard ? ordering.hazard : find_link_hazard(archive, data_owners, ordering.repeats_names);
}

// New names call for a new order, and their directories move with them.
std::optional<Refusal> find_id_obstacle(const Archive& archive) {
  std::vector<PackagedFile> files;
  for (const Entry& entry : archive.entries) {
    if (contains(entry.name, ".build-id")) files.push_back({path_of(entry), full_mode(entry), owner_and_extras(entry)});
  }
  if (std::optional<Refusal> odd = find_odd_id_directory(files)) return odd;
  return find_order_hazard(archive, order_entries(sort_keys_of(archive, {})), find_data_owners(archive));
}

// Readers expect the data of a hard-linked file under the first of its names.
void move_data_to_first_names(Archive& archive, const std::vector<size_t>& order,
                              const std::vector<size_t>& data_owners) {
  std::vector<Entry>& entries = archive.entries;
  std::vector<size_t> first(entries.size(), unpaired);
  for (const size_t index : order) {
    const size_t data_owner = data_owners[index];
    if (first[data_owner] != unpaired) {
      entries[index].link = entries[first[data_owner]].name;
      continue;
    }
    first[data_owner] = index;
    if (index == data_owner) continue;
    std::swap(entries[index], entries[data_owner]);
    std::swap(entries[index].name, entries[data_owner].name);
  }
}

std::optional<Refusal> decline(const Archive& archive, const Policy& policy) {
  if (!archive.has_end_marker && !since_form_2.contains(policy.form))
    return Refusal{"form 1 does not read a tar archive without an end marker", {}};
  if (std::optional<Refusal> declined = decline_trailer(archive.trailer, policy)) return declined;
  return find_unsupported(archive);
}

Description describe(const Archive& archive, const Policy& /*policy*/) {
  Description description;
  description.fields = {plain_field("data after the end", fingerprint(archive.trailer))};
  for (const Entry& entry : archive.entries) description.members.push_back(path_of(entry));
  description.order_pass = own_passes.order;
  description.member_fields = [&archive](size_t i) { return entry_fields(archive.entries[i], own_passes); };
  return description;
}

}  // namespace

u64 full_mode(const Entry& entry) {
  const auto type = [&]() -> u64 {
    switch (entry.type) {
      case symlink: return S_IFLNK;
      case character_device: return S_IFCHR;
      case block_device: return S_IFBLK;
      case directory: return S_IFDIR;
      case fifo: return S_IFIFO;
      case global_header: return 0;
      default: return entry.name.ends_with('/') ? S_IFDIR : S_IFREG;
    }
  };
  return type() | (entry.mode & 07777U);
}

std::string owner_and_extras(Entry entry) {
  clear_extra_times(entry);
  std::erase_if(entry.records, [](const Record& record) { return is_time_record(record) || is_inode_record(record); });
  std::ranges::stable_sort(entry.records, {}, &Record::key);
  const Owner& owner = entry.owner;
  std::string text =
      fmt::format("{}:{} {}:{} {},{} {} {} {}", owner.user, owner.group, owner.uid, owner.gid, entry.device_major,
                  entry.device_minor, entry.stated_size, is_directory_typed_as_file(entry), hex(entry.slack));
  for (const Record& record : entry.records) text += fmt::format(" {}={}", hex(record.key), hex(record.value));
  return text;
}

const Entry* find_entry(const Archive& archive, std::string_view name) {
  const auto found = std::ranges::find(archive.entries.rbegin(), archive.entries.rend(), name, &Entry::name);
  return found == archive.entries.rend() ? nullptr : &*found;
}

Entry* find_entry(Archive& archive, std::string_view name) {
  return const_cast<Entry*>(find_entry(std::as_const(archive), name));
}

std::optional<Refusal> find_unsupported(const Archive& archive) {
  for (const Entry& entry : archive.entries) {
    if (!contains("01234567gS", {&entry.type, 1})) {
      return Refusal{fmt::format("{} has the unusual tar type '{}'", entry.name, entry.type), {}};
    }
    if (entry.type == regular && entry.name.ends_with('/') && !entry.data.empty())
      return Refusal{"the directory " + entry.name + " has data", {}};
    if (!is_global(entry)) continue;
    for (const Record& record : parse_records(entry.data.head(16 * mib))) {
      if (is_one_of(record.key, {"path", "linkpath", "size", "uid", "gid", "uname", "gname", "mtime"})) {
        return Refusal{"a global header sets " + record.key + " for all entries", {}};
      }
    }
  }
  return std::nullopt;
}

std::vector<size_t> find_data_owners(const Archive& archive) {
  const std::vector<Entry>& entries = archive.entries;
  const bool has_links = std::ranges::count(entries, hard_link, &Entry::type) > 0;
  std::unordered_map<std::string, size_t> latest;
  std::vector<size_t> data_owners(entries.size());
  for (size_t i = 0; i < entries.size(); ++i) {
    const auto target = entries[i].type == hard_link ? latest.find(clean_path(entries[i].link)) : latest.end();
    data_owners[i] = target == latest.end() ? i : target->second;
    if (has_links) latest[clean_path(entries[i].name)] = data_owners[i];
  }
  return data_owners;
}

std::string Entries::path(size_t entry) const { return path_of(entries_[entry]); }

u64 Entries::mode(size_t entry) const { return is_global(entries_[entry]) ? 0 : full_mode(entries_[entry]); }

void Entries::set_mode(size_t entry, u64 mode) {
  entries_[entry].mode = (entries_[entry].mode & ~u64{07777}) | (mode & 07777U);
}

std::optional<std::string> Entries::owner(size_t entry) const {
  if (is_global(entries_[entry])) return std::nullopt;
  const auto& [uid, gid, user, group] = entries_[entry].owner;
  return fmt::format("{}:{}:{}{}{}", uid, gid, user, '\0', group);
}

void Entries::give_to_root(size_t entry) { entries_[entry].owner = {0, 0, "root", "root"}; }

std::string Entries::link_target(size_t entry) const {
  return entries_[entry].type == symlink ? entries_[entry].link : "";
}

Blob* Entries::content(size_t entry) {
  Entry& own = entries_[entry];
  return is_global(own) || (S_ISREG(full_mode(own)) && own.type != hard_link) ? &own.data : nullptr;
}

Part::Use Entries::use(size_t entry) const {
  const Entry& own = entries_[entry];
  return own.type == regular && !own.sparse && own.padding.empty() ? Part::Use::normalize : Part::Use::opaque;
}

std::vector<size_t> Entries::data_owners() const { return find_data_owners(archive_); }

std::vector<Part> list_parts(Archive& archive, const Context& context, const PassInfo& pass_for_times) {
  Entries entries(archive);
  return canon::list_parts(entries, context, pass_for_times);
}

void fix_times(Archive& archive, const Context& context) {
  const auto times_of = [&](size_t i) {
    const Entry& entry = archive.entries[i];
    return with_records(Edits::Value(entry.time, entry.slack), entry, is_time_record);
  };
  Entries(archive).track(context.edits, "time", times_of, [&] {
    for (Entry& entry : archive.entries) {
      entry.time = context.clock.fix(entry.time);
      std::erase_if(entry.records, is_time_record);
      clear_extra_times(entry);
    }
  });
}

void reset_owners(Archive& archive, Edits& edits) {
  Entries entries(archive);
  canon::reset_owners(entries, edits);
  // A global header is no file, so its owner never matters.
  const auto is_reset = [](const Entry& entry) {
    return !is_global(entry) || entry.owner == Owner{0, 0, "root", "root"};
  };
  edits.track(
      "owner of the global header", [&] { return Edits::Value(std::ranges::all_of(archive.entries, is_reset)); },
      [&] {
        for (size_t i = 0; i < entries.size(); ++i) {
          if (is_global(archive.entries[i])) entries.give_to_root(i);
        }
      });
}

void remove_umask(Archive& archive, Edits& edits) {
  Entries entries(archive);
  canon::remove_umask(entries, edits);
}

void canonicalize_headers(Archive& archive, Edits& edits) {
  edits.reencode("tar headers");
  archive.original_bytes = {};
  const auto records_of = [&](size_t i) {
    return with_records(Edits::Value(), archive.entries[i],
                        [](const Record& record) { return !is_time_record(record); });
  };
  Entries(archive).track(edits, "pax records", records_of, [&] {
    for (Entry& entry : archive.entries) {
      if (is_global(entry)) entry.name = path_of(entry);
      std::erase_if(entry.records, is_inode_record);
      if (!entry.sparse) std::ranges::stable_sort(entry.records, {}, &Record::key);
    }
  });
}

void set_dialect(Archive& archive, Edits& edits, Dialect dialect) {
  canonicalize_headers(archive, edits);
  const auto dialect_of = [&](size_t i) { return Edits::Value(static_cast<u8>(archive.entries[i].dialect)); };
  Entries(archive).track(edits, "tar dialect", dialect_of, [&] {
    for (Entry& entry : archive.entries) {
      if (!entry.slack.empty() || entry.type == old_sparse) continue;
      entry.dialect = dialect;
      if (entry.data.empty() && std::exchange(entry.is_v7_directory, false)) entry.type = directory;
    }
  });
}

std::optional<Refusal> sort_entries(Archive& archive, Edits& edits, const SortRules& rules) {
  const std::vector<SortKey> sort_keys = sort_keys_of(archive, rules);
  const Ordering ordering = order_entries(sort_keys);
  const std::vector<size_t> data_owners = find_data_owners(archive);
  std::optional<Refusal> hazard = rules.hazard ? rules.hazard : find_order_hazard(archive, ordering, data_owners);
  if (!hazard && rules.needs_directories_first && ordering.moves()) hazard = find_late_directory(sort_keys);
  if (hazard) return ordering.moves() ? hazard : std::nullopt;
  ordering.record(sort_keys, edits);
  move_data_to_first_names(archive, ordering.order, data_owners);
  permute(archive.entries, ordering.order);
  return std::nullopt;
}

std::vector<Field> entry_fields(const Entry& entry, const PassNames& passes) {
  const Owner& owner = entry.owner;
  std::vector<Field> fields{
      type_field(full_mode(entry), clean_path(entry.name)),
      mode_field(entry.mode),
      plain_field("owner", fmt::format("{}:{} ({}:{})", owner.user, owner.group, owner.uid, owner.gid),
                  Cause::permissions, passes.owner),
      time_field("time", entry.time, passes.time),
      noise_field("hard link target", entry.type == hard_link ? clean_path(entry.link) : "", passes.order),
      plain_field("target", entry.type == hard_link ? "" : entry.link),
      incidental_field("tar dialect", std::array{"v7", "GNU", "POSIX"}.at(static_cast<size_t>(entry.dialect))),
      incidental_field("stored name", is_global(entry) ? "" : entry.name),
  };
  const auto add_if = [&](bool present, const char* name, const auto& value) {
    if (present) fields.push_back(plain_field(name, value()));
  };
  add_if(entry.device_major + entry.device_minor != 0, "device",
         [&] { return fmt::format("{},{}", entry.device_major, entry.device_minor); });
  add_if(is_directory_typed_as_file(entry), "stored with the type of a file", [] { return "yes"; });
  add_if(entry.type == hard_link && names_a_directory(entry.link), "stored hard link target",
         [&] { return entry.link; });
  add_if(entry.sparse, "stored sparse", [] { return "yes"; });
  add_if(!entry.slack.empty(), "stray bytes in the header", [&] { return fingerprint(Blob(entry.slack)); });
  add_if(!entry.padding.empty(), "stray bytes after the data", [&] { return fingerprint(entry.padding); });
  for (const Record& record : entry.records) {
    if (is_time_record(record))
      fields.push_back(plain_field("pax " + record.key, record.value, Cause::timestamp, passes.time));
    else
      fields.push_back(plain_field("pax " + record.key, record.value));
  }
  return fields;
}

void confirm_listing(const Archive& archive, const Blob& written) {
  std::vector<libarchive::Expected> expected;
  for (const Entry& entry : archive.entries) {
    if (is_global(entry)) continue;
    expected.push_back(
        {entry.name, entry.type == regular && !entry.sparse ? std::optional(entry.data.size()) : std::nullopt});
  }
  libarchive::confirm(written, libarchive::Kind::tar, expected);
}

void confirm(const Archive& archive, const Blob& input, const Blob& output) {
  libarchive::confirm_or_decline(
      [&] { confirm_listing(archive, output); },
      [&] { libarchive::read(input, libarchive::Kind::tar, nullptr, [](const libarchive::Entry&) {}); });
}

}  // namespace canon::tar

canon::Handler canon::tar_handler() {
  using namespace tar;
  return make_handler<Archive>({
      .name = "tar",
      .sniff = [](const Head& head) { return has_magic(head.bytes); },
      .read = read_maybe_unterminated,
      .write = tar::write,
      .passes = {{time_pass, always<fix_times>},
                 {owner_pass, always<tar::reset_owners>},
                 {umask_pass, always<tar::remove_umask>},
                 {encoding_pass, always<canonicalize_headers>},
                 {dialect_pass, always<use_posix_dialect>},
                 {order_pass,
                  [](Archive& archive, const Context& context) { return sort_entries(archive, context.edits); }}},
      .describe = describe,
      .decline = decline,
      .parts =
          [](Archive& archive, const Context& context) {
            return Parts{.list = list_parts(archive, context, time_pass),
                         .rename = [&archive](const Renames& renames) { rename_entries(archive, renames); },
                         .find_id_obstacle = [&archive] { return find_id_obstacle(archive); }};
          },
      .confirm = confirm,
      .flavors = flavors_of<Archive>(),
  });
}
