// zip. Jars, wheels, APKs and office documents are its flavors.
#include <sys/stat.h>

#include "formats/archive/libarchive.h"
#include "normalizers/archive/zip/zip_passes.h"
#include "normalizers/engine/registry.h"
#include "normalizers/shared/trailer.h"
#include "normalizers/shared/umask.h"
#include "support/os/parallel.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon::zip {
namespace {

// A launcher hides the magic. Reading the end of every file would be slow, so only likely ones are looked at.
bool sniff(const Head& head) {
  if (has_magic(head.bytes)) return true;
  for (const char* extension : {".zip", ".jar", ".war", ".pyz", ".pyzw", ".pex", ".par", ".egg"}) {
    if (has_extension(head.name, extension)) return has_end_record(head.file, UINT16_MAX);
  }
  return head.bytes.starts_with("#!") && has_end_record(head.file, kib);
}

Zip read_contents(const Blob& bytes, SizeBudget& budget) {
  Zip zip{read(bytes, budget), {}};
  const std::vector<Entry>& entries = zip.archive.entries;
  for (const Entry& entry : entries) budget.spend(entry.method == deflated ? entry.size : 0);
  zip.contents.resize(entries.size());
  parallel_for(entries.size(), [&](size_t i) {
    const Blob content = entries[i].can_unpack() ? unpack(entries[i]) : entries[i].packed;
    zip.contents[i] = {content, content, entries[i].can_unpack() ? crc32_of(content) : entries[i].crc};
  });
  return zip;
}

Parts parts(Zip& zip, const Context& context) {
  Entries entries(zip);
  Parts parts{.list = list_parts(entries, context, time_pass),
              .mark_normalized = [&zip](size_t entry) { zip.contents[entry].is_normalized = true; }};
  const std::vector<u32> new_times = fixed_dos_times(zip, context.clock);
  for (size_t i = 0; i < entries.size(); ++i) {
    Part& part = parts.list[i];
    part.time_is_local = !has_exact_time(zip.archive.entries[i]);
    part.is_packed = !zip.archive.entries[i].can_unpack();
    if (part.new_time) part.new_time = from_dos_time(new_times[i]);
  }
  return parts;
}

void repack(Entry& entry, Content& content, std::optional<int> level) {
  if (content.now.identity() != content.as_packed.identity()) entry.crc = content.crc = crc32_of(content.now);
  content.as_packed = content.now;
  pack(entry, content.now, level);
}

void reset_header_fields(Entry& entry) {
  constexpr u16 hints_and_descriptor = 0x0E;
  constexpr u8 usual_version = 20;
  const bool ascii = is_ascii(entry.name) && is_ascii(entry.comment);
  // unzip guesses the character set of other names from the version.
  if (ascii || entry.system == unix_system) entry.version_made_by = usual_version;
  for (Header* header : {&entry.local, &entry.central}) {
    if (ascii) header->flags &= static_cast<u16>(~utf8_flag);
    if (!entry.can_unpack()) continue;
    header->flags &= static_cast<u16>(~hints_and_descriptor);
    // unzip refuses an entry that asks for a later version.
    if ((header->version_needed & 0xFFU) <= latest_version) header->version_needed = usual_version;
  }
}

void encode_entry(Entry& entry, Content& content, int level, const Policy& policy) {
  // The reader refuses this entry when it is deflated, so it must not become equal to a stored one.
  const bool stays_deflated = entry.method == deflated && content.must_be_stored;
  const bool is_recompressed = entry.method == deflated && content.is_normalized;
  if (is_recompressed || (policy.stores() && entry.can_unpack())) {
    repack(entry, content, policy.level_or(level));
    if (stays_deflated && entry.method == stored) frame_as_deflated(entry);
  }
  // zip stores a file that does not shrink, and noise can decide that. So canon also stores one that barely shrinks.
  if (is_recompressed && !stays_deflated && !content.keeps_method && entry.packed.size() > entry.size - entry.size / 8)
    repack(entry, content, std::nullopt);
  reset_header_fields(entry);
  if (policy.profile == Profile::compare) {
    entry.alignment = 0;
    entry.internal_attributes &= static_cast<u16>(~1U);  // the compressor's guess that it is text
  } else if (entry.method == stored) {
    entry.alignment = std::max(entry.alignment, content.alignment_if_stored);
  }
}

void choose_encoding(Zip& zip, const Context& context) {
  std::vector<Entry>& entries = zip.archive.entries;
  context.edits.reencode("zip encoding", Edits::Value(zip.archive.offsets_count_prefix));
  zip.archive.original_bytes = {};
  zip.level = context.policy.level.value_or(zip.level);
  if (context.policy.profile == Profile::compare) zip.archive.offsets_count_prefix = true;
  const auto encoding_of = [&](size_t i) {
    const Entry& entry = entries[i];
    return Edits::Value(entry.method, entry.central.flags, entry.central.version_needed, entry.version_made_by,
                        entry.alignment);
  };
  Entries(zip).track(context.edits, "zip encoding", encoding_of, [&] {
    parallel_for(entries.size(),
                 [&](size_t i) { encode_entry(entries[i], zip.contents[i], zip.level, context.policy); });
  });
}

template <void (*pass)(EntryView&, Edits&)>
void on_entries(Zip& zip, Edits& edits) {
  Entries entries(zip);
  pass(entries, edits);
}

void derive(Zip& zip, DerivedValues& derived) {
  std::vector<Entry>& entries = zip.archive.entries;
  for (size_t i = 0; i < entries.size(); ++i) {
    if (derived.needs_update(entries[i].crc == zip.contents[i].crc,
                             [&] { return "the CRC of " + entries[i].name + " does not match"; })) {
      entries[i].crc = zip.contents[i].crc;
    }
  }
  for (size_t i = 0; i < entries.size(); ++i) {
    if (zip.contents[i].now == zip.contents[i].as_packed) continue;
    repack(entries[i], zip.contents[i], entries[i].method == stored ? std::nullopt : std::optional(zip.level));
  }
}

void confirm(const Zip& zip, const Blob& input, const Blob& output) {
  libarchive::confirm_or_decline([&] { confirm_listing(zip.archive, output); },
                                 [&] { confirm_listing(read(input), input); });
}

}  // namespace
}  // namespace canon::zip

canon::Handler canon::zip_handler() {
  using namespace zip;
  return make_handler<Zip>({
      .name = "zip",
      .sniff = sniff,
      .read = read_contents,
      .write = [](const Zip& doc) { return zip::write(doc.archive); },
      .passes = {{encoding_pass, always<choose_encoding>},
                 {system_pass, always<give_unix_modes>},
                 {time_pass, always<fix_times>},
                 {time_pass.in(since_form_2), always<fix_pkware_times>},
                 {owner_pass, always<on_entries<reset_owners>>},
                 {owner_pass.in(since_form_2), always<drop_pkware_owners>},
                 {umask_pass, always<on_entries<remove_umask>>},
                 {order_pass, sort_entries}},
      .describe = describe,
      .protections = protections,
      .decline = [](const Zip& doc, const Policy& policy) { return decline_trailer(doc.archive.trailer, policy); },
      .parts = parts,
      .derive = derive,
      .confirm = confirm,
      .flavors = flavors_of<Zip>(),
  });
}
