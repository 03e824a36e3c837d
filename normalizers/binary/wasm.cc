// A WebAssembly module is a row of sections, each an id and a size. Those with id 0 start with a name. Nothing changes
// its size here, since source maps count bytes from the start of the file.
#include "normalizers/binary/go_build_id.h"
#include "normalizers/engine/registry.h"
#include "support/text/text.h"

namespace canon {
namespace {

constexpr PassInfo id_pass{"wasm.build-id", "zero the section build_id", Effect::discards, since_form_2};
constexpr std::string_view magic{"\0asm\1\0\0\0", 8};

struct Module {
  Blob bytes;
  std::vector<Region> sections = {};
  std::optional<Region> id = {};
  bool is_signed = false;
};

u64 take_number(const Blob& bytes, u64& at) {
  u64 value = 0;
  for (unsigned shift = 0; shift < 35; shift += 7) {
    const auto byte = load<u8>(bytes.read(at++, 1, "a length"), 0);
    value |= u64{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  throw Malformed("a length in the WebAssembly module is too long");
}

Module read(const Blob& bytes, SizeBudget& budget) {
  constexpr u64 longest_name = 64;
  Module module{bytes};
  for (u64 at = magic.size(); at < bytes.size();) {
    budget.check_pieces(module.sections.size(), bytes.size());
    const auto kind = load<u8>(bytes.read(at++, 1), 0);
    const u64 size = take_number(bytes, at);
    const Blob body = bytes.slice(at, size, "a section");
    std::string name = fmt::format("section {}", kind);
    if (u64 inside = 0; kind == 0) {
      const u64 name_size = take_number(body, inside);
      name = body.slice(inside, name_size, "a section's name").head(longest_name);
      inside += name_size;
      const u64 id_size = name == "build_id" ? take_number(body, inside) : 0;
      if (id_size > 0 && id_size <= longest_name && inside + id_size == size) module.id = {name, at + inside, id_size};
      module.is_signed = module.is_signed || is_one_of(name, {"signature", "signature_delimiter"});
    }
    module.sections.push_back({std::move(name), at, size});
    at += size;
  }
  return module;
}

Blob without_id(const Module& module, const Blob& bytes) {
  return module.id ? bytes.patched(module.id->offset, std::string(module.id->size, '\0')) : bytes;
}

void edit_id(Module& module, Edits& edits, const Edits::Field& field, const Blob& result) {
  edits.track(
      field, [&] { return Edits::Value(module.bytes.slice(module.id->offset, module.id->size)); },
      [&] { module.bytes = result; });
}

void forget_id(Module& module, Edits& edits) {
  if (module.id) edit_id(module, edits, {"build id", build_id_remark}, without_id(module, module.bytes));
}

void forget_go_id(Module& module, Edits& edits) { forget_go_build_id(module.bytes, edits); }

void force_ids(Module& module, const Context& context) {
  force_go_build_id(module.bytes, context, [&](const Blob& blank) { return without_id(module, blank); });
  if (!module.id || context.policy.runs(id_pass)) return;
  const std::string id = digest(Hash::sha512, without_id(module, module.bytes)).substr(0, module.id->size);
  edit_id(module, context.edits, "build id", module.bytes.patched(module.id->offset, id));
}

}  // namespace

Handler wasm_handler() {
  return make_handler<Module>({
      .name = "wasm",
      .sniff = [](const Head& head) { return head.bytes.starts_with(magic); },
      .read = read,
      .write = [](const Module& module) { return module.bytes; },
      .passes = {{force_id_pass, always<force_ids>}, {go_id_pass, always<forget_go_id>}, {id_pass, always<forget_id>}},
      .describe =
          [](const Module& module, const Policy&) {
            Description description;
            description.regions = module.sections;
            return description;
          },
      .protections =
          [](const Module& module) {
            return module.is_signed ? Protections{{.reason = "the WebAssembly module is signed", .binds_compare = true}}
                                    : Protections();
          },
      .forms = since_form_2,
  });
}

}  // namespace canon
