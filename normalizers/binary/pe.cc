#include "formats/binary/pe.h"

#include "normalizers/binary/go_build_id.h"
#include "normalizers/engine/registry.h"

namespace canon::pe {
namespace {

constexpr PassInfo time_pass{"pe.time", "set the times in the COFF header and the export and debug tables"};

// The signature is empty unless it lies at the end of the file, where a valid one has to.
Blob signature_of(const File& file) {
  if (!file.certificate_entry) return {};
  const u64 offset = file.word(*file.certificate_entry);
  const bool is_last = offset >= file.end && offset + file.word(*file.certificate_entry + 4) == file.bytes.size();
  return is_last ? file.bytes.from(offset) : Blob();
}

Protections protections(const File& file) {
  Protections found;
  if (file.certificate_entry) {
    Protection& signature = found.emplace_back();
    signature.can_be_dropped = !signature_of(file).empty();
    signature.reason =
        signature.can_be_dropped ? "the file is signed" : "the file is signed, and the signature is not at its end";
    signature.binds_compare = true;
  }
  if (file.is_strong_named) found.emplace_back().reason = "the assembly is signed with a strong name";
  return found;
}

std::optional<Refusal> decline(const File& file, const Policy& policy) {
  const u64 unsigned_size = file.bytes.size() - signature_of(file).size();
  if (!policy.preserves_signed() || file.end >= unsigned_size ||
      file.bytes.slice(file.end, unsigned_size - file.end).is_zero())
    return std::nullopt;
  return Refusal{"the PE file has bytes after its end, such as an installer's payload and checksum", {}};
}

// A signer pads the file to eight bytes.
void cut_off_signature(File& file) {
  if (!file.certificate_entry) return;
  u64 size = file.bytes.size() - signature_of(file).size();
  if (size - file.end < 8 && file.bytes.slice(file.end, size - file.end).is_zero()) size = file.end;
  file.set_word(*file.certificate_entry, 0);
  file.set_word(*file.certificate_entry + 4, 0);
  file.bytes = file.bytes.slice(0, size);
  file.certificate_entry.reset();
}

void drop_signature(File& file, const Context& context) {
  context.edits.track(
      {"signature", signature_remark}, [&] { return Edits::Value(signature_of(file)); },
      [&] { cut_off_signature(file); });
  // A signer always writes a checksum, which a linker may have left out.
  if (context.policy.profile != Profile::compare || !file.checksum_offset) return;
  context.edits.track(
      "checksum", [&] { return Edits::Value(file.word(*file.checksum_offset) != 0); },
      [&] { file.set_word(*file.checksum_offset, 0); });
}

// Linkers write zero, or all ones, for "no time".
void fix_times(File& file, const Context& context) {
  if (file.times_are_hashes) return;
  for (const u64 offset : file.times) {
    const u32 time = file.word(offset);
    if (time == 0 || time == UINT32_MAX) continue;
    context.edits.track(
        "time", [&] { return Edits::Value(file.word(offset)); },
        [&] { file.set_word(offset, static_cast<u64>(context.clock.fix(time))); });
  }
}

// The path lies in a section that is loaded, so it can only be padded.
std::optional<Refusal> map_paths(File& file, const Context& context) {
  for (const std::pair<u64, u64>& place : file.pdb_paths) {
    const std::string old = file.bytes.read(place.first, place.second);
    std::string path = context.policy.path_map.apply(until_nul(old));
    const bool is_same = path == until_nul(old);
    if (!is_same && path.size() >= old.size()) return Refusal{"the new path of the PDB is longer than the old one", {}};
    path.resize(std::max(path.size() + 1, until_nul(old).size()));
    context.edits.track(
        "path of the PDB", [&] { return Edits::Value(file.bytes.slice(place.first, place.second)); },
        [&] { file.bytes = is_same ? file.bytes : file.bytes.patched(place.first, path); });
  }
  return std::nullopt;
}

void forget_go_id(File& file, Edits& edits) { forget_go_build_id(file.bytes, edits); }

void force_go_id(File& file, const Context& context) {
  force_go_build_id(file.bytes, context, [&](const Blob& blank) {
    return file.checksum_offset ? blank.patched(*file.checksum_offset, std::string(4, '\0')) : blank;
  });
}

void derive(File& file, DerivedValues& derived) {
  if (!file.checksum_offset || file.word(*file.checksum_offset) == 0) return;
  const u32 checksum = true_checksum(file, *file.checksum_offset);
  if (derived.needs_update(file.word(*file.checksum_offset) == checksum,
                           [] { return "the PE checksum does not match"; })) {
    file.set_word(*file.checksum_offset, checksum);
  }
}

Description describe(const File& file, const Policy& /*policy*/) {
  Description description;
  for (const Section& section : file.sections)
    description.regions.push_back({section.name, section.offset, section.size});
  return description;
}

}  // namespace
}  // namespace canon::pe

canon::Handler canon::pe_handler() {
  using namespace pe;
  return make_handler<File>({
      .name = "pe",
      .sniff = [](const Head& head) { return is_image(head.bytes) || is_object(head.bytes, head.file); },
      .read = read_plain<pe::read>,
      .write = [](const File& file) { return file.bytes; },
      .passes = {{signature_pass, always<drop_signature>},
                 {time_pass, always<fix_times>},
                 {map_path_pass, map_paths},
                 {go_id_pass, always<forget_go_id>},
                 {force_id_pass, always<force_go_id>}},
      .describe = describe,
      .protections = protections,
      .decline = decline,
      .derive = derive,
  });
}
