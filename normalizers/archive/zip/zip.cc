// zip, and with it jar, war, jmod, EPUB, APK, zipapp and wheel.
#include <sys/stat.h>

#include "formats/archive/libarchive.h"
#include "normalizers/archive/zip/zip_passes.h"
#include "normalizers/engine/registry.h"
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
  zip.media_type_has_extras = !entries.empty() && is_media_type(zip, 0) && !entries[0].local.extras.empty();
  return zip;
}

Parts parts(Zip& zip, const Context& context) {
  const std::vector<Entry>& entries = zip.archive.entries;
  const std::optional<size_t> record = find_record(zip.archive);
  const std::vector<u32> new_times = fixed_dos_times(zip.archive, context.clock);
  const bool times_move = context.policy.enables(time_pass.name);
  const bool drops_signature = context.policy.enables(signature_pass.name) && is_signed_jar(zip.archive);
  const std::optional<HashedEntries> hashed = find_hashed_entries(zip.archive, context);
  Parts parts;
  parts.signed_contents = find_content_signature(zip.archive, context.policy);
  parts.list.reserve(entries.size());
  for (size_t i = 0; i < entries.size(); ++i) {
    const Entry& entry = entries[i];
    Part& part = parts.list.emplace_back();
    part.name = clean_path(entry.name);
    const bool hidden = i == record || (drops_signature && is_jar_signature(entry.name));
    if (!hidden && (entry.size > 0 || !S_ISDIR(entry.mode()))) part.content = &zip.contents[i].now;
    if (parts.signed_contents) part.use = Part::Use::covered_by_signature;
    if (!entry.can_unpack() || !S_ISREG(entry.mode())) part.use = Part::Use::opaque;
    if (hashed && entry.name.starts_with(hashed->prefix)) {
      part.kept_because = hashed->reason;
      // Normalizing the file for a comparison would hide that the recorded hash is false on one side.
      if (hashed->is_recorded && !context.policy.preserves_signed()) part.use = Part::Use::opaque;
    }
    if (S_ISLNK(entry.mode())) part.link_target = zip.contents[i].now.head(4 * kib);
    part.time = time_of(entry);
    part.time_is_local = !has_exact_time(entry);
    if (times_move) part.new_time = from_dos_time(new_times[i]);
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
  constexpr u8 latest_version = 46;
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

// It runs first, while the entries still line up with Context::parts_with_passes.
void choose_encoding(Zip& zip, const Context& context) {
  Archive& archive = zip.archive;
  const Policy& policy = context.policy;
  const std::optional<size_t> record = find_content_signature(archive, policy) ? std::nullopt : find_record(archive);
  archive.original_bytes = {};
  zip.level = policy.level.value_or(zip.level);
  const std::vector<bool> must_be_stored = find_must_be_stored(zip);
  parallel_for(archive.entries.size(), [&](size_t i) {
    Entry& entry = archive.entries[i];
    // Its reader refuses it, so it must not become equal to a stored one.
    const bool stays_deflated = entry.method == deflated && must_be_stored[i];
    const bool is_edited = entry.method == deflated && context.parts_with_passes[i];
    if (is_edited || (entry.method == deflated && i == record) || (policy.stores() && entry.can_unpack())) {
      repack(entry, zip.contents[i], policy.level_or(zip.level));
      if (stays_deflated && entry.method == stored) frame_as_deflated(entry);
    }
    // zip stores what does not shrink, and noise can tip that. So what barely shrinks is always stored.
    if (is_edited && !stays_deflated && entry.packed.size() > entry.size - entry.size / 8)
      repack(entry, zip.contents[i], std::nullopt);
    reset_header_fields(entry);
  });
  if (policy.profile == Profile::ship) return align_for_android(archive);
  archive.offsets_count_prefix = true;
  for (Entry& entry : archive.entries) {
    entry.alignment = 0;
    entry.internal_attributes &= static_cast<u16>(~1U);  // the compressor's guess that it is text
  }
}

void drop_signatures(Zip& zip) {
  zip.archive.signing_block = {};
  if (!is_signed_jar(zip.archive)) return;
  std::vector<size_t> kept;
  for (size_t i = 0; i < zip.contents.size(); ++i) {
    if (!is_jar_signature(zip.archive.entries[i].name)) kept.push_back(i);
  }
  permute(zip.archive.entries, kept);
  permute(zip.contents, kept);
}

void remove_umask(Zip& zip) {
  UmaskRemover umask;
  for (const Entry& entry : zip.archive.entries) umask.observe(entry.mode());
  for (Entry& entry : zip.archive.entries) {
    if (entry.has_unix_mode())
      entry.external_attributes ^= static_cast<u32>((entry.mode() ^ umask.fix(entry.mode())) << 16U);
  }
}

void derive(Zip& zip, DerivedValues& derived) {
  std::vector<Entry>& entries = zip.archive.entries;
  for (size_t i = 0; i < entries.size(); ++i) {
    if (derived.needs_update(entries[i].crc == zip.contents[i].crc,
                             [&] { return "the CRC of " + entries[i].name + " does not match"; })) {
      entries[i].crc = zip.contents[i].crc;
    }
  }
  derive_record(zip, derived);
  if (zip.media_type_has_extras && entries[0].local.extras.empty())
    entries[0].local.extras = {{unix_times_id, std::string(1, '\0')}};  // It says that there are no times.
  for (size_t i = 0; i < entries.size(); ++i) {
    if (zip.contents[i].now == zip.contents[i].as_packed) continue;
    repack(entries[i], zip.contents[i], entries[i].method == stored ? std::nullopt : std::optional(zip.level));
  }
}

void confirm(const Zip& zip, const Blob& input, const Blob& output) {
  try {
    confirm_listing(zip.archive, output);
  } catch (const Bug&) {
    try {
      confirm_listing(read(input), input);
    } catch (const Bug&) {
      throw Unsupported("libarchive cannot list this zip, so canon could not check a rewritten one");
    }
    throw;
  }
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
                 {signature_pass, always<drop_signatures>},
                 {signature_pass.in(since_form_2), always<drop_signers_manifest>},
                 {system_pass, always<give_unix_modes>},
                 {time_pass, always<fix_times>},
                 {time_pass.in(since_form_2), always<fix_pkware_times>},
                 {owner_pass, always<drop_owners>},
                 {owner_pass.in(since_form_2), always<drop_pkware_owners>},
                 {umask_pass, always<remove_umask>},
                 {record_pass, always<sort_record>},
                 {order_pass, sort_entries}},
      .describe = describe,
      .decline = [](const Zip& doc, const Policy& policy) { return find_obstacle(doc.archive, policy); },
      .parts = parts,
      .derive = derive,
      .confirm = confirm,
  });
}
