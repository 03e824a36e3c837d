#include "formats/archive/cpio.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include "formats/archive/libarchive.h"
#include "formats/codecs/stream.h"
#include "normalizers/engine/registry.h"
#include "normalizers/shared/entries.h"
#include "normalizers/shared/entry_view.h"
#include "normalizers/shared/trailer.h"
#include "normalizers/shared/umask.h"
#include "support/hard_links.h"
#include "support/text/path.h"

namespace canon::cpio {
namespace {

constexpr PassInfo time_pass{"cpio.mtime", "set entries' times to the epoch"};
constexpr PassInfo owner_pass{"cpio.owner",
                              "give entries to root when they all share one owner and none is setuid or setgid"};
constexpr PassInfo order_pass{"cpio.order", "sort entries by name"};
constexpr PassInfo encoding_pass{"cpio.encoding", "renumber inodes; write headers and padding canonically"};

using LinkSet = std::vector<size_t>;

std::string path_of(const Entry& entry) { return clean_path(until_nul(entry.name)); }

void for_each_entry(auto& sequence, const auto& visit) {
  for (auto& archive : sequence.archives) std::ranges::for_each(archive.entries, visit);
}

// Each entry is in one set. The sets come in the order of their first entries.
std::vector<LinkSet> link_sets(const Archive& archive) {
  const std::vector<size_t> first_names = find_first_names(archive.entries.size(), [&](size_t i) {
    const Entry& entry = archive.entries[i];
    const std::array inode{entry.device_major, entry.device_minor, entry.inode};
    return entry.links > 1 && !S_ISDIR(entry.mode) ? std::optional(inode) : std::nullopt;
  });
  std::vector<LinkSet> sets(first_names.size());
  for (size_t i = 0; i < first_names.size(); ++i) sets[first_names[i]].push_back(i);
  std::erase(sets, LinkSet());
  return sets;
}

size_t data_owner_of(const Archive& archive, const LinkSet& set) {
  const auto found = std::find_if(set.rbegin(), set.rend(), [&](size_t i) { return !archive.entries[i].data.empty(); });
  return found == set.rend() ? set.back() : *found;
}

bool copies_agree(const Archive& archive, const LinkSet& set) {
  const Blob& data = archive.entries[data_owner_of(archive, set)].data;
  return std::ranges::all_of(
      set, [&](size_t i) { return archive.entries[i].data.empty() || archive.entries[i].data == data; });
}

void place_data(Archive& archive, const LinkSet& set) {
  const Blob data = archive.entries[data_owner_of(archive, set)].data;
  for (const size_t index : set) {
    Entry& entry = archive.entries[index];
    entry.data = index == set.back() || entry.dialect == Dialect::odc || !S_ISREG(entry.mode) ? data : Blob();
  }
}

std::optional<Refusal> decline(const Sequence& sequence, const Policy& policy) {
  // In an initramfs, a compressed archive may follow. The kernel reads on to find it.
  const bool is_initramfs = detect_codec(sequence.rest.head(kib)) != Codec::none ||
                            libarchive::foreign_kind(sequence.rest) == libarchive::Kind::lz4;
  if (std::optional<Refusal> declined = is_initramfs ? std::nullopt : decline_trailer(sequence.rest, policy))
    return declined;
  for (const Archive& archive : sequence.archives) {
    for (const LinkSet& set : link_sets(archive)) {
      const Entry& first = archive.entries[set[0]];
      const auto is_alike = [&](size_t i) {
        const Entry& other = archive.entries[i];
        return other.mode == first.mode && other.uid == first.uid && other.gid == first.gid &&
               other.dialect == first.dialect &&
               (first.dialect != Dialect::odc || other.data.size() == first.data.size());
      };
      if (!copies_agree(archive, set) || !std::ranges::all_of(set, is_alike))
        return Refusal{fmt::format("the hard links of {} disagree", path_of(first)), {}};
    }
  }
  return std::nullopt;
}

// SWUpdate's images start with a description that has the digests of the other members.
Protections protections(const Sequence& sequence) {
  for (const Archive& archive : sequence.archives) {
    if (!archive.entries.empty() && archive.entries[0].name == "sw-description")
      return {{.reason = "sw-description records the archive's exact bytes", .binds_compare = true}};
  }
  return {};
}

// The entries of one or several archives in a row.
class Entries final : public EntryView {
 public:
  explicit Entries(std::span<Archive> archives) : archives_(archives) {
    for (Archive& archive : archives) {
      for (Entry& entry : archive.entries) entries_.push_back(&entry);
    }
  }
  Entry& operator[](size_t entry) const { return *entries_[entry]; }

  size_t size() const override { return entries_.size(); }
  std::string path(size_t entry) const override { return path_of(*entries_[entry]); }
  u64 mode(size_t entry) const override { return entries_[entry]->mode; }
  void set_mode(size_t entry, u64 mode) override { entries_[entry]->mode = mode; }
  std::optional<std::string> owner(size_t entry) const override {
    return fmt::format("{}:{}", entries_[entry]->uid, entries_[entry]->gid);
  }
  void give_to_root(size_t entry) override { entries_[entry]->uid = entries_[entry]->gid = 0; }
  i64 mtime(size_t entry) const override { return static_cast<i64>(entries_[entry]->time); }
  std::string link_target(size_t entry) const override {
    return S_ISLNK(mode(entry)) ? entries_[entry]->data.head(4 * kib) : "";
  }
  Blob* content(size_t entry) override { return S_ISREG(mode(entry)) ? &entries_[entry]->data : nullptr; }

  std::vector<size_t> data_owners() const override {
    std::vector<size_t> owners(size());
    size_t base = 0;
    for (const Archive& archive : archives_) {
      for (const LinkSet& set : link_sets(archive)) {
        const size_t data_owner = base + data_owner_of(archive, set);
        for (const size_t index : set) owners[base + index] = data_owner;
      }
      base += archive.entries.size();
    }
    return owners;
  }

 private:
  std::span<Archive> archives_;
  std::vector<Entry*> entries_;
};

Parts parts(Sequence& sequence, const Context& context) {
  Entries entries(sequence.archives);
  Parts parts{list_parts(entries, context, time_pass)};
  if (!sequence.rest.empty()) parts.list.push_back({"", &sequence.rest});
  return parts;
}

void fix_times(Sequence& sequence, const Context& context) {
  const Entries entries(sequence.archives);
  entries.track(
      context.edits, "time", [&](size_t i) { return Edits::Value(entries.mtime(i)); },
      [&] {
        for (size_t i = 0; i < entries.size(); ++i)
          entries[i].time = static_cast<u64>(context.clock.fix(entries.mtime(i)));
      });
}

// The archives of an initramfs may come from different builds.
void reset_all_owners(Sequence& sequence, Edits& edits) {
  for (Archive& archive : sequence.archives) {
    Entries entries({&archive, 1});
    reset_owners(entries, edits);
  }
}

void remove_all_umasks(Sequence& sequence, Edits& edits) {
  Entries entries(sequence.archives);
  remove_umask(entries, edits);
}

std::optional<Refusal> sort_entries(Sequence& sequence, const Context& context) {
  std::optional<Refusal> declined;
  for (Archive& archive : sequence.archives) {
    std::vector<SortKey> sort_keys;
    sort_keys.reserve(archive.entries.size());
    for (const Entry& entry : archive.entries) sort_keys.push_back({path_of(entry), entry.mode});
    Ordering ordering = order_entries(sort_keys);
    if (!ordering.moves()) {
      ordering.record(sort_keys, context.edits);
      continue;
    }
    const std::vector<LinkSet> sets = link_sets(archive);
    if (ordering.repeats_names && sets.size() < sort_keys.size())
      ordering.hazard = Refusal{"the archive has hard links and a name that occurs twice, so order matters", {}};
    if (!ordering.hazard) ordering.hazard = find_late_directory(sort_keys);
    if (ordering.hazard) {
      declined = ordering.hazard;
      continue;
    }
    ordering.record(sort_keys, context.edits);
    for (const LinkSet& set : sets) place_data(archive, set);
    permute(archive.entries, ordering.order);
    for (const LinkSet& set : link_sets(archive)) place_data(archive, set);
  }
  return declined;
}

void renumber_and_pad(Sequence& sequence) {
  constexpr u64 block_size = 512;
  for (Archive& archive : sequence.archives) {
    u64 inode = 0;
    for (const LinkSet& set : link_sets(archive)) {
      place_data(archive, set);
      ++inode;
      for (const size_t index : set) {
        Entry& entry = archive.entries[index];
        entry.inode = inode;
        entry.links = S_ISDIR(entry.mode) ? 2 : set.size();
        entry.device_major = entry.device_minor = 0;
        if (entry.dialect == Dialect::crc && entry.data.empty()) entry.checksum = 0;
      }
    }
    Entry& end = archive.end;
    end.inode = end.time = end.device_major = end.device_minor = 0;
    archive.original_bytes = {};
    archive.zeros_after = 0;
    archive.zeros_after = padding_to(write(archive).size(), block_size);
  }
}

void canonicalize_headers(Sequence& sequence, Edits& edits) {
  edits.reencode("cpio headers");
  const Entries entries(sequence.archives);
  const auto inode_of = [&](size_t i) {
    return Edits::Value(entries[i].inode, entries[i].links, entries[i].device_major, entries[i].device_minor);
  };
  entries.track(edits, "inode", inode_of, [&] { renumber_and_pad(sequence); });
}

u32 sum_of_bytes(const Blob& data) {
  u32 sum = 0;
  data.stream([&](std::string_view chunk) {
    for (const char c : chunk) sum += static_cast<u8>(c);
  });
  return sum;
}

void derive(Sequence& sequence, DerivedValues& derived) {
  for (Archive& archive : sequence.archives) {
    for (const LinkSet& set : derived.checking() ? std::vector<LinkSet>() : link_sets(archive)) {
      if (!copies_agree(archive, set)) place_data(archive, set);
    }
  }
  for_each_entry(sequence, [&](Entry& entry) {
    if (entry.dialect != Dialect::crc || !S_ISREG(entry.mode) || entry.data.empty()) return;
    const u32 sum = sum_of_bytes(entry.data);
    if (derived.needs_update(sum == entry.checksum, [&] { return "the checksum does not match " + path_of(entry); }))
      entry.checksum = sum;
  });
}

Description describe(const Sequence& sequence, const Policy& /*policy*/) {
  Description description;
  std::vector<std::pair<const Entry*, std::string>> entries;  // with the smallest name of its hard links
  for (const Archive& archive : sequence.archives) {
    const size_t base = entries.size();
    for (const Entry& entry : archive.entries) {
      description.members.push_back(path_of(entry));
      entries.emplace_back(&entry, "");
    }
    for (const LinkSet& set : link_sets(archive)) {
      const size_t first = std::ranges::min(set, {}, [&](size_t i) { return archive.entries[i].name; });
      for (const size_t index : set)
        entries[base + index].second = index == first ? "" : path_of(archive.entries[first]);
    }
  }
  description.order_pass = order_pass.name;
  description.member_fields = [entries = std::move(entries)](size_t i) {
    const Entry& entry = *entries[i].first;
    return std::vector{
        type_field(entry.mode, ""),
        mode_field(entry.mode),
        plain_field("owner", fmt::format("{}:{}", entry.uid, entry.gid), Cause::permissions, owner_pass.name),
        time_field("time", static_cast<i64>(entry.time), time_pass.name),
        plain_field("target", S_ISLNK(entry.mode) ? entry.data.head(4 * kib) : ""),
        plain_field("hard link target", entries[i].second),
        plain_field("device", fmt::format("{},{}", entry.special_major, entry.special_minor)),
        incidental_field("cpio dialect",
                         std::array{"newc", "crc", "odc", "stripped"}.at(static_cast<size_t>(entry.dialect))),
        incidental_field("stored name", entry.name),
        derived_field("inode", fmt::format("{} on {},{}", entry.inode, entry.device_major, entry.device_minor),
                      encoding_pass.name)};
  };
  return description;
}

void confirm_listings(const Sequence& sequence, const Blob& written) {
  u64 at = 0;
  for (const Archive& archive : sequence.archives) {
    confirm_listing(archive, written.from(at));
    if (&archive != &sequence.archives.back()) at += write(archive).size();
  }
}

void confirm(const Sequence& sequence, const Blob& input, const Blob& output) {
  libarchive::confirm_or_decline([&] { confirm_listings(sequence, output); },
                                 [&] { confirm_listings(cpio::read(input), input); });
}

}  // namespace
}  // namespace canon::cpio

canon::Handler canon::cpio_handler() {
  using namespace cpio;
  return make_handler<Sequence>({
      .name = "cpio",
      .sniff = [](const Head& head) { return has_magic(head.bytes); },
      .read = [](const Blob& bytes, SizeBudget& budget) { return cpio::read(bytes, budget); },
      .write = cpio::write,
      .passes = {{time_pass, always<fix_times>},
                 {owner_pass, always<reset_all_owners>},
                 {umask_pass, always<remove_all_umasks>},
                 {order_pass, sort_entries},
                 {encoding_pass, always<canonicalize_headers>}},
      .describe = describe,
      .protections = protections,
      .decline = decline,
      .parts = parts,
      .derive = derive,
      .confirm = confirm,
  });
}
