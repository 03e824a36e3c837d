#include "formats/binary/pe.h"

#include "normalizers/engine/registry.h"

namespace canon::pe {
namespace {

constexpr PassInfo time_pass{"pe.time", "set the times in the COFF header and the export and debug tables"};

// Empty unless it lies at the end, as it has to.
Blob signature_of(const File& file) {
  if (!file.certificate_entry) return {};
  const u64 offset = file.word(*file.certificate_entry);
  const bool is_last = offset >= file.end && offset + file.word(*file.certificate_entry + 4) == file.bytes.size();
  return is_last ? file.bytes.from(offset) : Blob();
}

std::optional<Refusal> decline(const File& file, const Policy& policy) {
  if (file.certificate_entry && signature_of(file).empty())
    return Refusal{"the file is signed, and the signature is not at its end", {}};
  if (file.certificate_entry && !policy.enables(signature_pass.name)) {
    return Refusal{"the file is signed", "--enable signature drops the signature"};
  }
  if (!policy.preserves_signed()) return std::nullopt;
  if (file.is_strong_named) return Refusal{"the assembly is signed with a strong name", {}};
  const u64 unsigned_size = file.bytes.size() - signature_of(file).size();
  if (file.end < unsigned_size && !file.bytes.slice(file.end, unsigned_size - file.end).is_zero()) {
    return Refusal{"the PE file has bytes after its end, such as an installer's payload and checksum", {}};
  }
  return std::nullopt;
}

// A signer pads the file to eight bytes, and always writes a checksum.
void drop_signature(File& file, const Context& context) {
  if (context.policy.profile == Profile::compare && file.checksum_offset) file.set_word(*file.checksum_offset, 0);
  if (!file.certificate_entry) return;
  u64 size = file.bytes.size() - signature_of(file).size();
  if (size - file.end < 8 && file.bytes.slice(file.end, size - file.end).is_zero()) size = file.end;
  file.set_word(*file.certificate_entry, 0);
  file.set_word(*file.certificate_entry + 4, 0);
  file.bytes = file.bytes.slice(0, size);
  file.certificate_entry.reset();
}

// Linkers write zero, or all ones, for "no time".
void fix_times(File& file, const Context& context) {
  if (file.times_are_hashes) return;
  for (const u64 offset : file.times) {
    const u32 time = file.word(offset);
    if (time != 0 && time != UINT32_MAX) file.set_word(offset, static_cast<u64>(context.clock.fix(time)));
  }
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
  Description description =
      with_fields({noise_field("signature", fingerprint(signature_of(file)), signature_pass.name)});
  description.fields[0].remark = signature_remark;
  for (const u64 offset : file.times)
    description.fields.push_back(time_field("time", file.word(offset), time_pass.name));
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
      .passes = {{signature_pass, always<drop_signature>}, {time_pass, always<fix_times>}},
      .describe = describe,
      .decline = decline,
      .derive = derive,
  });
}
