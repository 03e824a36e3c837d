#include "normalizers/archive/tar.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <unordered_map>

#include "formats/archive/libarchive.h"
#include "formats/archive/tar/header.h"
#include "normalizers/engine/registry.h"
#include "normalizers/shared/entries.h"
#include "normalizers/shared/owners.h"
#include "normalizers/shared/trailer.h"
#include "normalizers/shared/umask.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon::tar {
namespace {

constexpr PassNames own_passes{"tar.mtime", "tar.owner", "tar.order", "tar.encoding", "tar.dialect"};

bool is_time_record(const Record& record) {
  return is_one_of(record.key, {"mtime", "atime", "ctime", "LIBARCHIVE.creationtime"});
}
bool is_inode_record(const Record& record) { return is_one_of(record.key, {"SCHILY.dev", "SCHILY.ino"}); }
bool is_global(const Entry& entry) { return entry.type == global_header; }
std::string path_of(const Entry& entry) { return is_global(entry) ? "pax_global_header" : clean_path(entry.name); }

std::optional<Refusal> find_link_hazard(const Archive& archive, const std::vector<size_t>& data_owners,
                                        bool repeats_names) {
  for (size_t i = 0; i < data_owners.size(); ++i) {
    const Entry& link = archive.entries[i];
    if (link.type != hard_link) continue;
    const Entry& target = archive.entries[data_owners[i]];
    const bool alike =
        link.mode == target.mode && link.owner == target.owner && link.slack.empty() && target.slack.empty();
    if (repeats_names || target.type != regular || target.sparse || !alike) {
      return Refusal{
          fmt::format("the content of the hard link {} depends on the order of the entries", clean_path(link.name)),
          {}};
    }
  }
  return std::nullopt;
}

// Readers need the data under the first name of a set.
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
  for (const Entry& entry : archive.entries) {
    if (is_one_of(entry.name, {".PKGINFO", ".MTREE", "stargz.index.json"}) || entry.name.starts_with(".SIGN.")) {
      return Refusal{entry.name + " records the archive's exact bytes", {}};
    }
  }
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

std::vector<Part> list_parts(Archive& archive, const Context& context, std::string_view time_pass) {
  std::vector<Part> parts;
  parts.reserve(archive.entries.size());
  for (Entry& entry : archive.entries) {
    const bool has_data = is_global(entry) || (S_ISREG(full_mode(entry)) && entry.type != hard_link);
    const bool editable = entry.type == regular && !entry.sparse && entry.padding.empty();
    parts.push_back({path_of(entry), has_data ? &entry.data : nullptr,
                     editable ? Part::Use::normalize : Part::Use::opaque, entry.time,
                     context.time_after(time_pass, entry.time), false, entry.type == symlink ? entry.link : ""});
  }
  share_hard_links(parts, find_data_owners(archive));
  return parts;
}

void fix_times(Archive& archive, const Clock& clock) {
  for (Entry& entry : archive.entries) {
    entry.time = clock.fix(entry.time);
    std::erase_if(entry.records, is_time_record);
    clear_extra_times(entry);
  }
}

void reset_owners(Archive& archive) {
  OwnerRule<Owner> owners;
  for (const Entry& entry : archive.entries) {
    if (!is_global(entry)) owners.observe(entry.owner, entry.mode);
  }
  for (Entry& entry : archive.entries) {
    if (owners.is_noise() || is_global(entry)) entry.owner = {0, 0, "root", "root"};
  }
}

void remove_umask(Archive& archive) {
  UmaskRemover umask;
  for (const Entry& entry : archive.entries) umask.observe(full_mode(entry));
  for (Entry& entry : archive.entries) entry.mode = (entry.mode & ~u64{0777}) | (umask.fix(full_mode(entry)) & 0777U);
}

void canonicalize_headers(Archive& archive, std::optional<Dialect> dialect) {
  archive.original_bytes = {};
  for (Entry& entry : archive.entries) {
    if (is_global(entry)) entry.name = path_of(entry);
    std::erase_if(entry.records, is_inode_record);
    if (!entry.sparse) std::ranges::stable_sort(entry.records, {}, &Record::key);
    if (dialect && entry.slack.empty() && entry.type != old_sparse) entry.dialect = *dialect;
  }
}

std::optional<Refusal> sort_entries(Archive& archive, Order order) {
  std::vector<SortKey> sort_keys;
  sort_keys.reserve(archive.entries.size());
  for (const Entry& entry : archive.entries) {
    const int rank = order == Order::as_dpkg_deb && entry.type == symlink ? 1 : 0;
    sort_keys.push_back({path_of(entry), full_mode(entry), is_global(entry) ? -1 : rank});
  }
  const Ordering ordering = order_entries(sort_keys);
  const std::vector<size_t> data_owners = find_data_owners(archive);
  std::optional<Refusal> hazard = ordering.hazard;
  if (!std::ranges::is_partitioned(archive.entries, is_global))
    hazard = Refusal{"a global header applies to some entries only", {}};
  if (!hazard) hazard = find_link_hazard(archive, data_owners, ordering.repeats_names);
  if (!hazard && order == Order::as_dpkg_deb && ordering.moves()) hazard = find_late_directory(sort_keys);
  if (hazard) return ordering.moves() ? hazard : std::nullopt;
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
      derived_field("tar dialect", std::array{"v7", "GNU", "POSIX"}.at(static_cast<size_t>(entry.dialect)),
                    passes.dialect),
      derived_field("stored name", is_global(entry) ? "" : entry.name),
  };
  const auto add_if = [&](bool present, const char* name, const auto& value) {
    if (present) fields.push_back(plain_field(name, value()));
  };
  add_if(entry.device_major + entry.device_minor != 0, "device",
         [&] { return fmt::format("{},{}", entry.device_major, entry.device_minor); });
  add_if(entry.sparse, "stored sparse", [] { return "yes"; });
  add_if(!entry.slack.empty(), "stray bytes in the header", [&] { return fingerprint(Blob(entry.slack)); });
  add_if(!entry.padding.empty(), "stray bytes after the data", [&] { return fingerprint(entry.padding); });
  for (const Record& record : entry.records) {
    if (is_time_record(record))
      fields.push_back(plain_field("pax " + record.key, record.value, Cause::timestamp, passes.time));
    else
      fields.push_back(noise_field("pax " + record.key, record.value, is_inode_record(record) ? passes.encoding : ""));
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

Format<Archive> format() {
  return {
      .name = "tar",
      .sniff = [](const Head& head) { return has_magic(head.bytes); },
      .read = read_maybe_unterminated,
      .write = write,
      .passes =
          {
              {{own_passes.time, "set entries' times to the epoch; drop access and change times"},
               always<[](Archive& archive, const Context& context) { fix_times(archive, context.clock); }>},
              {{own_passes.owner, "give entries to root when they all share one owner and none is setuid or setgid"},
               always<reset_owners>},
              {umask_pass, always<remove_umask>},
              {{own_passes.encoding, "write headers and padding canonically; drop inode numbers"},
               always<[](Archive& archive) { canonicalize_headers(archive); }>},
              {{own_passes.dialect, "write GNU and v7 headers as POSIX ones", Effect::discards},
               always<[](Archive& archive) { canonicalize_headers(archive, Dialect::posix); }>},
              {{own_passes.order, "sort entries by name"},
               [](Archive& archive, const Context&) { return sort_entries(archive, Order::by_name); }},
          },
      .describe = describe,
      .decline = decline,
      .parts = [](Archive& archive,
                  const Context& context) { return Parts{list_parts(archive, context, own_passes.time)}; },
      .confirm = [](const Archive& archive, const Blob&, const Blob& output) { confirm_listing(archive, output); },
  };
}

}  // namespace canon::tar

canon::Handler canon::tar_handler() { return make_handler(tar::format()); }
