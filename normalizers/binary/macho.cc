// A linker notes the path and the mtime of each object file in stabs, which are symbols for the debugger.
#include "formats/binary/macho/macho.h"

#include "normalizers/binary/go_build_id.h"
#include "normalizers/engine/registry.h"
#include "support/bytes/splices.h"
#include "support/text/text.h"

namespace canon::macho {
namespace {

constexpr PassInfo time_pass{"macho.time", "zero the mtimes of the object files in the stabs", Effect::preserves,
                             since_form_2};
constexpr PassInfo uuid_pass{"macho.uuid", "zero the UUID", Effect::discards, since_form_2};
constexpr u8 object_stab = 0x66;

// A source file, an object file, an included file, or a Swift module.
bool names_path(const Symbol& symbol) {
  return symbol.type == 0x64 || symbol.type == object_stab || symbol.type == 0x84 || symbol.type == 0x32;
}

template <auto edit>
void for_each_slice(File& file, const Context& context) {
  for (Slice& slice : file.slices) edit(slice, context);
}

// A debugger ignores an object whose mtime is not the recorded one, unless that is zero.
void zero_times(Slice& slice, const Context& context) {
  std::string strings;
  std::vector<Symbol> objects = read_symbols(slice, strings);
  std::erase_if(objects, [](const Symbol& symbol) { return symbol.type != object_stab; });
  const auto times = [&] {
    Edits::Value value;
    for (const Symbol& object : objects) value.add(slice.field(object.offset + 8, slice.word_size));
    return value;
  };
  context.edits.track("times of the object files", times, [&] {
    Splices splices;
    for (const Symbol& object : objects) splices.overwrite_word(object.offset + 8, slice.word_size, 0, slice.order);
    slice.bytes = splices.apply(slice.bytes);
  });
}

std::optional<Refusal> map_paths(File& file, const Context& context) {
  const PathMap& map = context.policy.path_map;
  std::vector<Slice> slices = file.slices;
  try {
    for (Slice& slice : slices) {
      std::string strings;
      const std::vector<Symbol> symbols = read_symbols(slice, strings);
      if (std::ranges::none_of(symbols, [&](const Symbol& one) { return names_path(one) && map.concerns(one.name); }))
        continue;
      std::vector<std::string> names;
      names.reserve(symbols.size());
      for (const Symbol& symbol : symbols)
        names.push_back(names_path(symbol) ? map.apply(symbol.name) : std::string(symbol.name));
      const auto all_strings = [&] {
        return Edits::Value(
            slice.bytes.slice(slice.field(slice.symbol_table + 16), slice.field(slice.symbol_table + 20)));
      };
      context.edits.track("paths in the stabs", all_strings, [&] { slice = with_names(slice, symbols, names); });
    }
  } catch (const Unsupported& obstacle) {
    return Refusal{obstacle.what(), {}};
  }
  file.slices = std::move(slices);
  return std::nullopt;
}

// The signature's hashes only follow from the other bytes.
Blob without_ids(const Slice& slice, const Blob& bytes) {
  const Blob code = slice.signature != 0 ? bytes.slice(0, slice.field(slice.signature + 8)) : bytes;
  return slice.uuid != 0 ? code.patched(slice.uuid + 8, std::string(uuid_size, '\0')) : code;
}

void set_uuid(Slice& slice, Edits& edits, const Edits::Field& field, const std::string& uuid) {
  edits.track(
      field, [&] { return Edits::Value(slice.bytes.slice(slice.uuid + 8, uuid_size)); },
      [&] { slice.bytes = slice.bytes.patched(slice.uuid + 8, uuid); });
}

void forget_uuid(Slice& slice, const Context& context) {
  if (slice.uuid != 0) set_uuid(slice, context.edits, {"UUID", build_id_remark}, std::string(uuid_size, '\0'));
}

void forget_go_id(Slice& slice, const Context& context) { forget_go_build_id(slice.bytes, context.edits); }

void force_ids(Slice& slice, const Context& context) {
  force_go_build_id(slice.bytes, context, [&](const Blob& blank) { return without_ids(slice, blank); });
  if (slice.uuid == 0 || context.policy.runs(uuid_pass)) return;
  std::string uuid = digest(Hash::sha256, without_ids(slice, slice.bytes)).substr(0, uuid_size);
  // Linkers mark theirs as a UUID of version 3.
  store<u8>(uuid, 6, (load<u8>(uuid, 6) & 0x0FU) | 0x30U);
  store<u8>(uuid, 8, (load<u8>(uuid, 8) & 0x3FU) | 0x80U);
  set_uuid(slice, context.edits, "UUID", uuid);
}

Protections protections(const File& file) {
  if (std::ranges::any_of(file.slices, &Slice::has_certificate))
    return {{.reason = "the Mach-O file is signed with a certificate", .binds_compare = true}};
  if (std::ranges::any_of(file.slices, &Slice::seals_resources))
    return {{"the Mach-O file is part of a signed bundle"}};
  return {};
}

void derive(File& file, DerivedValues& derived) {
  for (Slice& slice : file.slices) {
    for (const CodeDirectory& directory : slice.directories) {
      std::string hashes = true_hashes(slice, directory);
      if (derived.needs_update(slice.bytes.read(directory.hashes, hashes.size()) == hashes,
                               [] { return "the hashes in the code signature do not match"; }))
        slice.bytes = slice.bytes.patched(directory.hashes, std::move(hashes));
    }
  }
}

// The bundle's own signature records that of each library inside it.
bool is_bundled(const File& file, const Origin& origin) {
  const auto lies_in = [&](std::string_view bundle) { return contains(origin.name, bundle); };
  return std::ranges::any_of(file.slices, [](const Slice& slice) { return slice.signature != 0; }) &&
         std::ranges::any_of(std::array{".app/", ".framework/", ".bundle/", ".xpc/", ".appex/"}, lies_in);
}

Protections protections_of_bundled(const File& /*file*/) {
  return {{"the Mach-O file is signed, and lies in a bundle that may record that signature"}};
}

Flavor<File> bundled_flavor() {
  return {.name = "bundled", .matches = is_bundled, .protections = protections_of_bundled};
}

}  // namespace
}  // namespace canon::macho

canon::Handler canon::macho_handler() {
  using namespace macho;
  return make_handler<macho::File>({
      .name = "macho",
      .sniff = [](const Head& head) { return has_magic(head.bytes); },
      .read = read_plain<macho::read>,
      .write = macho::write,
      .passes = {{time_pass, always<for_each_slice<zero_times>>},
                 {map_path_pass, map_paths},
                 {force_id_pass, always<for_each_slice<force_ids>>},
                 {go_id_pass, always<for_each_slice<forget_go_id>>},
                 {uuid_pass, always<for_each_slice<forget_uuid>>}},
      .protections = protections,
      .derive = derive,
      .flavors = {bundled_flavor()},
      .forms = since_form_2,
  });
}
